const CANVAS_TIMEOUT_MS = 500;
const readStoredKeys = (area, name) => accessStorage(area, name)?.match(/[0-9a-f]{32}(:[0-9a-f]{32})?/g) ?? [];

export default defineComponent((root, instance) => {
  const { clientId } = page, { signal } = instance;
  page.viewModel.pen ??= { strokes: [], canvasSize: instance.data.canvasSize }; // Strokes queue up until the server answers.
  emitEvent("viewmodelchange");
  if (!instance.data.remember) return () => instance.api.setStateValue("handshake", { key: clientId, clientId });
  page.key ??= readStoredKeys("sessionStorage", "key")[0] ?? generateId();
  page.previousClientId ??= accessStorage("sessionStorage", "left") ?? "";

  function sendHandshake() {
    const { key, previousClientId } = page, recentKeys = readStoredKeys("localStorage", "last");
    accessStorage("sessionStorage", "key", key);
    const isOfferDismissed = Boolean(accessStorage("sessionStorage", "dismissed"));
    instance.api.setStateValue("handshake", { key, clientId, previousClientId, recentKeys, isOfferDismissed, address: PAGE_URL });
  }

  // Distinguishes a reload from a duplicated tab, which copies sessionStorage without a pagehide event.
  addEventListener("pagehide", () => accessStorage("sessionStorage", "left", clientId), { signal });
  page.events.addEventListener("keychange", sendHandshake, { signal });
  if (!instance.data.hasCanvas) return sendHandshake;
  // The reply makes the browser build the whole page, which would delay the canvas's first frame.
  return () => new Promise((resolve) => {
    page.events.addEventListener("canvasready", () => requestAnimationFrame(resolve), { once: true });
    setTimeout(resolve, CANVAS_TIMEOUT_MS);
  }).then(sendHandshake);
});
