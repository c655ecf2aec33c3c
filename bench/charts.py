"""Draws SVG charts. They have no background, and colours that show on a light page and on a dark one."""

from collections.abc import Callable
from html import escape
from math import ceil, floor, log, log10

from results import Result, digits, shown
from rows import higher_is_better, label

Curves = dict[str, dict[int, float]]
WIDTH = 760
INK = "#7b838c"
BLUE, GREEN, ORANGE, PURPLE = "#2f81f7", "#2a9d78", "#d9730d", "#a371f7"


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, size: int = 12) -> str:
    style = f'text-anchor="{anchor}" fill="{colour}" font-size="{size}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def line(points: list[tuple[float, float]], colour: str = INK, style: str = 'stroke-opacity=".3"') -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>'


def picture(title: str, height: int, parts: list[str]) -> str:
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" role="img">'
    heading = f"<title>{escape(title)}</title>", text(8, 20, title, size=15)
    return "\n".join([opening, *heading, *parts, "</svg>\n"])


def logarithmic(least: float, most: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * log(value / least) / (log(most / least) or 1)


def against_size(title: str, figure: str, curves: Curves) -> str:
    if not curves:
        return picture(f"{title} was not measured", 30, [])
    left, right, top, bottom = 78, WIDTH - 24, 62, 330
    sizes = [size for points in curves.values() for size in points]
    values = [value for points in curves.values() for value in points.values()]
    low, high = floor(log10(min(values))), ceil(log10(max(values)))
    x, y = logarithmic(min(sizes), max(sizes), left, right), logarithmic(10**low, 10**high, bottom, top)
    parts = [text((left + right) / 2, bottom + 38, "Bytes in a message", "middle")]
    for value in (10**power for power in range(low, high + 1)):
        parts += [line([(left, y(value)), (right, y(value))])]
        parts += [text(left - 8, y(value) + 4, shown(value, figure), "end")]
    for size in sorted(set(sizes)):
        parts += [
            line([(x(size), top), (x(size), bottom)]),
            text(x(size), bottom + 18, label(size), "middle"),
        ]
    ours, theirs = iter((BLUE, GREEN)), iter((ORANGE, PURPLE))
    for index, (name, points) in enumerate(curves.items()):
        colour, dashes = (next(ours), "none") if name.startswith("Hawser") else (next(theirs), "6 4")
        style = f'stroke-width="2" stroke-dasharray="{dashes}"'
        places = [(x(size), y(value)) for size, value in sorted(points.items())]
        parts.append(line(places, colour, style))
        parts += [f'<circle cx="{px:.1f}" cy="{py:.1f}" r="3" fill="{colour}"/>' for px, py in places]
        key = left + 165 * index
        parts += [line([(key, 42), (key + 26, 42)], colour, style), text(key + 32, 46, name, colour=colour)]
    better = "higher" if higher_is_better(figure) else "lower"
    return picture(f"{title} ({better} is better)", bottom + 48, parts)


def lead(result: Result) -> float:
    """How many times better than its peer Hawser is."""
    assert result.ratio
    return result.ratio if higher_is_better(result.figure) else 1 / result.ratio


def ratios(results: list[Result], emulated: bool) -> str:
    least, most, top, step = 1 / 4, 32, 62, 16
    x = logarithmic(least, most, 370, WIDTH - 100)
    bottom = top + step * len(results)
    parts = []
    for tick in 0.25, 0.5, 1, 2, 4, 8, 16, 32:
        parts += [line([(x(tick), top), (x(tick), bottom)]), text(x(tick), top - 8, f"{tick:g}x", "middle")]
    for index, result in enumerate(sorted(results, key=lead, reverse=True)):
        y, times = top + step * (index + 0.5), lead(result)
        end, colour = x(min(max(times, least), most)), BLUE if times >= 1 else ORANGE
        note = f"{digits(times)}x" + (", missed" if result.target and not result.met else "")
        parts += [
            text(8, y + 4, result.title, size=11),
            text(
                205,
                y + 4,
                result.peer + ", emulated" * (emulated and result.name.startswith("rdma-")),
                size=11,
            ),
            line([(x(1), y), (end, y)], colour, 'stroke-width="10"'),
            text(max(end, x(1)) + 5, y + 4, note, colour=colour, size=11),
        ]
    return picture(
        "Times better than the peer: every row with a target, and every row lost", bottom + 8, parts
    )
