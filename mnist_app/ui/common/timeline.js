export default defineComponent((root, instance) => {
  setMarkup(root, "timeline", `<input type="range" max="1000" aria-label="Timeline" title="Drag to rewind the run to an earlier moment."><span data-testid="status"></span>`);
  const [slider, statusLabel] = root.children;
  let isDragging = false;

  // The same square-root scale as the charts' x axis.
  const getPosition = (step) => 1000 * Math.sqrt(step / (instance.data.maxStep || 1));
  const rewindTo = (step) => sendCommand("rewindRun", step < instance.data.latestStep ? step : null);

  slider.oninput = () => {
    const { checkpointSteps, latestStep } = instance.data;
    rewindTo(findNearest([...checkpointSteps, latestStep], (step) => Math.abs(getPosition(step) - slider.value)));
  };
  slider.onkeydown = (event) => {
    const { checkpointSteps, rewindStep, latestStep } = instance.data, currentStep = rewindStep ?? latestStep;
    if (event.key === "ArrowLeft") rewindTo(checkpointSteps.findLast((step) => step < currentStep) ?? 0);
    else if (event.key === "ArrowRight") rewindTo(checkpointSteps.find((step) => step > currentStep) ?? latestStep);
    else return;
    event.preventDefault();
  };
  slider.onpointerdown = () => { isDragging = true; };
  slider.onpointerup = slider.onpointercancel = () => { isDragging = false; render(instance.data); };

  function render({ status, checkpointSteps, rewindStep, latestStep }) {
    setText(statusLabel, status);
    slider.hidden = !checkpointSteps.length;
    slider.style.setProperty("--progress", `${getPosition(latestStep) / 10}%`);
    if (!isDragging) slider.value = getPosition(rewindStep ?? latestStep);
  }
  return render;
});
