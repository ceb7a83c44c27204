"""Streamlit reads labels and `help` as Markdown, in which a name could load an image from any URL."""

import re

WORD_JOINER = "\u2060"  # invisible, and allows no line break

SYNTAX_CHARACTER = re.compile(r"[\\`*_\[\]<>~$&#|]")
# Streamlit replaces some patterns after backslash escapes are resolved, so they have to be split instead.
SPLIT_POSITION = re.compile(
    r"""
    (?<=[:@])(?=\S)           # :smile:, :material/home:, URLs and email addresses
    | (?<=www)(?=\.)          # URLs without a scheme
    | (?<=[-<>~])(?=[-=>])    # arrows, dashes and comparisons
    | ^(?=[-+]|\d+[.)])       # lists
    """,
    re.VERBOSE | re.IGNORECASE,
)


def escape_markdown(text: str) -> str:
    """Return Markdown that Streamlit displays as `text`, on one line."""
    return SYNTAX_CHARACTER.sub(r"\\\g<0>", SPLIT_POSITION.sub(WORD_JOINER, " ".join(text.split())))
