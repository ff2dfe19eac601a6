#!/usr/bin/env python3
"""Runs every benchmark that this machine can, prints the tables, and saves them as JSON beside a chart."""

import argparse
import json
import shutil
import subprocess
import sys
from html import escape
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TITLE = "4K to 1080p JPEG, and the ceiling job: times as fast as the peer"
CHARTED = {
    "one_view": "1 view, against NPP + nvJPEG",
    "four_views": "4 views, against NPP + nvJPEG",
    "views_per_second": "Views a second, against NPP + nvJPEG",
    "four_views_device": "Upload and 4 views, against NPP + nvJPEG",
    "mjpeg_frames_per_second": "MJPEG frames a second, against NPP + nvJPEG",
    "ceiling": "The ceiling job, against NPP + nvJPEG",
    "cpu_process": "CPU, whole process, against ffmpeg",
    "cpu_frame": "CPU, one frame, against OpenCV",
    "cpu_ceiling_process": "CPU time of the ceiling job, against ffmpeg",
}


def table(results: dict[str, Any]) -> str:
    lines = [results["hardware"], "", "| Work | warpline | Peer | Ratio |", "|---|---|---|---|"]
    for row in results["rows"]:
        beside = f"{row['peer']:g} | {row['ratio']:.1f}x" if "peer" in row else "|"
        lines.append(f"| {row['work']} | {row['value']:g} {row['unit']} | {beside} |")
    return "\n".join([*lines, "", *results["notes"], ""])


def chart(rows: list[dict[str, Any]]) -> str:
    """Returns an SVG bar chart of warpline's speed relative to each peer."""
    bars = [(label, row["ratio"]) for key, label in CHARTED.items() for row in rows if row.get("id") == key]
    left, top, bottom = 350, 44, 44 + 28 * len(bars)
    scale = 370 / max([1, *(ratio for _, ratio in bars)])
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {bottom + 30}"',
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-size="15" font-weight="bold">{TITLE}</text>',
    ]
    for index, (label, ratio) in enumerate(bars):
        y, colour = top + 28 * index, "#7a8794" if label.startswith("CPU") else "#1f6fb5"
        parts += [
            f'<text x="{left - 8}" y="{y + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{left}" y="{y}" width="{ratio * scale:.0f}" height="20" fill="{colour}"/>',
            f'<text x="{left + ratio * scale + 6:.0f}" y="{y + 15}">{ratio:.1f}x</text>',
        ]
    peer = f"{left + scale:.0f}"
    parts += [
        f'<path d="M{peer} {top - 6}V{bottom}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{peer}" y="{bottom + 16}" text-anchor="middle">the peer</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photo", type=Path, nargs="?", help="a fisheye photograph [default: the demo camera's]")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for results.json and speed.svg")
    parser.add_argument("--released", metavar="BINARY", help="an older warpline, to be measured in turn with this one")
    arguments = parser.parse_args()
    warpline, out = str(arguments.warpline.resolve()), arguments.out
    out.mkdir(parents=True, exist_ok=True)
    photo = str(arguments.photo or out / "demo.png")
    if not arguments.photo:
        demo = [warpline, "-i", "demo,size=2160x2160", "--view", "projection=source", "-o", photo]
        subprocess.run(demo, check=True, capture_output=True)
    gpu_probe = [warpline, "--backend", "cuda", "--frames", "1", "-o", "-"]
    has_gpu = subprocess.run(gpu_probe, check=False, capture_output=True).returncode == 0

    older = ["--released", arguments.released] if arguments.released else []

    # Each entry holds a benchmark's command, whether this machine can run it, and what it needs.
    parts = {
        "gpu": (["peers/compare.py", warpline, photo, *older], has_gpu and shutil.which("nvcc"), "a GPU and nvcc"),
        "counts": (["peers/counts.py", warpline, photo], has_gpu and shutil.which("ncu"), "a GPU and ncu"),
        "gpu_service": (["service.py", "--warpline", warpline, "--backend", "cuda"], has_gpu, "a GPU"),
        "cpu": (["peers/cpu.py", warpline, photo, *older], True, ""),
        "cpu_service": (["service.py", "--warpline", warpline, "--backend", "cpu"], True, ""),
    }
    results, failed = {}, []
    for name, ((script, *words), is_possible, needs) in parts.items():
        print(f"## {name}\n" if is_possible else f"## {name}: skipped, since it needs {needs}\n", flush=True)
        if not is_possible:
            continue
        ran = subprocess.run([sys.executable, HERE / script, *words, "--json"], check=False, stdout=subprocess.PIPE)
        if ran.returncode:
            failed.append(name)
        results[name] = json.loads(ran.stdout or "{}")
        # service.py has no peer to compare with, and prints its own results.
        if "rows" in results[name]:
            print(table(results[name]), flush=True)
    (out / "results.json").write_text(json.dumps(results, indent=1))
    (out / "speed.svg").write_text(chart([row for part in results.values() for row in part.get("rows", [])]))
    if failed:
        raise SystemExit(f"these failed, or missed a target: {', '.join(failed)}")


if __name__ == "__main__":
    main()
