// Shared code, which component.py prepends to every component's script.

const IMAGE_SIZE = 28, PIXEL_COUNT = IMAGE_SIZE ** 2;
const POSITIVE_RGB = [47, 128, 237], NEGATIVE_RGB = [232, 122, 30], BACKGROUND_RGB = [11, 16, 23], INK_RGB = [255, 255, 255];
const PAGE_URL = location.origin + location.pathname.replace(/\/?$/, "/"); // includes any proxy prefix

// State that all components share. connection.js sends `pendingCommands` and `activeStroke`, and receives `viewModel`.
const page = (self.digitLab ??= {
  clientId: generateId(), lastSequence: 0, pendingCommands: [], activeStroke: null, viewModel: {}, events: new EventTarget(),
});
const emitEvent = (type) => page.events.dispatchEvent(new Event(type));

function generateId() {
  return [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Queues one of the CLIENT_COMMANDS in server/protocol.py.
function sendCommand(name, ...args) {
  page.pendingCommands.push([++page.lastSequence, name, args]);
  emitEvent("inputchange");
}

// Streamlit calls a component for every update. `setUp(root, instance)` runs once, and returns the function that renders
// changed data. `instance` has the latest `data`, Streamlit's `api`, and a `signal` that aborts on unmounting.
function defineComponent(setUp) {
  function createInstance(parent, partName) {
    const root = parent.appendChild(createElement("div", "component")), controller = new AbortController();
    const instance = { signal: controller.signal, unmount: () => controller.abort() };
    let render, renderedJson;
    instance.update = (data = page.viewModel[partName]) => {
      if (data === undefined || data === instance.data) return;
      instance.data = data;
      render ??= setUp(root, instance);
      const json = JSON.stringify(data), hasChanged = json !== renderedJson;
      renderedJson = json;
      if (hasChanged) render(data);
    };
    if (partName) page.events.addEventListener("viewmodelchange", () => instance.update(), { signal: instance.signal });
    return instance;
  }

  return (api) => {
    const parent = api.parentElement, { name, data } = JSON.parse(new TextDecoder().decode(api.data));
    const partName = data ? null : name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    const instance = (parent.instance ??= createInstance(parent, partName));
    instance.api = api;
    instance.update(data ?? undefined);
    // Streamlit also runs this cleanup for a superseded update, when the component is still mounted.
    return () => setTimeout(() => parent.isConnected || instance.unmount());
  };
}

// Fills `root`, and returns a function that queries its descendants.
function setMarkup(root, className, html) {
  root.classList.add(className);
  root.innerHTML = html;
  return (selector) => root.querySelector(selector);
}

function createElement(tag, className = "", textContent = "", properties = {}) {
  return Object.assign(document.createElement(tag), { className, textContent }, properties);
}

// Gives `parent` a child for each of `items`. Existing children are reused, so that a click survives a render.
function renderList(parent, items, childHtml, renderChild) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  while (parent.children.length < items.length) parent.insertAdjacentHTML("beforeend", childHtml);
  items.forEach((item, index) => renderChild(parent.children[index], item, index));
}

// Reuses the text node, because adding or removing a node makes the browser evaluate every :has() rule again.
function setText(node, text) {
  const target = text && node.childNodes.length === 1 && node.firstChild instanceof Text ? node.firstChild : node;
  if (target.textContent !== text) target.textContent = text;
}

function observeResize(node, signal, handler) {
  const observer = new ResizeObserver(handler);
  observer.observe(node);
  signal.addEventListener("abort", () => observer.disconnect());
}

// Frames on one page share sessionStorage, so each adds its name, or else its position, to the names of its values.
function getFrameSuffix() {
  const indices = [];
  for (let frame = self; frame !== frame.parent; frame = frame.parent) {
    const { parent } = frame;
    indices.push(Array.from({ length: parent.length }, (_, index) => parent[index]).indexOf(frame));
  }
  return indices.length && self.name ? `:${self.name}` : indices.some(Boolean) ? `:${indices}` : "";
}

// Reads a value, or writes it if `value` is given. If storage is blocked, as in some frames, a reload starts afresh.
function accessStorage(area, name, value) {
  try {
    const item = `digit-lab:${name}${area === "sessionStorage" ? page.frameSuffix ??= getFrameSuffix() : ""}`;
    return value === undefined ? self[area].getItem(item) : self[area].setItem(item, value);
  } catch {
    return null;
  }
}

// Browsers fire no click for a tap that follows a quick stroke, or while another finger is down.
function createTapButton(label, title, commandName) {
  const MAX_TAP_MS = 600; // A longer touch is a resting hand.
  const button = createElement("button", "", label, { title, onclick: () => sendCommand(commandName) });
  let downTime = -Infinity;
  button.onpointerdown = (event) => { downTime = event.timeStamp; };
  button.onpointerup = (event) => { if (event.pointerType === "touch" && event.timeStamp - downTime < MAX_TAP_MS) button.onclick(); };
  button.addEventListener("touchend", (event) => event.cancelable && event.preventDefault()); // prevents a duplicate click
  return button;
}

// Returns the item with the smallest `getDistance`, and the last one in a tie.
const findNearest = (items, getDistance) => items.reduce((best, item) => getDistance(item) <= getDistance(best) ? item : best);

// Drops each tick that is closer than `minGap` to an earlier one, so `ticks` must be in order of priority.
function selectTicks(ticks, getPosition, minGap) {
  const isClear = (tick, others) => others.every((other) => Math.abs(getPosition(other) - getPosition(tick)) >= minGap);
  return ticks.reduce((selected, tick) => isClear(tick, selected) ? [...selected, tick] : selected, []);
}

// The inverse of `encode_pixels`, and the same split into 28 x 28 images.
const decodePixels = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
function decodeImages(text) {
  const bytes = decodePixels(text);
  return Array.from({ length: bytes.length / PIXEL_COUNT }, (_, index) => bytes.subarray(PIXEL_COUNT * index, PIXEL_COUNT * (index + 1)));
}

// Paints `pixels` (bytes, or encoded text) in grayscale, or if `isSigned` in the colors for negative and positive.
function paintImage(canvas, pixels, isSigned = false, width = IMAGE_SIZE) {
  if (canvas.paintedPixels === pixels && canvas.width === width) return;
  canvas.paintedPixels = pixels;
  const bytes = typeof pixels === "string" ? decodePixels(pixels) : pixels, image = new ImageData(width, bytes.length / width);
  for (let index = 0; index < bytes.length; index++) {
    const value = isSigned ? bytes[index] / 127 - 1 : bytes[index] / 254;
    const rgb = !isSigned ? INK_RGB : value > 0 ? POSITIVE_RGB : NEGATIVE_RGB;
    for (let channel = 0; channel < 3; channel++) {
      image.data[4 * index + channel] = BACKGROUND_RGB[channel] + (rgb[channel] - BACKGROUND_RGB[channel]) * Math.abs(value);
    }
    image.data[4 * index + 3] = 255;
  }
  if (canvas.width !== width || canvas.height !== image.height) Object.assign(canvas, { width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}
