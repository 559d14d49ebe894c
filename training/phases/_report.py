"""A bundle's training report: one small HTML page with no scripts."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from ...analysis.phases import Library

_STYLE = (
    "body{font:15px system-ui;margin:2em auto;max-width:56em}"
    "td,th{text-align:left;padding:.1em 1.5em .1em 0}th{border-bottom:1px solid #999}"
)
_SCORES = {
    "exact_sets": "Exact phase sets",
    "f1": "F1 over phases",
    "in_top_ten": "True phases among its first ten",
}


def write_report(
    path: Path,
    library: Library,
    losses: Sequence[float],
    recall: np.ndarray,
    confusions: np.ndarray,
    alike: Sequence[tuple[int, int, float]],
) -> None:
    """`confusions[i, j]` counts the test mixtures in which j was named and i was missed."""
    names, manifest = library.names, library.manifest
    worst = np.column_stack(np.unravel_index(np.argsort(-confusions, None)[:15], confusions.shape))
    sections = {
        "Recipe": _table(["setting", "value"], manifest["recipe"].items()),
        "The network alone, on held-out simulated mixtures": _table(
            ["score", "value"], [(_SCORES[k], f"{v:.1%}") for k, v in manifest["scores"].items()]
        ),
        "Loss, on mixtures not seen before": _curve(losses, manifest["recipe"]["mixtures"]),
        "Phases that diffraction can hardly tell apart (give the sample's elements)": _table(
            ["phase", "phase", "correlation, within 2% strain"],
            [(names[i], names[j], f"{value:.3f}") for i, j, value in alike],
        ),
        "Confusions": _table(
            ["missed", "named instead", "times"],
            [(names[i], names[j], int(confusions[i, j])) for i, j in worst if confusions[i, j] > 1],
        ),
        "Phases": _table(
            ["name", "formula", "found", "merged duplicates"],
            [
                (first.name, first.formula, f"{found:.0%}", ", ".join(s.name for s in others))
                for (first, *others), found in zip(library.classes, recall, strict=True)
            ],
        ),
        "CIFs that were not used": _table(["reason"], [(text,) for text in library.skipped]),
    }
    body = "\n".join(f"<h2>{title}</h2>\n{content}" for title, content in sections.items())
    head = f'<!doctype html><meta charset="utf-8"><title>Training</title><style>{_STYLE}</style>'
    path.write_text(f"{head}\n<h1>Phase bundle: training report</h1>\n{body}\n", encoding="utf-8")


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = "".join("\n<tr>" + "".join(f"<td>{escape(str(c))}" for c in row) for row in rows)
    head = "".join(f"<th>{name}" for name in columns)
    return f"<table><tr>{head}{body}</table>" if body else "<p>None.</p>"


def _curve(losses: Sequence[float], mixtures: int) -> str:
    logs = np.log10(np.maximum(losses, 1e-9))
    ys = 10 + 200 * (logs.max() - logs) / (np.ptp(logs) or 1)
    xs = np.linspace(60, 660, len(ys))
    points = " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(xs, ys, strict=True))
    return (
        '<svg width="700" height="240" font-size="13"><path d="M60 5V215H660" fill="none" '
        f'stroke="#999"/><polyline points="{points}" fill="none" stroke="#1763a6"/>'
        f'<text y="15">{max(losses):.3g}</text><text y="214">{min(losses):.3g}</text>'
        f'<text y="115">log scale</text><text x="60" y="233">0</text>'
        f'<text x="660" y="233" text-anchor="end">{mixtures:,} mixtures</text></svg>'
    )
