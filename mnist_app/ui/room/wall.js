const MAX_TILE_REM = 8;
const MAX_ANIMATED_TILES = 4; // More simultaneous animations would block the browser.
const MARKUP = `
  <header><h2 data-testid="room-score"><span></span> <b></b></h2><div class="meter"><i></i></div><p></p></header>
  <div class="drawings"></div>
  <footer data-repeatable>
    <span class="legend-item correct">right</span><span class="legend-item incorrect">wrong, with what it read</span><span class="counter"></span>
    <button name="undo" title="Put back what was removed last.">Undo</button>
    <button name="older" title="Show earlier drawings.">Older</button>
    <button name="newer" title="Show later drawings.">Newer</button>
  </footer>
  <dialog aria-label="One drawing">
    <img alt=""><p></p>
    <button name="open" title="See how the network reads it, on the Lab tab.">Open in the diagram</button>
    <button name="remove" title="Take it off the wall and out of the score.">Remove</button>
    <button name="back" title="Go back to the wall." autofocus>Back</button>
  </dialog>`;

const formatNumber = (number) => number.toLocaleString("en");
const describeTile = ([, label, prediction, kind]) =>
  kind === "covered" ? "It looks like no digit. Click to uncover it." : `Asked for ${label}, read as ${prediction}`;

// Returns the fewest columns in which `count` squares of at most `maxSize` fit in a box.
function countColumns(count, width, height, maxSize) {
  let columns = Math.ceil(width / maxSize);
  while (columns < count && Math.ceil(count / columns) * width / columns > height) columns++;
  return columns;
}

// White ink on a transparent background. Browsers draw 200 images much faster than 200 canvases.
function createImageUrl(pixels) {
  const canvas = createElement("canvas", "", "", { width: IMAGE_SIZE, height: IMAGE_SIZE }), image = new ImageData(IMAGE_SIZE, IMAGE_SIZE);
  pixels.forEach((alpha, index) => image.data.set([...INK_RGB, alpha], 4 * index));
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas.toDataURL();
}

export default defineComponent((root, instance) => {
  const find = setMarkup(root, "wall", MARKUP), findButton = (name) => find(`[name=${name}]`);
  const grid = find(".drawings"), dialog = find("dialog"), blankUrl = createImageUrl([]);
  let urlsById = new Map(), newestId = Infinity, selectedId, isQrCodeEnlarged = false;

  grid.onclick = (event) => {
    const tile = event.target.closest("button")?.tile;
    if (!tile) return;
    const [id, , , kind] = tile;
    if (kind === "covered") return sendCommand("uncoverDrawing", id);
    selectedId = id;
    find("dialog img").src = urlsById.get(id);
    setText(find("dialog p"), describeTile(tile));
    dialog.showModal();
  };
  dialog.onclick = ({ target }) => { if (target.name || target === dialog) dialog.close(); };
  findButton("open").onclick = () => sendCommand("showWallDrawing", selectedId);
  findButton("remove").onclick = () => sendCommand("removeFromWall", selectedId);
  findButton("undo").onclick = () => sendCommand("undoRemoval");
  findButton("older").onclick = () => sendCommand("turnWallPage", -1);
  findButton("newer").onclick = () => sendCommand("turnWallPage", 1);

  // The QR code fills the tab while the wall is empty, and again after a click on it.
  function updateVisibility({ totalCount, canUndo }) {
    root.classList.toggle("empty", isQrCodeEnlarged || (!totalCount && !canUndo));
  }
  addEventListener("click", ({ target }) => {
    if (!target.closest(".st-key-invitation")) return;
    isQrCodeEnlarged = target.matches("img") && !root.matches(".empty");
    updateVisibility(instance.data);
  }, { signal: instance.signal });

  function resizeGrid() {
    const rem = parseFloat(getComputedStyle(document.documentElement).fontSize), { clientWidth: width, clientHeight: height } = grid;
    if (!width) return;
    const columns = countColumns(grid.children.length, width, height, MAX_TILE_REM * rem);
    grid.style.cssText = `--columns: ${columns}; --tile-size: ${width / columns}px`;
  }
  observeResize(grid, instance.signal, resizeGrid);

  function renderTiles({ tiles, olderCount }) {
    const hasCountChanged = grid.children.length !== tiles.length, newCount = tiles.filter(([id]) => id > newestId).length;
    const isAnimated = newCount <= MAX_ANIMATED_TILES && !matchMedia("(prefers-reduced-motion)").matches;
    // A ring buffer: on a full wall, a new drawing replaces the oldest and the others do not move.
    const rotatedTiles = tiles.map((_, index) => tiles.at((index - olderCount) % tiles.length));
    renderList(grid, rotatedTiles, `<button><img alt=""><span></span></button>`, (button, tile) => {
      const [id, , prediction, kind] = tile, url = kind === "covered" ? blankUrl : urlsById.get(id) ?? blankUrl;
      if (button.firstChild.src !== url) button.firstChild.src = url;
      if (isAnimated && id > newestId) button.animate({ scale: [0.2, 1.15, 1] }, 350);
      if (String(button.tile) !== String(tile)) Object.assign(button, { className: kind, title: describeTile(tile) });
      button.tile = urlsById.has(id) ? tile : null;
      setText(button.lastChild, kind === "covered" ? "?" : kind === "incorrect" ? String(prediction) : "");
      if (id === selectedId) setText(find("dialog p"), describeTile(tile));
    });
    newestId = tiles.at(-1)?.[0] ?? -1;
    if (hasCountChanged) resizeGrid();
  }

  // The server omits the pixels of the drawings that `page.cachedWall` reports.
  function cacheImages({ code, tiles, uncachedIds, pixels }) {
    const images = decodeImages(pixels), ids = tiles.map(([id]) => id);
    if (code !== root.dataset.code) urlsById.clear();
    root.dataset.code = code;
    uncachedIds.forEach((id, index) => urlsById.has(id) || urlsById.set(id, createImageUrl(images[index])));
    urlsById = new Map(ids.filter((id) => urlsById.has(id)).map((id) => [id, urlsById.get(id)]));
    page.cachedWall = ids.length && urlsById.size === ids.length ? [code, ids[0], ids.at(-1)] : null;
  }

  return (data) => {
    const { correctCount, scoredCount, totalCount, olderCount } = data, percent = scoredCount && 100 * correctCount / scoredCount;
    const newerCount = totalCount - olderCount - data.tiles.length, isPaged = olderCount > 0 || newerCount > 0;
    cacheImages(data);
    renderTiles(data);
    updateVisibility(data);
    setText(find("h2 span"), data.modelLabel);
    setText(find("h2 b"), scoredCount ? `reads ${formatNumber(correctCount)} of ${formatNumber(scoredCount)}` : "has no score yet");
    find(".meter").style.opacity = scoredCount ? 1 : 0;
    find(".meter i").style.width = `${percent}%`;
    setText(find("header p"), [...(scoredCount ? [`${percent.toFixed(1)}% of this room`] : []), ...data.notes].join(" · "));
    const [first, last, total] = [olderCount + 1, totalCount - newerCount, totalCount].map(formatNumber);
    setText(find(".counter"), isPaged ? `${first}–${last} of ${total}` : `from ${data.phones}`);
    findButton("undo").hidden = !data.canUndo;
    Object.assign(findButton("older"), { hidden: !isPaged, disabled: !olderCount });
    Object.assign(findButton("newer"), { hidden: !isPaged, disabled: !newerCount });
  };
});
