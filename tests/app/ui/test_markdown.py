"""No text that a user controls reaches Streamlit's Markdown renderer, or a style attribute, unescaped."""

import ast
import inspect
from dataclasses import replace

import pytest
import streamlit as st

from mnist_app.ui.common.charts import build_charts
from mnist_app.ui.common.component import UI_DIRECTORY
from mnist_app.ui.common.markdown import escape_markdown
from mnist_app.ui.runs.run_table import build_run_table

MARKDOWN_PARAMETERS = {"label", "body", "text", "title", "help", "caption", "captions"}
NON_MARKDOWN_FUNCTIONS = {"code", "html"}


@pytest.mark.parametrize(
    ("text", "expected_markdown"),
    [
        ("Photo: read it (50%).", "Photo: read it (50%)."),
        ("![](/probe.png)", r"!\[\](/probe.png)"),
        ("<img src=/probe.png>", r"\<img src=/probe.png\>"),
        (r"\*$x$&amp;", r"\\\*\$x\$\&amp;"),
        (":smile:", ":\u2060smile:"),
        ("1. a -> b\n\n    c", "\u20601. a -\u2060\\> b c"),
    ],
)
def test_only_markdown_syntax_is_escaped(text, expected_markdown):
    assert escape_markdown(text) == expected_markdown


def is_literal_or_escaped(node, module):
    match node:
        case ast.Constant() | ast.Call(func=ast.Name("escape_markdown")):
            return True
        case ast.JoinedStr(parts):
            values = (part.value if isinstance(part, ast.FormattedValue) else part for part in parts)
            return all(is_literal_or_escaped(value, module) for value in values)
        case ast.IfExp():
            return all(is_literal_or_escaped(branch, module) for branch in (node.body, node.orelse))
        case ast.Name(name):
            assignments = (other for other in ast.walk(module) if isinstance(other, ast.Assign))
            values = [other.value for other in assignments if ast.unparse(other.targets[0]) == name]
            return bool(values) and all(is_literal_or_escaped(value, module) for value in values)
    return False


def find_unescaped_arguments(source):
    """Yield the line number of each Markdown argument of an `st` function that may hold arbitrary text."""
    for call in ast.walk(module := ast.parse(source)):
        match call:
            case ast.Call(func=ast.Attribute(ast.Name("st"), name)) if name not in NON_MARKDOWN_FUNCTIONS:
                arguments = dict(
                    zip(inspect.signature(getattr(st, name)).parameters, call.args, strict=False)
                )
                arguments |= {keyword.arg: keyword.value for keyword in call.keywords}
                for parameter in MARKDOWN_PARAMETERS & arguments.keys():
                    if not is_literal_or_escaped(arguments[parameter], module):
                        yield arguments[parameter].lineno


def test_every_markdown_argument_is_a_literal_or_escaped():
    assert list(find_unescaped_arguments('st.button("Use", help=run.name)\nst.spinner(f"{name}")')) == [1, 2]
    paths = UI_DIRECTORY.rglob("*.py")
    assert [(path.name, line) for path in paths for line in find_unescaped_arguments(path.read_text())] == []


@pytest.mark.parametrize("color", ["url(/probe.png)", '#000000"/><image href="/probe.png'])
def test_a_saved_color_that_is_not_a_hex_color_is_replaced(client, color):
    runs = [replace(client.run, color=color)]
    assert build_charts(runs)["series"][0]["color"] == "#8492a6"
    assert build_run_table(client.state, runs)["rows"][0]["color"] == "#8492a6"
