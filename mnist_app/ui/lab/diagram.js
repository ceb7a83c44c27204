const DIGITS = [...Array(10).keys()];
const MARKUP = `
  <h3 class="input-heading"><span>In: </span>784 pixels</h3><h3 class="layer-heading"><span>One layer of&nbsp;</span><b></b></h3>
  <h3 class="outputs-heading"><span>Out: </span>10 digits</h3><h3 class="answer-heading"></h3>
  <div class="input"><canvas role="img" aria-label="The 28 by 28 input"></canvas><small>what it sees</small><div class="steps"></div></div>
  <div class="layer">
    <div class="captions"><small>weights</small><small>fires on</small><small>activity</small></div>
    <div class="units"></div><div class="other-units"><b></b> <span></span></div>
  </div>
  <div class="outputs">${DIGITS.map((digit) => `<div><b>${digit}</b><span><i></i></span><em></em></div>`).join("")}</div>
  <div class="answer" data-testid="answer" aria-live="polite"><strong></strong><small></small><p></p></div>
  <p class="legend"><i></i>counts for<i></i>counts against<span></span></p>
  <canvas class="edges" role="img" aria-label="The connections between the layers"></canvas>
  <div class="unit-preview" hidden><b></b><canvas></canvas><canvas></canvas><small>Ink on blue excites it, and on orange calms it.</small><small>It fires on images like this.</small></div>`;
const UNIT_MARKUP = `<button class="unit"><canvas></canvas><canvas></canvas><span><i></i></span></button>`;
const NEUTRAL_RGB = [132, 146, 166], BLANK_PIXELS = new Uint8Array(PIXEL_COUNT);
const MIN_EDGE_MAGNITUDE = 0.1; // relative to the largest contribution; weaker edges appear only on hover

const formatPercent = (fraction) => fraction >= 0.995 ? ">99%" : `${Math.round(fraction * 100)}%`;
const argmax = (values) => values.indexOf(Math.max(...values)), argmin = (values) => values.indexOf(Math.min(...values));

export default defineComponent((root, instance) => {
  root.classList.add("card");
  const find = setMarkup(root, "diagram", MARKUP), context = find(".edges").getContext("2d");
  const rows = find(".units").children, outputs = [...find(".outputs").children];
  const answerNode = find(".answer"), inputCanvas = find(".input > canvas"), preview = find(".unit-preview");
  let layout = null, hoveredRow = -1;

  function measureLayout() {
    const bounds = root.getBoundingClientRect();
    function getAnchors(node) {
      const { left, right, top, height } = node.getBoundingClientRect(), y = top + height / 2 - bounds.y;
      return { left: [left - bounds.x, y], right: [right - bounds.x, y], height };
    }
    Object.assign(context.canvas, { width: bounds.width * devicePixelRatio, height: bounds.height * devicePixelRatio });
    context.scale(devicePixelRatio, devicePixelRatio);
    return {
      bounds, em: parseFloat(getComputedStyle(root).fontSize), input: getAnchors(inputCanvas), units: [...rows].map(getAnchors),
      otherUnits: getAnchors(find(".other-units")), digits: outputs.map((output) => getAnchors(output.firstChild)),
    };
  }

  function drawEdge([x0, y0], [x1, y1], rgb, opacity, widthEm) {
    [context.strokeStyle, context.lineWidth] = [`rgba(${rgb}, ${opacity})`, widthEm * layout.em];
    context.beginPath();
    context.moveTo(x0, y0);
    context.bezierCurveTo((x0 + x1) / 2, y0, (x0 + x1) / 2, y1, x1, y1);
    context.stroke();
  }

  function drawEdges() {
    if (!root.offsetWidth) return;
    layout ??= measureLayout();
    const { bounds, input, units, otherUnits, digits } = layout, { forwardPass, unitCount } = instance.data;
    const nodes = unitCount > units.length ? [...units, otherUnits] : units;
    context.clearRect(0, 0, bounds.width, bounds.height);
    nodes.forEach((node, row) => {
      const start = [input.right[0], input.right[1] + 0.7 * input.height * ((row + 0.5) / nodes.length - 0.5)];
      const isHovered = row === hoveredRow, outputOpacity = isHovered ? 0.8 : 1.2 / (nodes.length + 2);
      drawEdge(start, node.left, NEUTRAL_RGB, isHovered ? 1 : hoveredRow < 0 ? 0.5 : 0.15, isHovered ? 0.16 : 0.08);
      if (!forwardPass) for (const digit of digits) drawEdge(node.right, digit.left, NEUTRAL_RGB, outputOpacity, 0.06);
    });
    if (forwardPass) drawContributions(forwardPass, nodes.length > units.length);
  }

  function drawContributions({ contributions, probabilities, otherUnitsFraction }, hasOtherUnits) {
    const { units, otherUnits, digits, em } = layout, prediction = argmax(probabilities);
    if (hasOtherUnits && otherUnitsFraction && hoveredRow < 0) {
      context.setLineDash([0.3 * em, 0.2 * em]);
      drawEdge(otherUnits.right, digits[prediction].left, POSITIVE_RGB, 0.45, 0.06 + 0.3 * otherUnitsFraction);
      context.setLineDash([]);
    }
    const edges = contributions.flatMap((values, row) => values.map((value, digit) => ({ row, digit, value, magnitude: Math.abs(value) })));
    for (const { row, digit, value, magnitude } of edges.sort((a, b) => a.value - b.value)) {
      const isNotable = digit === prediction || value === Math.max(...contributions[row]) || value === Math.min(...contributions[row]);
      if (row === hoveredRow ? !magnitude : magnitude < MIN_EDGE_MAGNITUDE || !isNotable) continue;
      const opacity = row === hoveredRow ? 0.95 : hoveredRow >= 0 ? 0.07 : value > 0 ? 0.2 + 0.7 * magnitude : 0.1 + 0.5 * magnitude;
      drawEdge(units[row].right, digits[digit].left, value > 0 ? POSITIVE_RGB : NEGATIVE_RGB, opacity, 0.04 + 0.26 * magnitude);
    }
  }

  // Paints the weights and the mean input on the two canvases in `parent`.
  function paintUnit(parent, images) {
    const canvases = parent.getElementsByTagName("canvas");
    images?.forEach((pixels, index) => paintImage(canvases[index], pixels, index === 0));
  }

  function renderUnitImages() {
    const { unitImages = [] } = page.viewModel, { units, forwardPass } = instance.data;
    [...rows].forEach((button, row) => paintUnit(button, unitImages[row]));
    preview.hidden = !unitImages[hoveredRow];
    if (preview.hidden) return;
    const values = forwardPass?.contributions[hoveredRow], [most, least] = values ? [argmax(values), argmin(values)] : [];
    const effect = !values ? "" : most === least ? " is silent here" : ` favours ${most} most, and ${least} least`;
    setText(preview.firstChild, `Unit ${units[hoveredRow]}${effect}. Click to open it.`);
    paintUnit(preview, unitImages[hoveredRow]);
  }

  function setHoveredRow(row) {
    hoveredRow = row;
    drawEdges();
    renderUnitImages();
  }

  function renderUnits({ unitCount, units, disabledUnits, forwardPass }) {
    if (units.length !== rows.length) [layout, hoveredRow] = [null, -1];
    find(".layer").style.setProperty("--rows", units.length);
    renderList(find(".units"), units, UNIT_MARKUP, (button, unit, row) => {
      button.onpointerenter = button.onfocus = () => setHoveredRow(row);
      button.onpointerleave = button.onblur = () => setHoveredRow(-1);
      button.onclick = () => sendCommand("openUnit", unit);
      button.dataset.unit = unit;
      button.setAttribute("aria-label", `Hidden unit ${unit}`);
      button.classList.toggle("disabled", disabledUnits.includes(unit));
      button.lastChild.firstChild.style.width = `${100 * (forwardPass?.activations[row] ?? 0)}%`;
    });
    const otherCount = unitCount - units.length, { otherUnitsFraction: fraction, probabilities } = forwardPass ?? {};
    setText(find(".legend span"), otherCount ? "Rows: the units that matter most." : "Each row is one unit.");
    setText(find(".layer-heading b"), `${unitCount.toLocaleString("en")} hidden unit${unitCount > 1 ? "s" : ""}`);
    find(".other-units").hidden = !otherCount;
    setText(find(".other-units b"), `+ ${otherCount.toLocaleString("en")} more`);
    setText(find(".other-units span"), fraction == null ? "in this layer" : `give ${formatPercent(fraction)} of the vote for ${argmax(probabilities)}`);
  }

  function renderAnswer({ runName, modifications, answer: { kind, text, probabilities, caption, details } }) {
    const lines = text.split("\n"), [textNode, captionNode, detailsNode] = answerNode.children;
    Object.assign(answerNode.dataset, { text, probabilities: JSON.stringify(probabilities), sure: kind === "confident" });
    answerNode.className = `answer ${kind}`;
    root.classList.toggle("stale", Boolean(page.isStale));
    answerNode.style.setProperty("--character-count", Math.max(lines.length, ...lines.map((line) => line.length)));
    setText(find(".answer-heading"), `“${runName}” reads`);
    setText(textNode, kind === "rejected" ? "not sure" : text);
    setText(captionNode, page.isStale ? "out of date" : caption);
    const notes = page.isStale ? ["Waiting for the Digit Lab server."] : [modifications && `(${modifications})`, details];
    setText(detailsNode, notes.filter(Boolean).join("\n"));
  }

  function renderInputAndOutputs({ pixels = BLANK_PIXELS, stages = [], probabilities = [] }) {
    paintImage(inputCanvas, pixels);
    if (stages.length !== find(".steps").children.length) layout = null;
    renderList(find(".steps"), stages, "<div><canvas></canvas> </div>", (node, [name, width, stagePixels]) => {
      paintImage(node.firstChild, stagePixels, false, width);
      setText(node.lastChild, name);
    });
    outputs.forEach((output, digit) => {
      const probability = probabilities[digit] ?? 0;
      output.classList.toggle("top", digit === argmax(probabilities));
      output.querySelector("i").style.width = `${100 * probability}%`;
      setText(output.lastChild, probability >= 0.005 ? formatPercent(probability) : " "); // A space keeps the text node.
    });
  }

  for (const node of [root, find(".units")]) observeResize(node, instance.signal, () => { layout = null; drawEdges(); });
  page.events.addEventListener("viewmodelchange", renderUnitImages, { signal: instance.signal });
  page.events.addEventListener("stalechange", () => renderAnswer(instance.data), { signal: instance.signal });

  return (data) => {
    renderAnswer(data);
    renderInputAndOutputs(data.forwardPass ?? {});
    renderUnits(data);
    renderUnitImages();
    drawEdges();
  };
});
