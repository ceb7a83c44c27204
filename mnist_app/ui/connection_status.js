// Sets `page.isStale` and shows a notice while the server is unreachable.

const CHECK_INTERVAL_MS = 250;
const MAX_DISCONNECTED_MS = 1500; // Streamlit reconnects sooner after a proxy has closed an idle connection.
const MAX_REPLY_DELAY_MS = 10_000; // detects a silent failure; far longer than a busy server takes

export default defineComponent((root, { signal }) => {
  const notice = getAppRoot().appendChild(createElement("p", "connection-notice", "", { role: "alert" }));
  let disconnectTime = null;

  function setStale(isStale) {
    const text = `The Digit Lab server at ${location.host} is not answering. Check that it is running; this page reconnects by itself.`;
    setText(notice, isStale ? text : "");
    if (isStale === Boolean(page.isStale)) return;
    page.isStale = isStale;
    emitEvent("stalechange");
  }

  function checkConnection() {
    const now = performance.now();
    disconnectTime = isStreamlitConnected() ? null : disconnectTime ?? now;
    if (now - (disconnectTime ?? now) > MAX_DISCONNECTED_MS || now - (page.unansweredSince ?? now) > MAX_REPLY_DELAY_MS) setStale(true);
  }

  // The first reply of a restarted server does not include the strokes that were drawn in the meantime.
  function handleReply() {
    if (page.isStale && isStreamlitConnected() && !page.pendingCommands.length) setStale(false);
  }

  const timer = setInterval(checkConnection, CHECK_INTERVAL_MS);
  page.events.addEventListener("viewmodelchange", handleReply, { signal });
  dismissConnectionDialogs(signal);
  signal.addEventListener("abort", () => { clearInterval(timer); notice.remove(); });
  return () => setStale(Boolean(page.isStale));
});
