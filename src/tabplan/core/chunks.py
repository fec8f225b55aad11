"""Budgets for a kernel's calls, sized so that each returns soon enough for Ctrl-C and for progress."""

import time
from collections.abc import Iterator

CHUNK_SECONDS = 0.02


def budgets(first: int = 50_000, most: int = 4_000_000) -> Iterator[int]:
    """Endless budgets, each fitted to the time that the one before it took."""
    budget = first
    while True:
        began = time.perf_counter()
        yield budget
        growth = CHUNK_SECONDS / max(time.perf_counter() - began, CHUNK_SECONDS / 4)
        budget = min(max(int(budget * growth), first // 50, 1), most)
