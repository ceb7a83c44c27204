export default defineComponent((root, instance) => {
  root.dataset.testid = "commentary";
  setMarkup(root, "commentary", `<h2></h2><small></small><div class="weights" role="img" aria-label="The weights of every hidden unit"></div><p></p><div class="experiment-runs"></div>`);
  const [titleNode, subtitleNode, weightsNode, textNode, runsNode] = root.children;

  // If the diagram shows every unit, their weights are repeated here at a larger size.
  function renderWeights() {
    const { unitImages = [] } = page.viewModel, images = unitImages.length === instance.data.unitCount ? unitImages : [];
    renderList(weightsNode, images, "<canvas></canvas>", (canvas, [weights]) => paintImage(canvas, weights, true));
  }
  page.events.addEventListener("viewmodelchange", renderWeights, { signal: instance.signal });

  return ({ title, subtitle, text, plannedRuns = [] }) => {
    setText(titleNode, title);
    setText(subtitleNode, subtitle);
    setText(textNode, text);
    root.classList.toggle("question", plannedRuns.length > 0);
    renderList(runsNode, plannedRuns, "<div></div>", (card, [name, settings]) => card.replaceChildren(createElement("b", "", name), settings));
    renderWeights();
  };
});
