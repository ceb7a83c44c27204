"""The links, anchors and source paths in the documentation refer to things that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")
ROOT_PATH = re.compile(r"(?<![\w/.-])(?:mnist_core|mnist_app|tests|benchmarks|\.ci|\.streamlit)/[\w./-]*")
BASE_DIRECTORY = re.compile(r"`(mnist_\w+/(?:\w+/)*)`")
SHORT_PATH = re.compile(r"`((?:\w+/)*(?:\w+\.(?:py|js|css|html)|\w+/))`")
USER_FILES = {"mine.py", "broken.py"}

for_every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@for_every_page
def test_relative_links_and_anchors_resolve(page):
    broken_links = []
    for path, anchor in RELATIVE_LINK.findall(read_prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(f"{path}#{anchor}")
    assert broken_links == []


@for_every_page
def test_paths_from_the_repository_root_exist(page):
    paths = [path.rstrip(".") for path in ROOT_PATH.findall(page.read_text())]
    assert [path for path in paths if not (ROOT / path).exists()] == []


@for_every_page
def test_short_paths_exist_in_a_directory_that_the_page_cites(page):
    prose = read_prose(page)
    directories = [ROOT, *(ROOT / path for path in BASE_DIRECTORY.findall(prose))]
    paths = set(SHORT_PATH.findall(re.sub(r"\[`[^`]*`\]", "", prose))) - USER_FILES  # Link text is exempt.
    assert [path for path in paths if not any((base / path).exists() for base in directories)] == []
