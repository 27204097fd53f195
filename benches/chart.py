"""Draws seconds by workload and engine as an SVG bar chart."""

from html import escape

WIDTH, LEFT, RIGHT = 760, 200, 70
BAR, GAP = 17, 14
COLOURS = {"mrstream": "#0969da", "Floor": "#d0d7de"}
PEER_COLOUR = "#8c959f"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + BAR - 5:.0f}"{style}>{escape(words)}</text>'


def draw(groups: dict[str, dict[str, float]]) -> str:
    """Each workload's bars are scaled to its slowest engine, since only ratios are compared."""
    shapes = [text(12, GAP, "Seconds from text files to a synced, sorted file. Shorter is better.")]
    y = 2 * GAP + BAR
    for workload, bars in groups.items():
        shapes.append(text(12, y, workload, ' font-weight="600"'))
        for engine, seconds in bars.items():
            length = (WIDTH - LEFT - RIGHT) * seconds / max(bars.values())
            colour = COLOURS.get(engine, PEER_COLOUR)
            shapes += [
                text(LEFT - 8, y, engine, ' text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y + 1}" width="{length:.1f}" height="{BAR - 3}" fill="{colour}"/>',
                text(LEFT + length + 6, y, f"{seconds:.2f}"),
            ]
            y += BAR
        y += GAP
    size = f'width="{WIDTH}" height="{y}"'
    font = 'font-family="system-ui, sans-serif" font-size="12" fill="#1f2328"'
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
        f'<rect {size} rx="6" fill="#fff"/>',
    ]
    return "\n".join([*opening, *shapes, "</svg>\n"])
