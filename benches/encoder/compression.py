#!/usr/bin/env python3
"""Compares how well warpline's H.264 encoder and x264 compress the same pictures, with rate control on both.

Needs NumPy, and ffmpeg with libx264. The exit status is 1 if a clip misses the target for its BD-rate.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import clips
from bd_rate import bd_rate, self_check
from clips import Clip
from programs import FPS, run, run_x264
from score import Score, score

BITS_PER_PIXEL = (0.07, 0.114, 0.185, 0.3)
ENCODERS = ("warpline", "x264")
# warpline may need this many percent more bits than x264 at equal luma PSNR.
MAX_BD_RATE = 15
QUALITIES = {"luma_psnr": "luma PSNR", "ssim_decibels": "SSIM", "chroma_psnr": "chroma PSNR"}

# These are one clip's scores: for each encoder, one at each bitrate.
Scores = dict[str, list[Score]]


def recipes(options: argparse.Namespace) -> dict[str, Callable[[Path], Clip]]:
    """Returns the function that makes each clip. The slowest clips come first, so that the cores finish together."""
    found: dict[str, Callable[[Path], Clip]] = {}
    if options.photo:
        found["photo-pan"] = partial(clips.pan_over_photo, options.photo)
    if options.footage:
        fixed = partial(clips.fixed_camera, options.footage, frames=options.frames)
        found["full-noisy"] = partial(fixed, divisor=1, noisy=True)
        found["full"] = partial(fixed, divisor=1, noisy=False)
        found["footage-pan"] = partial(clips.pan_over_footage, options.footage, frames=options.frames)
        found["half-noisy"] = partial(fixed, divisor=2, noisy=True)
        found["half"] = partial(fixed, divisor=2, noisy=False)
    if missing := [name for name in options.clips if name not in found]:
        raise SystemExit(f"{missing[0]} is not among the clips that these files give: {', '.join(found)}")
    return {name: make for name, make in found.items() if not options.clips or name in options.clips}


def measure(options: argparse.Namespace, folder: Path) -> dict[str, Scores]:
    """Encodes and scores every clip with both encoders at every bitrate, on all cores."""
    warpline = [options.warpline.resolve(), "run", f"--backend={options.backend}"]
    makers = recipes(options)

    def prepare(name: str) -> Clip:
        clip = makers[name](folder / f"{name}-source.y4m")
        run(*warpline, *clip.raw_flags(options.frames), "-o", folder / f"{name}.y4m")
        return clip

    def encode(name: str, clip: Clip, encoder: str, bits_per_pixel: float) -> Score:
        # x264 takes its bitrate in whole kilobits.
        bitrate = 1000 * round(bits_per_pixel * clip.size[0] * clip.size[1] * FPS / 1000)
        reference, stream = folder / f"{name}.y4m", (options.keep or folder) / f"{name}-{bits_per_pixel}-{encoder}.mp4"
        stream.unlink(missing_ok=True)
        if encoder == "x264":
            run_x264(reference, bitrate, stream)
        else:
            settings = [f"--encoder={options.encoder}", f"--bitrate={bitrate}"]
            run(*warpline, *clip.h264_flags(options.frames), *settings, "-o", stream)
        return score(stream, reference, clip.size, options.frames, bitrate)

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        started = {
            name: {who: [pool.submit(encode, name, clip, who, rate) for rate in BITS_PER_PIXEL] for who in ENCODERS}
            for name, clip in zip(makers, pool.map(prepare, makers), strict=True)
        }
        return {name: {who: [job.result() for job in jobs[who]] for who in ENCODERS} for name, jobs in started.items()}
    finally:
        pool.shutdown(cancel_futures=True)


def bd_rates(scores: Scores) -> dict[str, float | None]:
    """Returns warpline's BD-rate against x264 for each measure of quality."""

    def points(encoder: str, quality: str) -> list[tuple[float, float]]:
        return [(point.bitrate, getattr(point, quality)) for point in scores[encoder]]

    return {quality: bd_rate(points("x264", quality), points("warpline", quality)) for quality in QUALITIES}


def figures(point: Score) -> list[str]:
    return [
        f"{point.bitrate / 1e3:.0f}",
        f"{point.luma_psnr:.2f}",
        f"{point.chroma_psnr:.2f}",
        f"{point.luma_ssim:.4f}",
        f"{point.buffer_seconds:.2f}",
    ]


def print_points(results: dict[str, Scores]) -> None:
    print("Each cell has warpline's figure, and then x264's.\n")
    print("| Clip | Asked, kbit/s | Spent, kbit/s | Luma PSNR | Chroma PSNR | SSIM | Fullest buffer, s |")
    print("|---" * 7 + "|")
    for name, scores in results.items():
        for pair in zip(*(scores[encoder] for encoder in ENCODERS), strict=True):
            cells = [", ".join(both) for both in zip(*map(figures, pair), strict=True)]
            print(f"| {name} | {pair[0].asked_bitrate // 1000} | {' | '.join(cells)} |")


def print_summary(results: dict[str, Scores]) -> None:
    headings = [f"BD-rate, {quality}" for quality in QUALITIES.values()]
    headings += [f"{what}, {encoder}" for what in ("Bitrate error", "Fullest buffer") for encoder in ENCODERS]
    print(f"\n| Clip | {' | '.join(headings)} |\n{'|---' * (1 + len(headings))}|")
    for name, scores in results.items():
        cells = ["no overlap" if percent is None else f"{percent:+.1f}%" for percent in bd_rates(scores).values()]
        for encoder in ENCODERS:
            errors = [point.bitrate / point.asked_bitrate - 1 for point in scores[encoder]]
            cells.append(f"{min(errors):+.1%} to {max(errors):+.1%}")
        cells += [f"{max(point.buffer_seconds for point in scores[encoder]):.2f} s" for encoder in ENCODERS]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("--footage", type=Path, help="vtest.avi, from Debian's opencv-doc")
    parser.add_argument("--photo", type=Path, help="a fisheye photograph")
    parser.add_argument("--clips", nargs="+", default=[], help="measure only the clips with these names")
    parser.add_argument("--frames", type=int, default=10 * FPS, help="for each clip")
    parser.add_argument("--encoder", default="cuda", help="warpline's encoder")
    parser.add_argument("--backend", default="cuda", help="warpline's backend")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the streams, to look at them")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for h264-compression.json")
    options = parser.parse_args()
    if not (options.footage or options.photo):
        parser.error("give --footage, --photo or both")
    self_check()
    for folder in filter(None, [options.out, options.keep]):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        results = measure(options, Path(scratch))

    report = {name: {"bd_rate": bd_rates(scores), **scores} for name, scores in results.items()}
    (options.out / "h264-compression.json").write_text(json.dumps(report, indent=1, default=asdict))
    print_points(results)
    print_summary(results)
    luma = {name: bd_rates(scores)["luma_psnr"] for name, scores in results.items()}
    if missed := [name for name, percent in luma.items() if percent is None or percent > MAX_BD_RATE]:
        raise SystemExit(f"not shown to be within {MAX_BD_RATE}% of x264 at equal luma PSNR: {', '.join(missed)}")


if __name__ == "__main__":
    main()
