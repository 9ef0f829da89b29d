"""The summaries of a benchmark's ratios, as a chart and as a table."""

import statistics
from xml.sax.saxutils import escape


def table(ratios: dict[str, list[float]], peers: dict[str, set[str]]) -> str:
    lines = ["| Row | Shapes | Mean | Least | Fastest peers |", "|---|---|---|---|---|"]
    for row, values in ratios.items():
        figures = f"{len(values)} | {statistics.geometric_mean(values):.2f} | {min(values):.2f}"
        lines.append(f"| `{row}` | {figures} | {', '.join(sorted(peers[row]))} |")
    return "\n".join(lines)


def chart(ratios: dict[str, list[float]], title: str) -> str:
    """A bar for each row's geometric mean, and a dot for each of its shapes. The axis ends by 2."""
    left, width, top, step = 170, 470, 44, 20
    scale = width / min(2, max(1.2, *(1.03 * max(values) for values in ratios.values())))
    bottom = top + step * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>',
    ]
    for i, (row, values) in enumerate(ratios.items()):
        y, mean = top + step * i + step // 2, statistics.geometric_mean(values)
        parts += [
            f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{escape(row)}</text>',
            f'<rect x="{left}" y="{y - 7}" width="{min(mean * scale, width):.1f}" height="14" '
            'fill="#8ab4e0"/>',
            *(
                f'<circle cx="{left + min(x * scale, width):.1f}" cy="{y}" r="2.5" fill="#123"/>'
                for x in values
            ),
            f'<text x="{left + width + 16}" y="{y + 4}">{mean:.2f}</text>',
        ]
    x = left + scale
    parts += [
        f'<path d="M{x:.1f} {top}V{bottom}" stroke="#b33" stroke-dasharray="4 3"/>',
        f'<text x="{x:.1f}" y="{bottom + 18}" text-anchor="middle">fastest peer</text></svg>\n',
    ]
    return "\n".join(parts)
