// All JavaScript that depends on the private DOM of Streamlit or streamlit-drawable-canvas. Check it after an upgrade.

const NUMBER_INPUT_SELECTOR = "[data-testid^=stNumberInput]";
const isMenuOpen = () => Boolean(document.querySelector("[data-testid=stPopoverBody]"));
const getAppRoot = () => document.querySelector(".stApp");
const isStreamlitConnected = () => getAppRoot().dataset.testConnectionState === "CONNECTED";

// Streamlit's "Connection error" dialog is modal, and gives advice about the internet. streamlit.css hides it until this closes it.
function dismissConnectionDialogs(signal) {
  const observer = new MutationObserver(() => {
    if (!isStreamlitConnected()) document.querySelector(".stDialog:not(:has([data-st-user-dialog])) [aria-label=Close]")?.click();
  });
  observer.observe(document.body, { childList: true });
  signal.addEventListener("abort", () => observer.disconnect());
}

// Returns methods that draw on the library's canvas through synthetic mouse events, or null until it is ready.
function findDrawingSurface(pad, canvasSize) {
  const shadowRoot = [...pad.querySelectorAll(".st-key-canvas *")].find((node) => node.shadowRoot)?.shadowRoot;
  const canvas = shadowRoot?.querySelector("canvas.upper-canvas");
  if (!canvas?.style.width || canvas.width < canvasSize) return null;
  shadowRoot.querySelector(".dc-toolbar").style.visibility = "hidden"; // keeps the keyboard from the library's own Undo
  let isDown = false;

  function dispatchMouseEvent(type, [x, y]) {
    const box = canvas.getBoundingClientRect(), scale = box.width / canvasSize;
    const event = new MouseEvent(type, { bubbles: true, composed: true });
    // The constructor would round the coordinates to integers.
    Object.defineProperties(event, { clientX: { value: box.x + x * scale }, clientY: { value: box.y + y * scale } });
    canvas.dispatchEvent(event);
  }

  const surface = {
    canvas,
    addPoint(point) { dispatchMouseEvent(isDown ? "mousemove" : "mousedown", point); isDown = true; },
    endStroke() { if (isDown) dispatchMouseEvent("mouseup", [0, 0]); isDown = false; },
    clear() { surface.endStroke(); shadowRoot.querySelector("[aria-label^=Reset]").click(); },
  };
  return surface;
}

// Streamlit reports a rejected upload as "AxiosError: ... status code 413". Replaces that with `getMessage(status)`.
function replaceUploadErrors(getMessage, signal) {
  const observer = new MutationObserver(() => {
    for (const { lastChild: text } of document.querySelectorAll("[data-testid=stFileChip] [role=alert]")) {
      if (text?.data.includes("AxiosError")) text.data = getMessage(text.data.match(/\d{3}$/)?.[0]);
    }
  });
  // Observing the whole page would slow down the pen and the charts.
  function observeUploader(event) {
    const uploader = event.target.closest?.("[data-testid=stFileUploader]");
    if (uploader) observer.observe(uploader, { childList: true, subtree: true });
  }
  for (const type of ["change", "drop"]) addEventListener(type, observeUploader, { capture: true, signal });
  signal.addEventListener("abort", () => observer.disconnect());
}
