#!/usr/bin/env python3
"""Times warpline's H.264 encoder and x264 on 1080p views, first alone and then inside the running service.

Needs NumPy, and ffmpeg with libx264. The exit status is 1 if the encoder misses a target that is set for an H100.
"""

import argparse
import json
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from clips import VIEW_SIZE, Clip, camera_views
from programs import FPS, run, run_x264

# This is warpline's default for the size, rounded to the whole kilobits that x264 takes.
BITRATE = 1000 * round(0.07 * VIEW_SIZE[0] * VIEW_SIZE[1] * FPS / 1000)
X264_FRAMES = 3 * FPS
MIN_PICTURES_PER_SECOND = 2000
MAX_MICROSECONDS = {"many_views_cpu": 500, "four_views_cpu": 500, "latency_worst": 8000}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_x264(warpline: Path, clip: Clip) -> dict[str, float]:
    """Times x264 on finished pictures: one stream alone, and then one on each core."""
    pictures, cores = clip.source.with_name("view.y4m"), len(os.sched_getaffinity(0))
    pictures.unlink(missing_ok=True)
    run(warpline, "run", *clip.raw_flags(X264_FRAMES), "-o", pictures)

    def encode(stream: int) -> None:
        run_x264(pictures, BITRATE, pictures.with_name(f"{stream}.mp4"))

    cpu_start = children_seconds()
    encode(0)
    cpu_seconds, start = children_seconds() - cpu_start, time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(encode, range(cores)))
    rate = cores * X264_FRAMES / (time.perf_counter() - start)
    return {"cores": cores, "pictures_per_second": rate, "cpu_ms": 1e3 * cpu_seconds / X264_FRAMES}


def time_service(warpline: Path, scene: Path, encoder: str) -> dict[str, float]:
    flags = [f"--warpline={warpline}", f"--clip={scene}", f"--encoder={encoder}", f"--bitrate={BITRATE}", "--seconds=4"]
    figures: dict[str, float] = json.loads(run(sys.executable, Path(__file__).parents[1] / "h264.py", *flags, "--json"))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photo", type=Path, help="a fisheye photograph")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for h264-speed.json")
    options = parser.parse_args()
    warpline = options.warpline.resolve()

    alone = json.loads(run(warpline, "bench", "--h264", "--json", "-i", options.photo))
    print(f"GPU: {alone['gpu']}\n\n| Work | Result |\n|---|---|")
    for row in alone["rows"]:
        print(f"| warpline, {row['work']} | {row['value']:g} {row['unit']} |", flush=True)
    x264, service = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        scene = Path(folder, "scene.y4m")
        for name, clip in camera_views(options.photo, scene).items():
            x264[name] = timed = time_x264(warpline, clip)
            print(f"| x264, {name} views on {timed['cores']} cores | {timed['pictures_per_second']:.0f} pictures/s |")
            print(f"| x264, 1 {name} view, CPU time a picture | {timed['cpu_ms']:.1f} ms |", flush=True)
        for encoder in "cuda", "x264":
            service[encoder] = timed = time_service(warpline, scene, encoder)
            work = f"The service with {encoder}, 4 views at {timed['fps']:g} fps"
            print(f"| {work}, CPU time a picture | {timed['cpu_ms']:.2f} ms, or {timed['cores']:.2f} cores at 30 fps |")
            print(f"| {work}, mean latency from capture | {timed['h264_latency_ms']:.2f} ms |", flush=True)
    options.out.mkdir(parents=True, exist_ok=True)
    report = {"warpline": alone, "x264": x264, "service": service}
    (options.out / "h264-speed.json").write_text(json.dumps(report, indent=1))

    missed = []
    for row in alone["rows"]:
        figure = row["id"].partition("_")[2]
        too_few = figure == "pictures_per_second" and row["value"] < MIN_PICTURES_PER_SECOND
        if too_few or (figure in MAX_MICROSECONDS and row["value"] > MAX_MICROSECONDS[figure]):
            missed.append(row["work"])
    if missed:
        raise SystemExit(f"these missed their targets: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
