import pytest
from playwright.sync_api import expect

from tests.browser.driver import SEVEN

# Holds back every message to Streamlit after the first, and so the handshake, until `release()`.
HOLD_HANDSHAKE_SCRIPT = """
const send = WebSocket.prototype.send, heldMessages = [];
let messageCount = 0;
WebSocket.prototype.send = function (data) {
    if (this.url.endsWith("stream") && messageCount++) heldMessages.push(() => send.call(this, data));
    else send.call(this, data);
};
self.release = () => { WebSocket.prototype.send = send; heldMessages.forEach((resend) => resend()); };
"""
HAS_INK_SCRIPT = "(canvas) => canvas.getContext('2d').getImageData(240, 120, 1, 1).data[3] > 0"  # the 7's bar


@pytest.mark.parametrize("size", [(1280, 720), (390, 800)])
def test_a_stroke_drawn_before_the_handshake_stays_in_place_and_is_read(server, open_page, size):
    page = open_page(server.url, size=size, init_script=HOLD_HANDSHAKE_SCRIPT)
    page.goto(server.url)
    pad = page.locator(".st-key-pad[data-ready=true]")
    box = pad.bounding_box()
    for index, (x, y) in enumerate(SEVEN[0]):
        page.mouse.move(box["x"] + x * box["width"] / 280, box["y"] + y * box["height"] / 280)
        if index == 0:
            page.mouse.down()
    page.mouse.up()
    page.evaluate("release()")
    expect(page.get_by_test_id("answer")).to_have_attribute("data-text", "7")
    assert pad.bounding_box() == pytest.approx(box, abs=1)
    assert page.locator(".lower-canvas.dc-canvas").evaluate(HAS_INK_SCRIPT)
