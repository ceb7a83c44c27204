// Streamlit's Copy buttons call navigator.clipboard.writeText, which browsers provide only over HTTPS or on localhost.

async function writeText(text) {
  // Safari copies only while something is selected. An input would take the focus, which closes a menu.
  const node = document.body.appendChild(createElement("span", "", text, { style: "position: fixed; opacity: 0" }));
  function handleCopy(event) {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  }
  getSelection().selectAllChildren(node);
  addEventListener("copy", handleCopy, { capture: true });
  const isCopied = document.execCommand("copy");
  removeEventListener("copy", handleCopy, { capture: true });
  node.remove();
  if (!isCopied) throw new Error("The browser rejected the copy command.");
}

export default defineComponent(() => {
  if (!navigator.clipboard) Object.defineProperty(navigator, "clipboard", { value: { writeText } });
  return () => {};
});
