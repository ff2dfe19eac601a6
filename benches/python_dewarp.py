"""Times `warpline.dewarp` of a still view beside OpenCV's `remap`, whose map is made beforehand.

    python benches/python_dewarp.py [--threads 2] [--seconds 1] [--cuda]

OpenCV gets the better of float and fixed-point maps. The candidates take turns, and each one's best time counts.
"""

import argparse
import functools
import os
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import warpline as wl

Size = tuple[int, int]

HD, FULL_HD, UHD = (1280, 720), (1920, 1080), (3840, 2160)
# Each case is a type, the channels, the frame's size, the view's size and its field of view.
CASES = [
    ("uint8", channels, frame, view, 80) for channels in (3, 1) for frame in (FULL_HD, UHD) for view in (HD, FULL_HD)
]
# These views shrink the frame, so warpline anti-aliases them, which OpenCV does not.
CASES += [("uint8", 3, UHD, HD, 110), ("uint8", 3, (2880, 2880), HD, 90)]
CASES += [(dtype, 3, (3264, 3264), view, 90) for dtype in ("uint8", "float32") for view in ((640, 640), (640, 360))]
CASES += [("uint16", 1, FULL_HD, HD, 80), ("float32", 1, FULL_HD, HD, 80), ("float32", 3, FULL_HD, HD, 80)]


def best_times(calls: list[Callable[[], object]], seconds: float) -> list[float]:
    """Returns each call's shortest time in milliseconds."""
    best, end = [float("inf")] * len(calls), time.perf_counter() + seconds
    while time.perf_counter() < end:
        for index, call in enumerate(calls):
            for _ in range(3):
                start = time.perf_counter()
                call()
                best[index] = min(best[index], (time.perf_counter() - start) * 1e3)
    return best


def measure(dtype: str, channels: int, frame: Size, size: Size, fov: float, options: argparse.Namespace) -> None:
    keys: dict[str, Any] = dict(lens="equidistant,fov=190", mount="ceiling", yaw=30, fov=fov, size=size)
    noise = np.random.RandomState(1).randint(0, 256, (frame[1] // 8, frame[0] // 8, channels), np.uint8)
    image = cv2.resize(noise, frame).astype(dtype)
    # A view of each pixel's own coordinates is the map. What the lens does not see becomes -2, which is outside.
    places = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) + 2 for side in frame)))
    x, y = cv2.split(wl.dewarp(places, antialias=False, **keys) - 2)
    maps = [(x, y), cv2.convertMaps(x, y, cv2.CV_16SC2)]
    theirs = [functools.partial(cv2.remap, image, *pair, cv2.INTER_LINEAR) for pair in maps]
    ours, yaws = functools.partial(wl.dewarp, image, **keys), iter(np.arange(30, 90, 0.001))
    assert np.abs(ours(antialias=False).astype(float) - theirs[0]()).mean() < 3, "the two views differ"
    calls: list[Callable[[], object]] = [ours, lambda: ours(yaw=next(yaws)), lambda: ours(antialias=False), *theirs]
    if options.cuda:
        there = wl.to_device(image, "cuda")

        def twenty_on_the_gpu() -> None:
            for _ in range(20):
                wl.dewarp(there, **keys)
            wl.synchronize()

        calls += [twenty_on_the_gpu, lambda: ours(target="cuda")]
    still, moving, aliased, floats, fixed, *gpu = best_times(calls, options.seconds)
    peer = min(floats, fixed)
    name = f"{dtype} x {channels}, {frame[0]}x{frame[1]} to {size[0]}x{size[1]}, {fov}°"
    extra = f" {gpu[0] * 50:.0f} µs | {gpu[1]:.2f} ms |" if gpu else ""
    times = f"{still:.2f} ms | {peer:.2f} ms | {peer / still:.1f}x | {moving:.2f} ms | {aliased:.2f} ms"
    print(f"| {name} | {times} |{extra}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=1, help="how long each case is timed")
    parser.add_argument("--cuda", action="store_true", help="also time the GPU, from a device array and from NumPy")
    options = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = str(options.threads)
    cv2.setNumThreads(options.threads)
    columns = [
        "Work",
        "warpline",
        f"OpenCV {cv2.__version__}",
        "Ratio",
        "warpline, moving view",
        "warpline, `antialias=False`",
    ]
    columns += ["GPU, device array", "GPU, NumPy array"] if options.cuda else []
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for case in CASES:
        measure(*case, options)


if __name__ == "__main__":
    main()
