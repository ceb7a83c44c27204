export default defineComponent((root) => {
  root.dataset.testid = "step";
  const find = setMarkup(root, "step", `
    <section><h3>1. It guesses a batch</h3><div class="batch"></div><small></small></section>
    <section><h3>2. Weights move</h3><div class="changes"></div><small>The change: blue up, orange down.</small></section>
    <section><h3></h3><div class="costs"><small>on this batch, from</small><b></b><small>to</small><b></b></div></section>`);

  return (data) => {
    root.hidden = !data;
    if (!data) return;
    root.setAttribute("aria-label", data.title);
    renderList(find(".batch"), decodeImages(data.images), "<div><canvas></canvas><span></span></div>", (tile, pixels, index) => {
      const prediction = data.predictions[index], isCorrect = prediction === data.labels[index];
      tile.className = isCorrect ? "correct" : "incorrect";
      paintImage(tile.firstChild, pixels);
      setText(tile.lastChild, `${isCorrect ? "✓" : "✗"}${prediction}`);
    });
    renderList(find(".changes"), decodeImages(data.weightChanges), "<canvas></canvas>", (canvas, pixels) => paintImage(canvas, pixels, true));
    setText(find(".batch + small"), data.score);
    setText(find("section:last-child h3"), `3. ${data.costTrend}`);
    root.querySelectorAll(".costs b").forEach((node, index) => setText(node, data.costs[index]));
  };
});
