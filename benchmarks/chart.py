"""Ratios as an SVG bar chart."""

import math
from html import escape

_LEFT, _ROW, _DOUBLING = 290, 20, 62


def render(ratios: dict[str, float], targets: dict[str, float]) -> str:
    def x(ratio: float) -> int:
        return round(_LEFT + _DOUBLING * (math.log2(min(max(ratio, 0.25), 64)) + 2))

    height = _ROW * len(ratios) + 60
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for ratio in (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64):
        parts.append(f'<path d="M{x(ratio)} 22V{height - 34}" stroke="{"#555" if ratio == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(ratio)}" y="16" text-anchor="middle">{ratio:g}x</text>')
    for row, (name, ratio) in enumerate(ratios.items()):
        y, (start, end) = 26 + _ROW * row, sorted((x(1), x(ratio)))
        colour = "#2a7f62" if ratio >= targets[name] else "#c8553d"
        parts.append(f'<text x="{_LEFT - 10}" y="{y + 11}" text-anchor="end">{escape(name.rpartition(",")[0])}</text>')
        parts.append(f'<rect x="{start}" y="{y}" width="{end - start}" height="14" fill="{colour}"/>')
        parts.append(f'<path d="M{x(targets[name])} {y - 2}v18" stroke="black" stroke-width="2"/>')
        parts.append(f'<text x="{max(end, x(targets[name])) + 6}" y="{y + 11}">{ratio:.1f}x</text>')
    parts.append(f'<text x="{_LEFT}" y="{height - 12}">Codex\'s cost over ours. A black mark is the target.</text>')
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="840" height="{height}" style="font: 12px sans-serif">'
    return "\n".join([svg, *parts, "</svg>", ""])
