"""What an experiment finds: claims that can fail, its data, and its picture."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import tabplan as tp

from ..api.shown import Shown
from ..report.views import View


class Claim(NamedTuple):
    name: str
    book: str  # what the book says, and in brackets what we accept
    measured: float
    holds: bool


def claim(name: str, book: str, measured: Any, low: float = -math.inf, high: float = math.inf) -> Claim:
    if math.isinf(high - low):
        accepted = f"at least {low:g}" if high == math.inf else f"at most {high:g}"
    else:
        accepted = f"{low:g} exactly" if low == high else f"{low:g} to {high:g}"
    return Claim(name, f"{book} ({accepted})", float(measured), bool(low <= measured <= high))


@dataclass
class Findings:
    claims: list[Claim]
    data: dict[str, Any]
    draw: Callable[[], Any]
    more_files: dict[str, Callable[[Path], object]] = field(default_factory=dict)


def curves(comparison: tp.Comparison, measure: str) -> dict[str, list[Any]]:
    """A comparison's curves, as tidy columns."""
    rows = [(agent, *point) for agent in comparison.agents for point in zip(*comparison.curve(agent, measure))]
    return dict(zip(["agent", comparison.design["unit"], measure, "low", "high"], map(list, zip(*rows))))


class Reproduction(Shown):
    def __init__(self, findings: dict[str, Findings]) -> None:
        self.findings = findings
        self.claims = [
            claim._replace(name=f"{name}: {claim.name}") for name, found in findings.items() for claim in found.claims
        ]

    def view(self) -> View:
        line = f"{sum(claim.holds for claim in self.claims)} of {len(self.claims)} claims hold."
        data = {"claims": dict(zip(Claim._fields, map(list, zip(*self.claims))))}
        data |= {name: found.data for name, found in self.findings.items()}
        pictures = {name: found.draw for name, found in self.findings.items()}
        tables: dict[str, Any] = {name: columns.copy for name, columns in data.items()}
        view = View("Sutton and Barto's experiments", [line], tables, pictures, ["claims"], has_page=True)
        view.more_files = {name: write for found in self.findings.values() for name, write in found.more_files.items()}
        view.kept_files = r"(figure|example|exercise)-.*"  # each is named for its experiment, so they can gather
        return view
