#!/usr/bin/env python3
"""Runs a command in a pseudo-terminal, and prints an SVG of its screen in mid-run and at the end.

    pip install pyte
    scripts/picture.py loadrun jobs/product_info.toml > docs/run.svg

A run too short to show a progress bar gives only the last screen.
"""

import itertools
import os
import pty
import re
import shlex
import subprocess
import sys
import termios
from collections.abc import Iterator
from html import escape

import pyte
from pyte.screens import Char

COLUMNS, LINES = 92, 40
CELL_WIDTH, LINE_HEIGHT, MARGIN, GAP = 8.4, 20, 16, 10
COLOURS = {"cyan": "#56d4dd", "blue": "#4a6fa5", "red": "#ff7b72", "green": "#7ee787"}
# The bar to show is the one nearest to this much of the writing.
PERCENT = 60

Frame = list[list[Char]]


def frames(command: list[str]) -> Iterator[Frame]:
    screen = pyte.Screen(COLUMNS, LINES)
    stream = pyte.ByteStream(screen)
    stream.feed(f"\x1b[32m$\x1b[0m {shlex.join(command)}\r\n".encode())
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (LINES, COLUMNS))
    environment = {**os.environ, "TERM": "xterm-256color"}
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    while output := read(ours):
        stream.feed(output)
        used = max(y for y, line in enumerate(screen.display) if line.strip())
        yield [[screen.buffer[y][x] for x in range(COLUMNS)] for y in range(used + 1)]
    if process.wait() != 0:
        sys.exit("\n".join(screen.display).rstrip())


def read(terminal: int) -> bytes:
    try:
        return os.read(terminal, 1 << 16)
    except OSError:  # Linux's way to say that the other side has closed.
        return b""


def percent_written(frame: Frame) -> int | None:
    found = re.search(r"writing (\d+)%.* left", "".join(cell.data for cell in frame[-1]))
    return int(found[1]) if found else None


def text(line: list[Char], y: float) -> Iterator[str]:
    column = 0
    for (colour, bold), cells in itertools.groupby(line, lambda cell: (cell.fg, cell.bold)):
        run = "".join(cell.data for cell in cells)
        # Placed by column, so that the picture holds whichever font the viewer has.
        for words in re.finditer(r"\S+( \S+)*", run):
            x = MARGIN + (column + words.start()) * CELL_WIDTH
            yield (
                f'<text x="{x:.1f}" y="{y}" textLength="{len(words[0]) * CELL_WIDTH:.1f}" '
                f'fill="{COLOURS.get(colour, "#e6edf3")}" font-weight="{700 if bold else 400}">'
                f"{escape(words[0])}</text>"
            )
        column += len(run)


def svg(panels: list[Frame]) -> str:
    width, top = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, 0
    body = []
    for frame in panels:
        height = len(frame) * LINE_HEIGHT + 2 * MARGIN
        body.append(f'<rect y="{top}" width="{width}" height="{height}" rx="8" fill="#161b22"/>')
        for index, line in enumerate(frame):
            body.extend(text(line, top + MARGIN + index * LINE_HEIGHT + 15))
        top += height + GAP
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top - GAP}" '
        f'viewBox="0 0 {width} {top - GAP}" font-size="14" '
        'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">'
    )
    return "\n".join([head, "<title>A run of loadrun</title>", *body, "</svg>"])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    seen = list(frames(sys.argv[1:]))
    bars = {done: frame for frame in seen if (done := percent_written(frame)) is not None}
    nearest = sorted(bars, key=lambda done: abs(done - PERCENT))[:1]
    print(svg([bars[done] for done in nearest] + seen[-1:]))
