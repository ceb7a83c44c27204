"""Show a long list one page at a time."""

import math
from typing import NamedTuple


class Page(NamedTuple):
    items: list[int]
    number: int  # from 0
    page_count: int
    label: str


def get_page(items: list[int], number: int, page_size: int) -> Page:
    """Return page `number`, or the nearest page that exists."""
    page_count = max(1, math.ceil(len(items) / page_size))
    number = min(max(number, 0), page_count - 1)
    start, end = number * page_size, min((number + 1) * page_size, len(items))
    return Page(items[start:end], number, page_count, f"{start + 1:,}–{end:,} of {len(items):,}")
