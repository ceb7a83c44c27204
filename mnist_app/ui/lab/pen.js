// The only source of strokes. Real mouse and touch events never reach the canvas library: this script selects the
// pointer that is drawing, and passes the same points to the canvas and to the server.

const TAP_TOLERANCE_PX = 5; // how far a resting finger or a tap may move, in canvas coordinates
const PALM_REJECTION_MS = 600; // A touch this soon after a stylus is the writer's hand.
const SURFACE_POLL_MS = 50;

export default defineComponent((root, instance) => {
  const pad = root.closest(".st-key-pad"), { signal } = instance;
  const pointers = new Map(); // all that are down on the pad, by id
  let activePointer = null, stylusTime = -Infinity;
  let surface = null, isSurfaceReady = false, drawnStrokes = [], repaintTimer;

  // Returns the server's strokes with the unacknowledged commands applied.
  function getExpectedStrokes() {
    let { strokes } = instance.data;
    for (const [, name, [stroke]] of page.pendingCommands) {
      if (name === "addStroke") strokes = [...strokes, stroke];
      if (name === "clearCanvas") strokes = [];
    }
    return strokes;
  }

  function repaintSurface(needsClearing = true) {
    drawnStrokes = getExpectedStrokes();
    if (!surface) return;
    if (needsClearing) surface.clear();
    isSurfaceReady = false;
    clearTimeout(repaintTimer);
    repaintTimer = setTimeout(() => { // The library ignores input in the task in which it was cleared or created.
      for (const stroke of drawnStrokes) { stroke.forEach(surface.addPoint); surface.endStroke(); }
      page.activeStroke?.forEach(surface.addPoint);
      isSurfaceReady = true;
    });
  }

  function syncStrokes() {
    const strokes = getExpectedStrokes();
    const isDrawn = (stroke, index) => stroke === drawnStrokes[index] || String(stroke) === String(drawnStrokes[index]);
    if (strokes.length === drawnStrokes.length && strokes.every(isDrawn)) drawnStrokes = strokes;
    else repaintSurface();
  }

  // The library loads asynchronously, and Streamlit may recreate its canvas at any time.
  function attachSurface() {
    if (surface?.canvas.isConnected) return;
    clearTimeout(repaintTimer);
    [surface, isSurfaceReady] = [findDrawingSurface(pad, instance.data.canvasSize), false];
    pad.dataset.ready = Boolean(surface);
    if (!surface) return;
    repaintSurface(false);
    emitEvent("canvasready");
  }

  function startStroke(pointer) {
    if (activePointer) cancelStroke();
    [activePointer, page.activeStroke] = [pointer, pointer.points];
    if (isSurfaceReady) pointer.points.forEach(surface.addPoint);
    emitEvent("inputchange");
  }

  function cancelStroke() {
    pointers.delete(activePointer.id);
    activePointer = page.activeStroke = null;
    repaintSurface();
    emitEvent("inputchange");
  }

  function getCanvasPoint({ clientX, clientY }) {
    const box = pad.getBoundingClientRect();
    const scale = instance.data.canvasSize / (box.width || Infinity); // A hidden pad has no width, and the server rejects NaN.
    return [clientX - box.x, clientY - box.y].map((offset) => Math.round(offset * scale * 10) / 10);
  }

  function handlePointerDown(event) {
    event.preventDefault(); // suppresses the browser's compatibility mouse events
    const { pointerId: id, pointerType: type } = event;
    const isPalm = type === "touch" && (activePointer?.type === "pen" || event.timeStamp - stylusTime < PALM_REJECTION_MS);
    if (event.button !== 0 || isPalm) return;
    attachSurface();
    const pointer = { id, type, points: [getCanvasPoint(event)], hasMoved: false };
    pointers.set(id, pointer);
    if (type === "pen" && activePointer) cancelStroke(); // The earlier pointer was the hand.
    if (!activePointer && !event.target.closest(".box")) startStroke(pointer); // A tap on a box selects its digit.
  }

  function handlePointerMove(event) {
    const pointer = pointers.get(event.pointerId);
    if (!pointer) return;
    const point = getCanvasPoint(event), [startX, startY] = pointer.points[0];
    if (String(point) === String(pointer.points.at(-1))) return;
    pointer.points.push(point);
    pointer.hasMoved ||= Math.hypot(point[0] - startX, point[1] - startY) > TAP_TOLERANCE_PX;
    if (pointer === activePointer) {
      if (isSurfaceReady) surface.addPoint(point);
      emitEvent("inputchange");
    } else if (pointer.hasMoved && (activePointer?.hasMoved || activePointer?.type === "pen")) pointers.delete(pointer.id);
    else if (pointer.hasMoved) startStroke(pointer); // replaces a resting finger
  }

  function handlePointerUp(event) {
    const pointer = pointers.get(event.pointerId);
    pointers.delete(event.pointerId);
    if (pointer?.type === "pen") stylusTime = event.timeStamp;
    if (pointer !== activePointer) return;
    if (event.type === "pointercancel") return cancelStroke();
    activePointer = page.activeStroke = null;
    drawnStrokes = [...drawnStrokes, pointer.points];
    if (isSurfaceReady) surface.endStroke();
    sendCommand("addStroke", pointer.points);
  }

  const options = { capture: true, signal }, blockRealEvent = (event) => event.isTrusted && event.stopPropagation();
  pad.addEventListener("pointerdown", handlePointerDown, options);
  addEventListener("pointermove", handlePointerMove, options);
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, handlePointerUp, options);
  for (const type of ["mousedown", "touchstart"]) pad.addEventListener(type, blockRealEvent, options);
  for (const type of ["mousemove", "mouseup"]) addEventListener(type, (event) => activePointer && blockRealEvent(event), options);
  pad.addEventListener("contextmenu", (event) => event.preventDefault(), options); // A resting finger would open it.
  for (const type of ["inputchange", "viewmodelchange"]) page.events.addEventListener(type, syncStrokes, { signal });

  observeResize(pad, signal, () => pad.style.setProperty("--pad-pixels", pad.getBoundingClientRect().width));
  const pollTimer = setInterval(attachSurface, SURFACE_POLL_MS);
  signal.addEventListener("abort", () => { clearInterval(pollTimer); page.activeStroke = null; });

  return ({ isPristine, strokes }) => {
    // The server has restarted without the latest strokes, so send them again.
    if (isPristine && drawnStrokes.length && JSON.stringify(drawnStrokes) !== JSON.stringify(getExpectedStrokes())) {
      page.pendingCommands = page.pendingCommands.filter(([, name]) => name !== "addStroke");
      if (strokes.length) page.pendingCommands.push([++page.lastSequence, "clearCanvas", []]);
      page.pendingCommands.push(...drawnStrokes.map((stroke) => [++page.lastSequence, "addStroke", [stroke]]));
      emitEvent("inputchange");
    }
    syncStrokes();
  };
});
