export default defineComponent((root, instance) => {
  root.classList.add("tiles");
  return ({ pixels, captions, size, isSelectable, selectedIndex }) => {
    const tag = isSelectable ? "button" : "div";
    root.style.setProperty("--size", `${size}px`);
    renderList(root, decodeImages(pixels), `<${tag}><canvas></canvas><span></span></${tag}>`, (tile, image, index) => {
      paintImage(tile.firstChild, image);
      setText(tile.lastChild, captions[index]);
      tile.classList.toggle("selected", index === selectedIndex);
      if (isSelectable) tile.onclick = () => instance.api.setTriggerValue("select", index);
    });
  };
});
