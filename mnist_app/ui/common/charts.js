const [STEP, EPOCH, TRAIN_COST, TRAIN_ACCURACY, TEST_COST, TEST_ACCURACY, IS_SAMPLED] = Array(7).keys(); // indices in a point
const COST_CHART = {
  title: "Cost", yLabel: "cost: how wrong it is", train: TRAIN_COST, test: TEST_COST,
  format: (value) => value.toFixed(value < 10 ? 3 : 1), createScale: createCostScale,
};
const ACCURACY_CHART = {
  title: "Accuracy", yLabel: "share read right", train: TRAIN_ACCURACY, test: TEST_ACCURACY,
  format: (value) => `${(100 * value).toFixed(2)}%`, createScale: createAccuracyScale,
};
const MIN_COST = 0.001; // for the logarithmic axis

const formatShort = (number) => String(Number(number.toPrecision(3)));
const formatMetric = ({ format }, point, column) => point[IS_SAMPLED] ? `≈${format(point[column]).replace(/\d%/, "%")}` : format(point[column]);
const findPoint = ({ points }, column, value) => findNearest(points, (point) => Math.abs(point[column] - value));
const listMultiples = (factors, minPower, maxPower) =>
  factors.flatMap((factor) => Array.from({ length: maxPower - minPower + 1 }, (_, index) => factor * 10 ** (maxPower - index)));

// A scale's `normalize` maps a value to the range 0 to 1. Its `ticks` are in order of priority.
function createScale(transform, min, max, ticks, formatTick = formatShort) {
  const normalize = (value) => (transform(value) - transform(min)) / (transform(max) - transform(min));
  return { normalize, max, ticks: ticks.filter((tick) => tick >= min && tick <= max * 1.0001), formatTick };
}

// Returns a transform that magnifies the range around each run's best result, where small differences matter.
const createMagnifier = (centers, getWidth) => (value) => centers.reduce((sum, center) => sum + Math.asinh((value - center) / getWidth(center)), 0);

function createAccuracyScale(series) {
  // When runs are compared, a final full evaluation is the result; sampled points may be higher by chance.
  const getCandidates = ({ points }) => points.at(-1)[IS_SAMPLED] || series.length < 2 ? points : points.slice(-1);
  const bestValues = series.map((run) => Math.max(...getCandidates(run).map((point) => point[TEST_ACCURACY])));
  const transform = createMagnifier(bestValues, (best) => series.length > 1 ? 0.12 * Math.max(1 - best, 0.015) : Math.max(1 - best, 0.03));
  const ticks = [100, 0, 90, 50, 98, 99, 95, 80, 97, 99.5, 96, 98.5, 25, 75, 92, 85, 97.5, 94].map((percent) => percent / 100);
  return createScale(transform, 0, 1, ticks, (value) => `${formatShort(100 * value)}%`);
}

function createCostScale(series) {
  const getCosts = ({ points }, column) => points.map((point) => Math.max(point[column], MIN_COST));
  const bestLogs = series.map((run) => Math.log(Math.min(...getCosts(run, TEST_COST))));
  const costs = series.flatMap((run) => [...getCosts(run, TRAIN_COST), ...getCosts(run, TEST_COST)]);
  const min = Math.min(...costs), max = Math.max(...costs), margin = 1 + Math.max(0.02, Math.min(0.15, max / min / 50));
  const magnify = createMagnifier(bestLogs, () => series.length > 1 || Math.log(min) < bestLogs[0] - 2 ? 0.1 : 1);
  const fineTicks = Array.from({ length: max / min < 3 ? 60 : 0 }, (_, index) => index < 30 ? (index + 1) / 10 : 2.02 + (index - 30) / 50);
  const ticks = [...listMultiples([1, 2, 5, 3, 7, 1.5, 4, 1.2], -3, 1), ...fineTicks];
  return createScale((value) => magnify(Math.log(Math.max(value, MIN_COST))), min / margin, max * margin, ticks);
}

// A square-root scale expands the start, where most of the learning happens.
function createEpochScale(series) {
  const max = Math.max(...series.map((run) => run.epochs)) || 1, power = Math.floor(Math.log10(max));
  return createScale(Math.sqrt, 0, max, [0, Number.isInteger(max) ? max : 0, ...listMultiples([1, 5, 2], power - 2, power)]);
}

// Draws one chart, and returns a function that converts an x offset in pixels to an epoch.
function drawPlot(chart, svg, series, cursorPoint) {
  const { width, height } = svg.getBoundingClientRect(), em = parseFloat(getComputedStyle(svg).fontSize);
  const [left, right, top, bottom] = [4.1 * em, width - em, 0.6 * em, height - 2.3 * em];
  const xScale = createEpochScale(series), yScale = chart.createScale(series);
  const toX = (epoch) => (left + xScale.normalize(epoch) * (right - left)).toFixed(1);
  const toY = (value) => (bottom - yScale.normalize(value) * (bottom - top)).toFixed(1);
  const buildRule = (epoch, className) => `<path class="${className}" d="M${toX(epoch)} ${top}V${bottom}"/>`;
  const buildLine = ({ color, points }, split) =>
    `<polyline class="${split}" stroke="${color}" points="${points.map((point) => `${toX(point[EPOCH])},${toY(point[chart[split]])}`).join(" ")}"/>`;
  const buildMarker = (color, point) => `<circle r="${0.28 * em}" fill="${color}" cx="${toX(point[EPOCH])}" cy="${toY(point[chart.test])}"/>`;
  const fitLabel = (text, maxWidth) => text.length * 0.46 * em < maxWidth ? text : text.replace(/^share |:.*| \(.*/, "");
  const xTicks = selectTicks(xScale.ticks, xScale.normalize, 2.6 * em / (right - left));
  const yTicks = selectTicks(yScale.ticks, yScale.normalize, 1.15 * em / (bottom - top));
  svg.innerHTML = [
    ...yTicks.map((tick) => `<path class="grid" d="M${left} ${toY(tick)}H${right}"/>
      <text x="${left - 5}" y="${toY(tick)}" dy=".35em" text-anchor="end">${yScale.formatTick(tick)}</text>`),
    ...xTicks.map((tick) => `<text x="${toX(tick)}" y="${bottom + 1.1 * em}">${formatShort(tick)}</text>`),
    `<path class="axis" d="M${left} ${top}V${bottom}H${right}"/>`,
    `<text x="${(left + right) / 2}" y="${height - 0.2 * em}">${fitLabel("epochs (passes through the images)", right - left + em)}</text>`,
    `<text transform="translate(${0.8 * em} ${(top + bottom) / 2}) rotate(-90)">${fitLabel(chart.yLabel, bottom - top + em)}</text>`,
    ...series.flatMap((run) => run.rateChanges.map(([epoch, rate], index) => `${buildRule(epoch, "rate-change")}
      <text class="rate" x="${+toX(epoch) + 4}" y="${bottom - em * (0.4 + (index % 3))}">rate ${formatShort(rate)}</text>`)),
    ...series.flatMap((run) => [buildLine(run, "train"), buildLine(run, "test"), buildMarker(run.color, run.points.at(-1))]),
    cursorPoint ? buildRule(cursorPoint[EPOCH], "cursor") : "",
  ].join("");
  return (offset) => xScale.max * Math.max(0, (offset - left) / (right - left)) ** 2;
}

// Fills `figure`, and returns the function that renders it.
function setUpChart(chart, figure) {
  const find = setMarkup(figure, "chart", `<figcaption><h3>${chart.title}</h3><span class="legend-item train" title="On images that it learns from"></span>
    <span class="legend-item test" title="On images that it never learns from. A figure with ≈ comes from a sample of them."></span></figcaption>
    <svg role="img" aria-label="${chart.title} during training"></svg><div class="tooltip" hidden></div>`);
  const svg = find("svg"), tooltip = find(".tooltip");
  let series = [], toEpoch, pointerX = null;

  function renderTooltip() {
    tooltip.hidden = pointerX === null;
    if (tooltip.hidden) return;
    renderList(tooltip, series, "<div></div>", (line, run) => {
      const point = findPoint(run, EPOCH, toEpoch(pointerX)), prefix = series.length > 1 ? `${run.label}, ` : "";
      const [train, test] = [chart.train, chart.test].map((column) => formatMetric(chart, point, column));
      setText(line, `${prefix}epoch ${formatShort(point[EPOCH])}: train ${train}, ${run.split} ${test}`);
    });
    tooltip.style.left = `${Math.max(0, Math.min(pointerX - tooltip.offsetWidth / 2, figure.offsetWidth - tooltip.offsetWidth))}px`;
  }
  svg.onpointerleave = () => { pointerX = null; renderTooltip(); };
  svg.onpointermove = (event) => { pointerX = event.clientX - svg.getBoundingClientRect().left; renderTooltip(); };

  return (data) => {
    if (String(data.series.map((run) => run.label)) !== String(series.map((run) => run.label))) pointerX = null;
    series = data.series;
    const cursorPoint = data.cursorStep === null ? null : findPoint(series[0], STEP, data.cursorStep);
    const formatValue = (column) => series.length > 1 ? "" : formatMetric(chart, cursorPoint ?? series[0].points.at(-1), column);
    setText(find(".legend-item.train"), `train ${formatValue(chart.train)}`);
    setText(find(".legend-item.test"), `${[...new Set(series.map((run) => run.split))].join(" or ")} ${formatValue(chart.test)}`);
    if (svg.clientWidth) toEpoch = drawPlot(chart, svg, series, cursorPoint);
    renderTooltip();
  };
}

export default defineComponent((root, instance) => {
  root.dataset.testid = "curves";
  const find = setMarkup(root, "charts", `<figure></figure><figure></figure><div class="legend"></div><p class="placeholder"></p>`);
  const renderers = [COST_CHART, ACCURACY_CHART].map((chart, index) => setUpChart(chart, root.children[index]));

  function render(data) {
    const { series } = data;
    root.classList.toggle("empty", !series.length);
    root.classList.toggle("multi-run", series.length > 1);
    root.style.setProperty("--run-color", series.length === 1 ? series[0].color : "var(--muted)");
    setText(find(".placeholder"), series.length ? "" : data.placeholder);
    renderList(find(".legend"), series.length > 1 ? series : [], `<span class="legend-item"></span>`, (item, { label, points, color }) => {
      setText(item, `${label}: ${formatMetric(ACCURACY_CHART, points.at(-1), TEST_ACCURACY)}`);
      item.style.setProperty("--run-color", color);
    });
    if (series.length) for (const renderChart of renderers) renderChart(data);
  }

  for (const svg of root.querySelectorAll("svg")) observeResize(svg, instance.signal, () => render(instance.data));
  return render;
});
