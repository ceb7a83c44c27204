// Heights and colors follow the logarithm of the error rate, so that 97% and 98% are distinct beside a network at 10%.
const ERROR_OFFSET = 0.003; // keeps the logarithm finite at 100%
const MIN_LOG_SPAN = 0.3; // Otherwise random differences would fill the chart.
const TICK_PERCENTS = [50, 90, 98, 99, 95, 80, 10, 97, 96, 99.5, 98.5, 97.5, 93, 85, 70, 30, 96.5, 94, 92, 91, 88, 60, 40, 20];

const hasScore = (cell) => cell?.mean != null;
const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
const renderTicks = (parent, ticks) => parent.replaceChildren(...ticks.map((tick) => createElement("span", "", tick)));

// Returns a function that maps an accuracy to the range from 0 (the worst) to 1 (the best).
function createScale(accuracies) {
  const transform = (accuracy) => -Math.log(1 + ERROR_OFFSET - accuracy);
  const min = transform(Math.min(...accuracies)), max = transform(Math.max(...accuracies));
  return (accuracy) => 0.5 + (transform(accuracy) - (min + max) / 2) / Math.max(max - min, MIN_LOG_SPAN);
}

function formatDetails({ mean, range, trainedCount, divergedCount }) {
  if (divergedCount && mean !== null) return `${divergedCount}\u00a0diverged`;
  return trainedCount - divergedCount > 1 ? range.map((bound) => (100 * bound).toFixed(1)).join("–\u2060") : "";
}

function renderCells(parent, cells, styleCell) {
  renderList(parent, cells, "<button><i></i><span><em></em><em></em></span></button>", (button, cell, index) => {
    const value = hasScore(cell) ? formatPercent(cell.mean) : cell.divergedCount ? "diverged" : "";
    setText(button.lastChild.firstChild, `${cell.isBest ? "★ " : ""}${value}`);
    setText(button.lastChild.lastChild, formatDetails(cell));
    button.className = [cell.divergedCount && "diverged", hasScore(cell) && "scored", cell.isSelected && "selected"].filter(Boolean).join(" ");
    button.ariaLabel = `${cell.label}: ${value || "not trained"}`;
    button.title = `${button.ariaLabel}. Click to move the sliders there.`;
    button.onclick = () => sendCommand("selectSweepCell", index);
    styleCell(button, cell, index);
  });
}

function renderHeatmap(find, cells, yTicks) {
  const normalize = createScale(cells.filter(hasScore).map((cell) => cell.mean)), rowCount = yTicks.length;
  renderCells(find(".cells"), cells, (button, cell, index) => {
    const intensity = hasScore(cell) ? normalize(cell.mean) ** 2 : 0; // Squaring leaves more shades for high accuracies.
    button.style.gridArea = `${rowCount - (index % rowCount)} / ${Math.floor(index / rowCount) + 1}`;
    button.style.setProperty("--intensity", intensity);
    button.classList.toggle("dark", intensity > 0.72);
  });
  renderTicks(find(".y-ticks"), yTicks);
  find("svg").innerHTML = "";
}

function renderCurve(find, cells) {
  const normalize = createScale(cells.filter(hasScore).flatMap((cell) => cell.range));
  const toHeight = (accuracy) => 10 + 68 * normalize(accuracy); // in percent, with space above for the labels
  renderCells(find(".cells"), cells, (button, cell, index) => {
    button.style.gridArea = `1 / ${index + 1}`;
    const values = { mean: cell.mean, lowest: cell.range[0], highest: cell.range[1] };
    for (const name in values) button.style.setProperty(`--${name}`, `${hasScore(cell) ? toHeight(values[name]) : 0}%`);
  });
  const candidates = cells.some(hasScore) ? TICK_PERCENTS.map((percent) => percent / 100) : [];
  const ticks = selectTicks(candidates.filter((tick) => toHeight(tick) > 2 && toHeight(tick) < 98), toHeight, 9);
  renderTicks(find(".y-ticks"), ticks.map((tick) => formatPercent(tick).replace(".0", "")));
  ticks.forEach((tick, index) => { find(".y-ticks").children[index].style.bottom = `${toHeight(tick)}%`; });
  // The line has a gap at each cell without a score.
  const segments = cells.map((cell, index) =>
    hasScore(cell) ? `${hasScore(cells[index - 1]) ? "L" : "M"}${100 * (index + 0.5) / cells.length} ${100 - toHeight(cell.mean)}` : "");
  find("svg").innerHTML = `<path class="grid" d="${ticks.map((tick) => `M0 ${100 - toHeight(tick)}H100`).join("")}"/><path d="${segments.join("")}"/>`;
}

export default defineComponent((root) => {
  root.dataset.testid = "sweep";
  const find = setMarkup(root, "sweep", `
    <p class="placeholder"><b>What does this slider do?</b>A sweep trains one network for each value, and compares them on images that none of them learned from.</p>
    <header><h3>Validation accuracy</h3><span class="status"></span><progress aria-label="The sweep's progress"></progress><small></small></header>
    <figure><b class="y-label"></b><div class="y-ticks"></div><svg viewBox="0 0 100 100" preserveAspectRatio="none"></svg>
      <div class="cells"></div><div class="x-ticks"></div><b class="x-label"></b></figure>`);

  return (data) => {
    root.classList.toggle("empty", !data);
    if (!data) return;
    const [[xLabel, xTicks], [yLabel, yTicks] = ["share read right"]] = data.axes;
    setText(find(".status"), data.status);
    setText(find("header small"), data.subtitle);
    setText(find(".x-label"), xLabel);
    setText(find(".y-label"), yLabel);
    find("progress").value = data.progress;
    find("figure").className = yTicks ? "heatmap" : "curve";
    root.style.cssText = `--columns: ${xTicks.length}; --rows: ${yTicks?.length ?? 1}`;
    renderTicks(find(".x-ticks"), xTicks);
    (yTicks ? renderHeatmap : renderCurve)(find, data.cells, yTicks);
  };
});
