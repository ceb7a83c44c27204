// Sends one ClientMessage at a time and publishes the view model in each reply. Messages go over the WebSocket,
// or through Streamlit while it is closed.

const REPLY_TIMEOUT_MS = 3000; // The message is then sent again.
const MIN_FALLBACK_INTERVAL_MS = 200; // A message through Streamlit costs the browser more.
const MIN_RECONNECT_DELAY_MS = 500, MAX_RECONNECT_DELAY_MS = 10_000;
const STREAMLIT_CHANNEL = "streamlit";

export default defineComponent((root, instance) => {
  const { signal } = instance;
  let socket, timer, reconnectDelayMs = MIN_RECONNECT_DELAY_MS, lastLayoutHash;
  let awaitedChannel = null, sendTime = -Infinity, sentPointCount = 0;
  const isSocketOpen = () => socket.readyState === WebSocket.OPEN;
  const countActivePoints = () => page.activeStroke?.length ?? 0;

  // Returns the time from the last message to the next, or null if none is due.
  function getIntervalMs() {
    if (awaitedChannel) return REPLY_TIMEOUT_MS;
    if (page.pendingCommands.length) return 0;
    const { strokeIntervalSeconds, pollIntervalSeconds } = page.viewModel;
    const seconds = countActivePoints() === sentPointCount ? pollIntervalSeconds : strokeIntervalSeconds;
    return seconds == null ? null : Math.max(1000 * seconds, isSocketOpen() ? 0 : MIN_FALLBACK_INTERVAL_MS);
  }

  function scheduleMessage() {
    clearTimeout(timer);
    const intervalMs = getIntervalMs();
    if (signal.aborted || intervalMs === null) return;
    const delayMs = sendTime + intervalMs - performance.now();
    if (delayMs > 0) timer = setTimeout(scheduleMessage, delayMs);
    else sendMessage();
  }

  function sendMessage() {
    if (awaitedChannel === socket) socket.close(); // A connection can fail silently, as when a laptop sleeps.
    const { key, clientId, pendingCommands: commands, activeStroke, cachedWall } = page;
    const message = { key, clientId, commands, activeStroke, cachedWall };
    awaitedChannel = isSocketOpen() ? socket : STREAMLIT_CHANNEL;
    [sendTime, sentPointCount] = [performance.now(), countActivePoints()];
    page.unansweredSince ??= sendTime; // for connection_status.js
    if (isSocketOpen()) socket.send(JSON.stringify(message));
    else instance.api.setTriggerValue("message", { ...message, sendTime }); // Streamlit would drop a repeated value.
    scheduleMessage();
  }

  function receiveViewModel(viewModel, channel) {
    if (awaitedChannel === channel) awaitedChannel = null;
    page.unansweredSince = null;
    // The other channel may already have delivered a later revision.
    if (viewModel.serverId !== page.viewModel.serverId || viewModel.revision >= page.viewModel.revision) {
      page.viewModel = viewModel;
      page.pendingCommands = page.pendingCommands.filter(([sequence]) => sequence > viewModel.ackedSequence);
      emitEvent("viewmodelchange");
    }
    const { layoutHash } = page.viewModel;
    if (layoutHash !== instance.data.layoutHash && layoutHash !== lastLayoutHash) instance.api.setTriggerValue("rerun", layoutHash);
    lastLayoutHash = layoutHash;
    scheduleMessage();
  }

  function openSocket() {
    if (signal.aborted) return;
    socket = new WebSocket(`${PAGE_URL.replace("http", "ws")}api/pen`);
    let viewModel = {};
    socket.onmessage = ({ data, target }) => {
      reconnectDelayMs = MIN_RECONNECT_DELAY_MS;
      viewModel = { ...viewModel, ...JSON.parse(data) }; // The server sends only the parts that have changed.
      receiveViewModel(viewModel, target);
    };
    socket.onclose = ({ target }) => {
      if (awaitedChannel === target) [awaitedChannel, sentPointCount] = [null, -1];
      scheduleMessage();
      reconnectDelayMs = Math.min(2 * reconnectDelayMs, MAX_RECONNECT_DELAY_MS);
      setTimeout(openSocket, reconnectDelayMs);
    };
  }

  page.events.addEventListener("inputchange", scheduleMessage, { signal });
  signal.addEventListener("abort", () => socket.close());
  openSocket();

  return ({ key, viewModel }) => {
    if (key !== page.key) {
      page.key = key;
      emitEvent("keychange");
    }
    receiveViewModel(viewModel, STREAMLIT_CHANNEL);
  };
});
