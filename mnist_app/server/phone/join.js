// The phone's page: prompt for a digit, capture the strokes, and post them when Send is pressed.

const TAP_TOLERANCE_PX = 6; // how far a resting finger or a tap may move, in canvas coordinates
const MIN_POINT_DISTANCE_PX = 2; // Closer points would only enlarge the request.
const REPLY_TIMEOUT_MS = 6000;
const RETRY_DELAYS_MS = [0, 500, 1500, 3000, 6000];
const PERMANENT_ERROR_STATUSES = [400, 403, 409, 413];
const CLOSED_POLL_MS = 2000;

const [heading, canvas, clearButton, sendButton, statusNode, backLink, setupNode] =
  ["h1", "canvas", "#clear", "#send", "p", "a", "#setup"].map((selector) => document.querySelector(selector));
const setup = JSON.parse(setupNode.textContent), context = canvas.getContext("2d");
const generateId = () => crypto.getRandomValues(new Uint32Array(2)).reduce((high, low) => (high >>> 12) * 2 ** 32 + low);

const pointers = new Map(); // all that are down on the canvas, by id
let strokes = [], isSending = false, pollTimer;
let serial; // identifies the drawing, so that the server ignores a retry; each stroke changes it
let session = { phone: generateId(), digits: setup.digits, sent: 0 };

// Stores `value`, if given, and returns the stored session. If storage is blocked, a reload starts afresh.
function accessStorage(value) {
  try {
    if (value) sessionStorage.setItem(location.search, JSON.stringify(value));
    return JSON.parse(sessionStorage.getItem(location.search));
  } catch {
    return null;
  }
}

const getLabel = () => session.digits[session.sent % session.digits.length];
const showStatus = (text, isError = false) => Object.assign(statusNode, { textContent: text, className: isError ? "alert" : "" });

function showPrompt() {
  accessStorage(session);
  heading.innerHTML = `Draw ${getLabel() === 8 ? "an" : "a"} <b>${Number(getLabel())}</b>`;
  heading.lastChild.animate({ transform: ["scale(2)", "none"] }, 300);
}

// Among pointers that were down at the same time, a stylus has priority, and then the one that moved furthest.
const getPriority = (pointer) => pointer.maxDistance + (pointer.isStylus ? 1e6 : 0);
const isDrawing = (pointer) =>
  pointer.maxDistance > TAP_TOLERANCE_PX && pointer.concurrent.every((other) => getPriority(other) < getPriority(pointer));

function renderCanvas() {
  const scale = canvas.width / setup.canvasSize;
  context.setTransform(scale, 0, 0, scale, 0, 0);
  context.clearRect(0, 0, setup.canvasSize, setup.canvasSize);
  Object.assign(context, { strokeStyle: "#fff", lineWidth: setup.penWidth, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  for (const points of [...strokes, ...[...pointers.values()].filter(isDrawing).map((pointer) => pointer.points)]) {
    context.moveTo(...points[0]);
    for (const point of points) context.lineTo(...point);
  }
  context.stroke();
  sendButton.disabled = clearButton.disabled = isSending || !strokes.length;
}

function getCanvasPoint({ clientX, clientY }) {
  const box = canvas.getBoundingClientRect();
  return [clientX - box.x, clientY - box.y].map((offset) => Math.round(Math.min(Math.max(offset / box.width, 0), 1) * setup.canvasSize));
}

canvas.onpointerdown = (event) => {
  if (event.button || isSending) return;
  const concurrent = [...pointers.values()];
  const pointer = { points: [getCanvasPoint(event)], maxDistance: 0, isStylus: event.pointerType === "pen", concurrent };
  for (const other of concurrent) other.concurrent.push(pointer);
  pointers.set(event.pointerId, pointer);
};

onpointermove = (event) => {
  const pointer = pointers.get(event.pointerId), point = getCanvasPoint(event);
  const getDistance = ([x, y]) => Math.hypot(point[0] - x, point[1] - y);
  if (!pointer || getDistance(pointer.points.at(-1)) < MIN_POINT_DISTANCE_PX) return;
  pointer.points.push(point);
  pointer.maxDistance = Math.max(pointer.maxDistance, getDistance(pointer.points[0]));
  renderCanvas();
};

onpointerup = onpointercancel = (event) => {
  const pointer = pointers.get(event.pointerId);
  if (!pointers.delete(event.pointerId)) return;
  if (event.type === "pointercancel") pointer.maxDistance = 0; // The browser detected a palm or a gesture.
  if (isDrawing(pointer)) {
    const newStrokes = [...strokes, pointer.points];
    if (newStrokes.length <= setup.maxStrokes && newStrokes.flat().length <= setup.maxPoints) [strokes, serial] = [newStrokes, generateId()];
    else showStatus("That is too much ink for one digit. Clear it, and draw it again.", true);
  }
  renderCanvas();
};
canvas.oncontextmenu = (event) => event.preventDefault(); // A resting finger would open it.

function sendRequest(options) {
  const controller = new AbortController(); // AbortSignal.timeout is missing from older phones.
  setTimeout(() => controller.abort(), REPLY_TIMEOUT_MS);
  return fetch(location.search, { ...options, signal: controller.signal });
}

// Returns "" on success, and otherwise an error message.
async function postDrawing(body) {
  let error;
  for (const delayMs of RETRY_DELAYS_MS) {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    error = "The server cannot be reached. Check the Wi-Fi, and press Send again.";
    try {
      const response = await sendRequest({ method: "POST", body });
      if (response.status === 204) return "";
      if (response.headers.get("content-type")?.startsWith("text/plain")) error = await response.text(); // not a proxy's HTML page
      if (PERMANENT_ERROR_STATUSES.includes(response.status)) break;
    } catch {
      // No response arrived, although the server may have received the drawing.
    }
    showStatus("Still trying…");
  }
  return error;
}

// Polls the page's own URL, whose status is 200 only while the room is open.
function callWhenOpen(callback) {
  const timer = pollTimer = setTimeout(async () => {
    const response = document.hidden ? null : await sendRequest({ method: "HEAD" }).catch(() => null);
    if (timer !== pollTimer) return;
    if (response?.ok) callback();
    else callWhenOpen(callback);
  }, CLOSED_POLL_MS);
}

sendButton.onclick = async () => {
  pollTimer = clearTimeout(pollTimer);
  isSending = true;
  pointers.clear();
  renderCanvas();
  showStatus("Sending…");
  const error = await postDrawing(JSON.stringify({ phone: session.phone, serial, label: getLabel(), strokes }));
  isSending = false;
  if (!error) {
    strokes = [];
    session.sent += 1;
    showPrompt();
  }
  showStatus(error || `Sent. That makes ${session.sent} from you. Look at the wall!`, Boolean(error));
  if (error === setup.closedMessage) callWhenOpen(() => showStatus("The room is open again. Press Send."));
  renderCanvas();
};

clearButton.onclick = () => {
  strokes = [];
  renderCanvas();
};

// Browsers fire no click for a tap that follows a quick stroke, or while another finger is down. If one does follow,
// the button is already disabled.
for (const button of [clearButton, sendButton]) button.onpointerup = (event) => event.pointerType === "touch" && button.click();

// The app's storage is present if this tab has shown the app at this origin, as a presenter's tab has.
function findAppUrl() {
  try {
    return Object.keys(sessionStorage).some((name) => name.startsWith("digit-lab:")) ? "" : setup.appUrl;
  } catch {
    return setup.appUrl;
  }
}

const appUrl = findAppUrl();
if (appUrl !== null) Object.assign(backLink, { href: `${appUrl}?tab=room`, hidden: false });
if (setup.error) {
  document.body.className = "closed";
  showStatus(setup.error, true);
  if (setup.error === setup.closedMessage) callWhenOpen(() => location.reload());
} else {
  session = accessStorage() ?? session;
  canvas.width = canvas.height = 3 * setup.canvasSize; // for high-density screens
  showPrompt();
  renderCanvas();
}
