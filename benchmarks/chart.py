"""The comparison with the peers, as one SVG bar chart."""

from html import escape

from benchmarks import OURS
from benchmarks.throughput import Results
from benchmarks.workloads import WORKLOADS

WIDTH = 640
MARGIN = 16
LINE = 20
BARS_START = 136
LONGEST_BAR = 430


def svg(results: Results) -> str:
    groups = {
        WORKLOADS[name].title: {server: figure.median.requests_a_second for server, figure in figures.items()}
        for name, figures in results.figures.items()
        if WORKLOADS[name].baseline is None
    }
    scale = LONGEST_BAR / max(max(rates.values()) for rates in groups.values())
    shapes = []
    y = 0
    for title, rates in groups.items():
        y += LINE + 8
        shapes.append(
            f'<text x="{MARGIN}" y="{y}"><tspan font-weight="600">{escape(title)}</tspan>,'
            " requests a second</text>"
        )
        for server in sorted(rates, key=rates.__getitem__, reverse=True):
            y += LINE
            length = round(rates[server] * scale)
            colour = "#1f6feb" if server == OURS else "#afb8c1"
            shapes += [
                f'<text x="{BARS_START - 8}" y="{y}" text-anchor="end">{escape(server)}</text>',
                f'<rect x="{BARS_START}" y="{y - 12}" width="{length}" height="15" fill="{colour}"/>',
                f'<text x="{BARS_START + length + 6}" y="{y}">{rates[server]:,.0f}</text>',
            ]
    height = y + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
            f' viewBox="0 0 {WIDTH} {height}" role="img"'
            ' font-family="sans-serif" font-size="13" fill="#1f2328">',
            "<title>Requests a second of BuilderHelp and its peers</title>",
            # Its own ground, so that it reads on a dark page too.
            '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
