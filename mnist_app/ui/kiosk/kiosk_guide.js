// Reports user activity, and plays the server's example strokes as synthetic pointer events for pen.js.

const SYNTHETIC_POINTER = { pointerId: 1000, pointerType: "mouse", bubbles: true };
const TICK_MS = 20; // between two points of an example
const STROKE_GAP_TICKS = 10;
const ACTIVITY_INTERVAL_MS = 1000; // between activity reports during one long stroke

export default defineComponent((root, instance) => {
  root.classList.add("kiosk-guide");
  const { signal } = instance, messageNode = createElement("p");
  const button = createTapButton("Watch it learn", "Train a new network from random weights, in ten seconds.", "startKioskRun");
  root.append(messageNode, button);
  let lastExample = "", queuedEvents = [], isExampleShown = false, activityTime = 0;
  let inkDeadline = Infinity; // when the user's ink expires, as a value of Date.now()

  function dispatchPointerEvent(type, [x, y] = [0, 0]) {
    const pad = document.querySelector(".st-key-pad");
    if (!pad) return;
    const box = pad.getBoundingClientRect(), scale = box.width / instance.data.canvasSize;
    pad.dispatchEvent(new PointerEvent(type, { ...SYNTHETIC_POINTER, clientX: box.x + x * scale, clientY: box.y + y * scale }));
  }

  // Clears the canvas and plays `strokes`, which may be empty.
  function playExample(strokes) {
    dispatchPointerEvent("pointercancel");
    sendCommand("clearCanvas");
    isExampleShown = strokes.length > 0;
    if (isExampleShown) inkDeadline = Infinity;
    queuedEvents = strokes.flatMap(([first, ...rest]) =>
      [...Array(STROKE_GAP_TICKS), ["pointerdown", first], ...rest.map((point) => ["pointermove", point]), ["pointerup"]]);
  }

  // The server's idle timer cannot do this alone: it stops while the server's computer sleeps, and after an eviction
  // pen.js would send the ink again. Of the browser's clocks, only Date.now() always advances during a sleep.
  function clearExpiredInk() {
    if (Date.now() < inkDeadline) return;
    inkDeadline = Infinity;
    playExample([]);
  }

  function extendInkDeadline() {
    clearExpiredInk();
    inkDeadline = Date.now() + 1000 * instance.data.idleTimeoutSeconds;
  }

  function handleActivity({ isTrusted, type, buttons, timeStamp }) {
    if (!isTrusted || (type === "pointermove" && (!buttons || timeStamp - activityTime < ACTIVITY_INTERVAL_MS))) return;
    activityTime = timeStamp;
    extendInkDeadline();
    sendCommand("recordActivity");
    if (isExampleShown && type !== "pointermove") playExample([]);
  }

  // Captured on the window, so that the canvas is cleared before pen.js receives the same event.
  for (const type of ["pointerdown", "pointermove", "keydown"]) addEventListener(type, handleActivity, { capture: true, signal });
  addEventListener("contextmenu", (event) => event.preventDefault(), { signal }); // A long press would open it.
  page.events.addEventListener("viewmodelchange", () => instance.data.isTraining && !isExampleShown && extendInkDeadline(), { signal });
  const timer = setInterval(() => {
    clearExpiredInk();
    const event = queuedEvents.shift();
    if (event) dispatchPointerEvent(...event);
  }, TICK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));

  return ({ message, isTraining, example }) => {
    setText(messageNode, message);
    button.setAttribute("aria-busy", isTraining);
    const hasPendingActivity = page.pendingCommands.some(([, name]) => name === "recordActivity");
    if (String(example) !== lastExample && example.length && !hasPendingActivity) playExample(example);
    lastExample = String(example);
  };
});
