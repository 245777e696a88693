"""Puts a benchmark's results in docs/."""

from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from tests.support.ingot_cli import ROOT

PAGE = ROOT / "docs/performance.md"
MEASUREMENTS = ROOT / "docs/measurements.md"
CHART = ROOT / "docs/speedup.svg"


def table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (columns, ["---"] * len(columns), *rows))


def replace_section(name: str, text: str, page: Path = PAGE) -> None:
    """Replaces the text between the page's two `<!-- name -->` markers."""
    marker = f"<!-- {name} -->\n"
    before, _, after = page.read_text().split(marker)
    page.write_text(f"{before}{marker}\n{text}\n{marker}{after}")


def write_chart(speedups: dict[str, list[float]]) -> None:
    """Draws each model's speedup, with one bar for one thread and one for two."""
    left, unit, pitch = 120, 220, 34
    height = pitch * len(speedups) + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{height}" font-family="sans-serif" font-size="12">',  # noqa: E501
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="18">Speedup of native f32 code: one thread (light), two (dark)</text>',
    ]
    for row, (name, ratios) in enumerate(speedups.items()):
        top = 30 + row * pitch
        parts.append(f'<text x="{left - 8}" y="{top + 17}" text-anchor="end">{escape(name)}</text>')
        for y, ratio, colour in zip((top, top + 14), ratios, ("#8ab6d6", "#1f5f8b"), strict=True):
            parts.append(f'<rect x="{left}" y="{y}" width="{ratio * unit:.0f}" height="13" fill="{colour}"/>')
            parts.append(f'<text x="{left + ratio * unit + 4:.0f}" y="{y + 11}">{ratio:.2f}×</text>')
    parts.append(f'<path d="M{left + unit} 26V{height - 20}" stroke="black" stroke-dasharray="3"/>')
    parts.append(f'<text x="{left + unit}" y="{height - 6}" text-anchor="middle">1×</text></svg>')
    CHART.write_text("\n".join(parts) + "\n")
