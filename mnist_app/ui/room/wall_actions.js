// The Manage menu's buttons that depend on the drawings. Drawings arrive without a Streamlit rerun, so Streamlit's
// own buttons would keep the counts and the file from when the menu opened.

const MARKUP = `
  <button name="download" title="The uncovered drawings and their digits, in a file that the Data tab can load."></button>
  <p class="error-message" hidden>The drawings could not be downloaded. Check that the server is running, and try again.</p>
  <button name="remove" title="Take them off the wall without showing them."></button>`;
const FILE_LIFETIME_MS = 60_000; // The browser reads the file asynchronously after the click.

const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export default defineComponent((root, instance) => {
  const find = setMarkup(root, "wall-actions", MARKUP);
  const downloadButton = find("[name=download]"), removeButton = find("[name=remove]");

  async function fetchCsv() {
    const response = await fetch(`?room=${instance.data.code}&download`, { method: "POST", body: page.key });
    return response.headers.get("content-type")?.startsWith("text/csv") ? response.blob() : null;
  }

  downloadButton.onclick = async () => {
    const file = await fetchCsv().catch(() => null);
    find(".error-message").hidden = Boolean(file);
    if (!file) return;
    const href = URL.createObjectURL(file);
    createElement("a", "", "", { href, download: `room-${instance.data.code}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), FILE_LIFETIME_MS);
  };
  removeButton.onclick = () => sendCommand("removeCoveredDrawings");

  // Empty buttons are disabled rather than hidden, so that an arriving drawing does not move the menu's other buttons.
  function renderCounts() {
    const { totalCount = 0, coveredCount = 0 } = page.viewModel.wall ?? {};
    setText(downloadButton, `Download ${formatCount(totalCount - coveredCount, "drawing")} as CSV`);
    setText(removeButton, `Remove ${formatCount(coveredCount, "covered drawing")}`);
    downloadButton.disabled = totalCount === coveredCount;
    removeButton.disabled = !coveredCount;
  }
  page.events.addEventListener("viewmodelchange", renderCounts, { signal: instance.signal });
  return renderCounts;
});
