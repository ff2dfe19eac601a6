#!/usr/bin/env python3
"""Draws warpline's speed relative to other programs as SVG, from the JSON files of all.py and video_route.py.

The files may come from several machines. Where two have the same measurement, the later one counts.
"""

import argparse
import json
import math
from html import escape
from pathlib import Path
from typing import Any

TITLE = "How many times as fast as the peer, on a logarithmic scale"
CHARTED = {
    "route_cpu_time": "H.264 to H.264, CPU time, against ffmpeg",
    "route_frames_per_second": "H.264 to H.264, frames a second, against ffmpeg",
    "one_view": "1 JPEG view, against NPP + nvJPEG",
    "four_views": "4 JPEG views, against NPP + nvJPEG",
    "views_per_second": "JPEG views a second, against NPP + nvJPEG",
    "four_views_device": "Upload and 4 views, against NPP + nvJPEG",
    "mjpeg_frames_per_second": "MJPEG frames a second, against NPP + nvJPEG",
    "ceiling": "The ceiling job, against NPP + nvJPEG",
    "cpu_process": "No GPU: whole process, against ffmpeg",
    "cpu_frame": "No GPU: one frame, against OpenCV",
    "cpu_ceiling_process": "No GPU: the ceiling job's CPU time, against ffmpeg",
}
LEFT, WIDTH, TOP, ROW_HEIGHT = 360, 360, 44, 28


def ratios_in(results: dict[str, Any]) -> dict[str, float]:
    """Returns the charted ratios of one benchmark's results, or of a dictionary of such results."""
    parts = [results] if "rows" in results else results.values()
    return {row["id"]: row["ratio"] for part in parts for row in part.get("rows", []) if row.get("id") in CHARTED}


def chart(ratios: dict[str, float]) -> str:
    """Returns a bar chart. Each bar starts at the peer's speed, and points left if warpline is slower."""
    bars = [(key, math.log10(ratios[key])) for key in CHARTED if key in ratios]
    lowest, highest = min([0, *(length for _, length in bars)]), max([1, *(length for _, length in bars)])
    scale, bottom = WIDTH / (highest - lowest), TOP + ROW_HEIGHT * len(bars)
    peer = LEFT - lowest * scale
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {bottom + 30}"',
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-size="15" font-weight="bold">{TITLE}</text>',
    ]
    for index, (key, length) in enumerate(bars):
        y, colour = TOP + ROW_HEIGHT * index, "#7a8794" if key.startswith("cpu") else "#1f6fb5"
        start, end = sorted([peer, peer + length * scale])
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 15}" text-anchor="end">{escape(CHARTED[key])}</text>',
            f'<rect x="{start:.0f}" y="{y}" width="{end - start:.0f}" height="20" fill="{colour}"/>',
            f'<text x="{end + 6:.0f}" y="{y + 15}">{ratios[key]:.{1 if ratios[key] < 20 else 0}f}x</text>',
        ]
    parts += [
        f'<path d="M{peer:.0f} {TOP - 6}V{bottom}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{peer:.0f}" y="{bottom + 16}" text-anchor="middle">the peer, 1x</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="results.json or video-route.json")
    ratios: dict[str, float] = {}
    for path in parser.parse_args().results:
        ratios.update(ratios_in(json.loads(path.read_text())))
    print(chart(ratios), end="")


if __name__ == "__main__":
    main()
