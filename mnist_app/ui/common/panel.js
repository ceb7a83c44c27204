// Makes `node` equal to `target` with minimal changes, so that a click survives a render.
function patchNode(node, target) {
  if (target.nodeType !== Node.ELEMENT_NODE) return setText(node, target.textContent);
  for (const { name } of [...node.attributes]) if (!target.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of target.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  patchChildren(node, target);
}

function patchChildren(parent, target) {
  const targetChildren = [...target.childNodes];
  while (parent.childNodes.length > targetChildren.length) parent.lastChild.remove();
  targetChildren.forEach((child, index) => {
    const node = parent.childNodes[index];
    if (!node) parent.append(child);
    else if (node.nodeName === child.nodeName) patchNode(node, child);
    else node.replaceWith(child);
  });
}

export default defineComponent((root, instance) => {
  root.classList.add("panel");
  let pendingClicks = []; // All are sent each time, because Streamlit may drop a message when a later one arrives.

  function renderBusyButtons() {
    for (const button of root.querySelectorAll("[data-busy-label]")) {
      if (pendingClicks.some(([, [name]]) => name === JSON.parse(button.dataset.command)[0])) {
        Object.assign(button, { textContent: button.dataset.busyLabel, disabled: true, ariaBusy: "true" });
      }
    }
  }

  root.onclick = ({ target }) => {
    const button = target.closest("button[data-command]");
    if (!button) return;
    page.lastClickSequence = (page.lastClickSequence ?? 0) + 1;
    pendingClicks = [...pendingClicks, [page.lastClickSequence, JSON.parse(button.dataset.command)]];
    instance.api.setTriggerValue("clicks", pendingClicks);
    renderBusyButtons();
  };

  return ({ html, ackedSequence }) => {
    pendingClicks = pendingClicks.filter(([sequence]) => sequence > ackedSequence);
    patchChildren(root, createElement("template", "", "", { innerHTML: html }).content);
    renderBusyButtons();
    for (const canvas of root.querySelectorAll("canvas")) paintImage(canvas, decodePixels(canvas.dataset.pixels), "signed" in canvas.dataset);
  };
});
