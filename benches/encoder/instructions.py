#!/usr/bin/env python3
"""Counts the warp instructions of a 1080p H.264 picture on this GPU, by kernel, and projects them onto Jetsons.

Needs NumPy, ffmpeg and Nsight Compute's ncu. The exit status is 1 if the encoder misses its target.
"""

import argparse
import csv
import json
import tempfile
from collections import Counter
from pathlib import Path

from clips import Clip, camera_views
from programs import FPS, run

MAX_INSTRUCTIONS = 40e6
# These are the most warp instructions that each GPU can issue in a second.
ISSUE_RATES = {"Xavier at MAXN": 44e9, "Xavier at 15 W": 21e9, "Orin Nano": 20e9}
# The slow end of a projection assumes that only this fraction of the issue slots is filled.
ISSUE_UTILISATION = 0.4
SAMPLER = "sampling the view"


def count(warpline: Path, clip: Clip, frames: int) -> Counter[str]:
    """Encodes the clip's first frames under ncu, and returns the instructions of each kernel."""
    log, stream = (clip.source.with_suffix(suffix) for suffix in (".csv", ".mp4"))
    stream.unlink(missing_ok=True)
    # One metric takes one pass, so ncu need not replay the kernels.
    ncu = "ncu --csv --print-units base --clock-control none --cache-control none --metrics smsp__inst_executed.sum"
    settings = ["--backend=cuda", "--memory=device", "--encoder=cuda", *clip.h264_flags(frames), f"--output={stream}"]
    run(*ncu.split(), "--log-file", log, warpline, "run", *settings)
    counts: Counter[str] = Counter()
    for row in csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"')):
        kernel = row["Kernel Name"] if row["Kernel Name"].startswith("h264_") else SAMPLER
        counts[kernel] += round(float(row["Metric Value"].replace(",", "")))
    if not counts.keys() - {SAMPLER}:
        raise SystemExit(f"ncu counted none of the encoder's kernels: {log.read_text()[-2000:]}")
    return counts


def per_picture(warpline: Path, clip: Clip) -> dict[str, float]:
    """Returns each kernel's mean over the second keyframe interval.

    Subtracting a run of one interval cancels the trials at the start, and the rate control's first guesses.
    """
    counts = count(warpline, clip, 2 * FPS) - count(warpline, clip, FPS)
    return {kernel: total / FPS for kernel, total in counts.items()}


def encoder_total(counts: dict[str, float]) -> float:
    return sum(instructions for kernel, instructions in counts.items() if kernel != SAMPLER)


def print_table(views: dict[str, dict[str, float]]) -> None:
    rows = {
        kernel: [f"{counts.get(kernel, 0) / 1e6:.2f} M" for counts in views.values()]
        for kernel in sorted({kernel for counts in views.values() for kernel in counts} - {SAMPLER})
    }
    rows["The encoder"] = [f"{encoder_total(counts) / 1e6:.2f} M" for counts in views.values()]
    # A formula moves the panning view here, but a steered view needs none, so the fixed view's sampler stands for both.
    sampler = views["fixed"][SAMPLER]
    rows["The sampler"] = [f"{sampler / 1e6:.2f} M"] * len(views)
    for chip, rate in ISSUE_RATES.items():
        times = [1e3 * (encoder_total(counts) + sampler) / rate for counts in views.values()]
        rows[f"Both, projected: {chip}"] = [f"{time:.2f} to {time / ISSUE_UTILISATION:.2f} ms" for time in times]
    print(f"| Warp instructions a 1080p picture | {' | '.join(views)} |\n{'|---' * (1 + len(views))}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photo", type=Path, help="a fisheye photograph")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for h264-instructions.json")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clips = camera_views(options.photo, Path(folder, "scene.y4m"))
        views = {name: per_picture(options.warpline.resolve(), clip) for name, clip in clips.items()}
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "h264-instructions.json").write_text(json.dumps(views, indent=1))
    print_table(views)
    if missed := [name for name, counts in views.items() if encoder_total(counts) > MAX_INSTRUCTIONS]:
        raise SystemExit(f"more than {MAX_INSTRUCTIONS / 1e6:g} M warp instructions a picture: {', '.join(missed)}")


if __name__ == "__main__":
    main()
