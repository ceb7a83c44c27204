// Returns the smallest visible font size, the text that the viewport or a card clips, and the page's overflow.
async () => {
    const CARD_SELECTOR = ".card, .st-key-training_panel, .st-key-curves_panel";
    // The charts and the diagram's edges are redrawn one frame after a resize.
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);

    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), clippedText = [];
    let minFontSize = Infinity;
    for (let node; (node = walker.nextNode());) {
        const parent = node.parentElement, range = document.createRange();
        range.selectNode(node);
        const box = range.getBoundingClientRect();
        if (!node.data.trim() || !box.width || !parent.checkVisibility({ visibilityProperty: true })) continue;
        if (parent.closest("[role=tooltip], [role=log]") || parent.clientWidth === 1) continue;
        minFontSize = Math.min(minFontSize, parseFloat(getComputedStyle(parent).fontSize));
        const card = parent.closest(CARD_SELECTOR), bounds = (card ?? document.body).getBoundingClientRect();
        const isClippedBelow = card && parent.closest(".st-key-lab") && box.bottom > bounds.bottom;
        if (box.left < bounds.left || box.right > Math.min(bounds.right, innerWidth) || isClippedBelow) clippedText.push(node.data);
    }
    const main = document.querySelector("[data-testid=stMain]");
    return { minFontSize, clippedText, overflowX: main.scrollWidth - main.clientWidth, overflowY: main.scrollHeight - main.clientHeight };
}
