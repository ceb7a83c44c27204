"""The address at which other devices can open this page."""

from urllib.parse import urlsplit

import streamlit as st
lazy import segno

from mnist_app.server.request_checks import ROOM_ONLY_HEADER, WILDCARD_ADDRESSES, is_loopback
from mnist_app.server.streamlit_compat import get_lan_address

CLOUD_FRAME_SUFFIX = "~/+/"  # Community Cloud shows an app in a frame whose address has this suffix.


def is_reachable_by_others(url: str) -> bool:
    host = urlsplit(url).hostname or "localhost"
    return not is_loopback(host) and host not in WILDCARD_ADDRESSES


def _is_room_only() -> bool:
    return ROOM_ONLY_HEADER in st.context.headers


def get_public_url(is_room_link: bool = False) -> str:
    """Return the page's URL, ending in a slash. If others may open it, use the LAN address for localhost."""
    url = urlsplit(st.session_state.client.get("address", "").removesuffix(CLOUD_FRAME_SUFFIX))
    is_shared = st.get_option("server.address") in WILDCARD_ADDRESSES and (
        is_room_link or not _is_room_only()
    )
    if is_shared and not is_reachable_by_others(url.geturl()):
        netloc = f"{get_lan_address()}:{st.get_option('server.port')}"
        url = url._replace(netloc=netloc) if is_reachable_by_others(f"//{netloc}") else url
    return url.geturl()


def render_qr_code(url: str, unreachable_message: str, is_room_link: bool = False) -> None:
    """Render a QR code of `url`, or explain how to share the page if other devices cannot reach it."""
    if is_reachable_by_others(url):
        data_uri = segno.make(url, micro=False).png_data_uri(scale=10, border=3)
        st.html(f'<img class="qr" src="{data_uri}" alt="QR code of the link">')
        return
    is_listening = st.get_option("server.address") in WILDCARD_ADDRESSES
    if _is_room_only() and not is_room_link:
        advice = "Other devices can only join a room."
    elif is_listening and _is_room_only():
        advice = "No network was found: connect to the one that the phones use, and reload this page."
    elif is_listening:
        advice = "No network was found: open this page at the address that phones will use."
    elif is_room_link:
        advice = "To let phones join, start with <code>digit-lab serve --room-only</code>"
    else:
        advice = "To share the whole app, start with <code>digit-lab serve --host 0.0.0.0</code>"
    st.html(f'<p class="note">{unreachable_message} {advice}</p>')
