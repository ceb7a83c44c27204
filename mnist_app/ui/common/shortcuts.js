// Page-wide behavior: the presenter's keys, double-click suppression, the URL, and the list of recent workspaces.

const REPEATABLE_SELECTOR = `.canvas-tools, .st-key-step_button, .st-key-next, .st-key-previous, [data-repeatable], ${NUMBER_INPUT_SELECTOR}`;
const KEY_CONSUMER_SELECTOR = "[aria-expanded=true], .wall dialog, .wall dialog *, textarea, input[type=text]:not([role=combobox])";

export default defineComponent((root, instance) => {
  const { signal } = instance;
  let isPresenting = false;

  function handleKey(event) {
    const commandName = isPresenting && instance.data.keys[event.key?.toLowerCase()];
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (!commandName || hasModifier || event.target.matches?.(KEY_CONSUMER_SELECTOR) || isMenuOpen()) return;
    event.preventDefault(); // Otherwise Space would also press the focused button.
    event.stopImmediatePropagation();
    if (event.type === "keydown" && !event.repeat) sendCommand(commandName);
  }

  // By the second click of a double click, the button under the pointer may have a different meaning.
  function handleClick(event) {
    const button = event.target.closest?.("button");
    if (button && event.detail > 1 && !button.closest(REPEATABLE_SELECTOR)) event.stopImmediatePropagation();
    else if (button?.closest(".st-key-present")) isPresenting = true; // enables the keys before the rerun ends
  }

  for (const type of ["keydown", "keyup"]) addEventListener(type, handleKey, { capture: true, signal });
  addEventListener("click", handleClick, { capture: true, signal });
  addEventListener("beforeunload", (event) => instance.data.isUnsaved && event.preventDefault(), { signal });

  return (data) => {
    isPresenting = data.isPresenting;
    if (data.workKey) {
      const keys = new Set([data.workKey, ...accessStorage("localStorage", "last")?.split(" ") ?? []]);
      accessStorage("localStorage", "last", [...keys].slice(0, data.maxRecentKeys).join(" "));
    }
    if (data.isOfferDismissed) accessStorage("sessionStorage", "dismissed", "1");
    // st.query_params would add a history entry for every slider change.
    const query = new URLSearchParams(data.query);
    for (const [name, value] of new URLSearchParams(location.search)) if (name.startsWith("embed")) query.append(name, value);
    history.replaceState(history.state, "", location.pathname + (String(query) && `?${query}`));
  };
});
