"""Draws a few launches from each of some KEEL_TRACE files as an SVG, all on one time scale.

usage: timeline.py TITLE TRACE [TITLE TRACE]... > picture.svg
"""

import json
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path

LEFT, WIDTH, ROW, BAR = 70, 680, 24, 20
LAUNCHES = 4
TASK_COLOURS = ["#56b4e9", "#e69f00", "#5fd0a8", "#e3a6c8"]
IDLE_COLOURS = {"wait": "#d0d0d0", "sleep": "#555555"}


@dataclass
class Event:
    thread: int
    category: str
    name: str
    start: float
    end: float


@dataclass
class Excerpt:
    threads: dict[int, str]
    events: list[Event]
    start: float
    end: float


def read(path: str) -> Excerpt:
    """Takes the shortest run of launches, so that another process's stall is not what is drawn."""
    entries = json.loads(Path(path).read_text("utf-8"))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in entries if e["name"] == "thread_name"}
    events = [
        Event(e["tid"], e["cat"], e["name"], e["ts"], e["ts"] + e["dur"])
        for e in entries
        if e["ph"] == "X"
    ]
    launches = sorted((e for e in events if e.category == "launch"), key=lambda e: e.start)
    if len(launches) < LAUNCHES:
        sys.exit(f"{path} has fewer than {LAUNCHES} launches")
    runs = zip(launches[::LAUNCHES], launches[LAUNCHES - 1 :: LAUNCHES], strict=False)
    _, start, end = min((last.end - first.start, first.start, last.end) for first, last in runs)
    threads = {**dict(sorted(names.items())), launches[0].thread: "caller"}
    return Excerpt(threads, [e for e in events if e.end > start and e.start < end], start, end)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}"{style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{BAR}" fill="{colour}"/>'


def draw(excerpts: list[tuple[str, Excerpt]]) -> list[str]:
    scale = WIDTH / max(excerpt.end - excerpt.start for _, excerpt in excerpts)
    labels = {e.name: 0 for _, excerpt in excerpts for e in excerpt.events if e.category == "task"}
    colours = {name: TASK_COLOURS[i % len(TASK_COLOURS)] for i, name in enumerate(labels)}
    parts, y = [], 0
    for title, excerpt in excerpts:
        parts.append(text(LEFT, y + 22, title, ' font-weight="bold"'))
        y += 30
        for thread, name in excerpt.threads.items():
            parts.append(text(LEFT - 8, y + 14, name, ' text-anchor="end"'))
            # Longest first, so that a sleep is drawn over the wait that it is part of.
            for event in sorted(excerpt.events, key=lambda e: e.start - e.end):
                is_task = event.category == "task"
                colour = colours[event.name] if is_task else IDLE_COLOURS.get(event.category)
                start, end = max(event.start, excerpt.start), min(event.end, excerpt.end)
                if event.thread == thread and colour:
                    x = LEFT + (start - excerpt.start) * scale
                    parts.append(bar(x, y, (end - start) * scale, colour))
            y += ROW
    y += 12
    for index, (name, colour) in enumerate((colours | IDLE_COLOURS).items()):
        x = LEFT + index * 100
        parts += [bar(x, y, BAR, colour), text(x + BAR + 6, y + 14, name)]
    return [
        '<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="13" '
        f'viewBox="0 0 {LEFT + WIDTH + 14} {y + BAR + 12}">',
        # A background of its own keeps it legible on a dark page.
        '<rect width="100%" height="100%" rx="6" fill="white"/>',
        *parts,
        text(LEFT + WIDTH, y + 14, "Time runs to the right.", ' text-anchor="end"'),
        "</svg>",
    ]


if __name__ == "__main__":
    titles, paths = sys.argv[1::2], sys.argv[2::2]
    if not paths or len(titles) != len(paths):
        sys.exit(__doc__)
    print(*draw(list(zip(titles, map(read, paths), strict=True))), sep="\n")
