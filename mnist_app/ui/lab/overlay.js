export default defineComponent((root) => {
  const find = setMarkup(root, "overlay", `<div class="hint">Draw a digit here</div>
    <div class="frame"><img alt="The image being read" draggable="false"><div></div><div></div></div><div class="caption"></div>`);
  const [hint, frame, captionNode] = root.children, [image, unreadLayer, digitLayer] = find(".frame").children;

  return ({ isBlank, caption, imageUrl, isPhoto, size: [width, height], digitBoxes, unreadBoxes, selectedIndex }) => {
    const maxLength = Math.max(width, height);
    function positionBox(node, [left, top, right, bottom]) {
      const fractions = [top / height, 1 - right / width, 1 - bottom / height, left / width];
      node.style.inset = fractions.map((fraction) => `calc(${100 * Math.max(0, fraction)}% - 4px)`).join(" ");
    }
    root.classList.toggle("photo", isPhoto);
    [hint.hidden, image.hidden, captionNode.hidden] = [!isBlank, !imageUrl, !caption];
    if (imageUrl && image.src !== imageUrl) image.src = imageUrl;
    setText(captionNode, caption);
    Object.assign(frame.style, { width: `${100 * width / maxLength}%`, height: `${100 * height / maxLength}%` });
    renderList(unreadLayer, unreadBoxes, `<div class="unread"></div>`, positionBox);
    renderList(digitLayer, digitBoxes, `<div class="box"><button></button></div>`, (node, box, index) => {
      const [, top, , , digit] = box;
      positionBox(node, box);
      node.classList.toggle("selected", box === digitBoxes.at(selectedIndex));
      node.classList.toggle("at-top", top < 0.08 * maxLength && height === maxLength);
      node.onclick = () => sendCommand("selectDigit", index);
      setText(node.firstChild, String(digit));
      node.firstChild.setAttribute("aria-label", `Show digit ${index + 1} in the diagram`);
    });
  };
});
