const COLUMNS = [ // class, heading, help text
  ["name", "Run", "Ticked runs are on the charts. Click a name to change it."],
  ["settings", "Settings", "The nearest preset, and what was changed. Bold settings differ between the ticked runs."],
  ["validation", "Validation", "Accuracy on training images that were held out. Choose between runs by this."],
  ["test", "Test", "Accuracy on the test images of the run's data. A figure with ≈ comes from a sample."],
  ["time", "Time", "Computing time, without pauses."],
  ["prediction", "Reads", "What it makes of the drawing on the canvas, with ? when it is not sure."],
  ["diagnosis", "Diagnosis", "What its curves say. Click one for advice."],
  ["actions", "", ""],
];
const VALUE_COLUMNS = ["validation", "test", "time", "prediction"], OPTIONAL_COLUMNS = ["validation", "prediction"];

// Each button's name is the command that it sends.
const ROW_MARKUP = `
  <td class="name"><div><input type="checkbox" title="Show it on the charts."><div><input type="text" aria-label="Name" maxlength="40" title="Click to rename it."><b></b><small></small></div></div></td>
  <td class="settings"><span></span><small></small></td>
  <td class="validation"><span></span></td>
  <td class="test"><span></span><button name="revealTestAccuracy" title="Score it on the test images. Do this last: a figure that you choose by is no longer a fair test.">Reveal</button></td>
  <td class="time"><span></span></td>
  <td class="prediction"><span></span></td>
  <td class="diagnosis"><details><summary></summary><small></small></details></td>
  <td class="actions"><div>
    <button name="selectRun" title="Let this network read the canvas, and show it on the other tabs."></button>
    <button name="copyRunSettings" aria-label="Use this run's settings" title="Move the Lab's sliders to this run's settings.">Use its settings</button>
    <button name="deleteRun" title="Take it off the list. Undo delete brings it back.">Delete</button>
  </div></td>`;

// A row stays bound to one run, so a click or a partly typed name survives every render.
function createRow(runId, signal) {
  const node = createElement("tr"), find = setMarkup(node, "run", ROW_MARKUP);
  const [checkbox, nameInput] = node.querySelectorAll("input");
  const [revealButton, selectButton, settingsButton, deleteButton] = node.querySelectorAll("button");
  COLUMNS.forEach(([, heading], index) => { node.children[index].dataset.heading = heading; });
  let isNameEdited = false, renderedJson;

  nameInput.oninput = () => { isNameEdited = true; };
  nameInput.onblur = () => {
    if (isNameEdited && nameInput.value.trim()) sendCommand("renameRun", runId, nameInput.value.toWellFormed());
    else if (isNameEdited) nameInput.value = JSON.parse(renderedJson).name;
    isNameEdited = false;
  };
  nameInput.onkeydown = (event) => { if (event.key === "Enter") nameInput.blur(); };
  // Commit the name on any other pointerdown, so that it is sent before that click's command.
  addEventListener("pointerdown", (event) => event.target !== nameInput && nameInput.blur(), { capture: true, signal });
  checkbox.onchange = () => sendCommand("setRunPlotted", runId, checkbox.checked);
  for (const button of node.querySelectorAll("button")) button.onclick = () => sendCommand(button.name, runId);

  function render(run, isCompact) {
    if (document.activeElement !== nameInput && !page.pendingCommands.length) nameInput.value = run.name;
    if (!page.pendingCommands.length) checkbox.checked = run.isPlotted;
    const json = JSON.stringify({ ...run, isCompact });
    if (json === renderedJson) return;
    renderedJson = json;
    node.style.setProperty("--run-color", run.color);
    node.classList.toggle("unfinished", Boolean(run.progress));
    node.classList.toggle("busy", run.isBusy);
    checkbox.ariaLabel = `Plot ${run.name}`;
    nameInput.hidden = run.isBuiltin || isCompact;
    find(".name b").hidden = !nameInput.hidden;
    setText(find(".name b"), run.name);
    setText(find(".name small"), run.progress);
    find(".settings span").replaceChildren(...run.settings.map(([text, isDifferent]) => createElement(isDifferent ? "b" : "i", "", text)));
    setText(find(".settings small"), run.remarks.join(" · "));
    for (const column of VALUE_COLUMNS) {
      setText(find(`.${column} span`), run[column]);
      find(`.${column}`).classList.toggle("blank", !run[column] && !(column === "test" && run.canReveal));
    }
    find("details").hidden = !run.diagnosis;
    setText(find("summary"), run.diagnosis?.[0] ?? "");
    setText(find("details small"), run.diagnosis?.[1] ?? "");
    setText(selectButton, run.isSelected ? "In use" : "Use");
    selectButton.classList.toggle("selected", run.isSelected);
    [revealButton.hidden, settingsButton.disabled, deleteButton.disabled] = [!run.canReveal, !run.hasSettings, run.isBuiltin];
  }
  return { node, render };
}

export default defineComponent((root, { signal }) => {
  root.dataset.testid = "runs";
  const headings = COLUMNS.map(([className, heading, help]) => `<th class="${className}" title="${help}">${heading}</th>`);
  const body = setMarkup(root, "run-table", `<table><thead><tr>${headings.join("")}</tr></thead><tbody></tbody></table>`)("tbody");
  const rowsById = new Map();

  return ({ rows: runs, isCompact }) => {
    root.classList.toggle("compact", isCompact);
    for (const column of OPTIONAL_COLUMNS) root.classList.toggle(`no-${column}`, !runs.some((run) => run[column]));
    for (const [id, row] of rowsById) if (!runs.some((run) => run.id === id)) { row.node.remove(); rowsById.delete(id); }
    runs.forEach((run, index) => {
      if (!rowsById.has(run.id)) rowsById.set(run.id, createRow(run.id, signal));
      const { node, render } = rowsById.get(run.id);
      if (body.children[index] !== node) body.insertBefore(node, body.children[index] ?? null);
      render(run, isCompact);
    });
  };
});
