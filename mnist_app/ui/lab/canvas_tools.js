// These buttons share the strokes' command queue, which keeps a Clear in order with the strokes around it.
export default defineComponent((root) => {
  root.classList.add("canvas-tools");
  return ({ buttons }) => root.replaceChildren(...buttons.map(([label, commandName, help]) => createTapButton(label, help, commandName)));
});
