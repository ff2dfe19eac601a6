#!/usr/bin/env python3
"""Runs warpline's CPU backend beside ffmpeg and OpenCV, on the same frames and cores: 4K to one 1080p JPEG view.

Each peer's set-ups are tried, and the fastest is matched to warpline's quality and timed in turn with it. The
ceiling job follows, against ffmpeg. A photograph takes about five minutes. `taskset` chooses the cores. NumPy and
OpenCV also make the frames and judge the quality, so without them nothing is measured.
"""

import argparse
import itertools
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TypeVar

import released
from cpu_timing import CORES, Command, Row, fastest, ffmpeg_name, mjpeg_options, picture_from, timed_row

try:
    import cpu_ceiling
    import cv2
    import numpy as np
    from numpy.typing import NDArray
    from reference import HEIGHT, LENS, WIDTH, Quality, output_of, quality, read_frames, view_map, write_frames
except ModuleNotFoundError as missing:
    skip = f"Skipped, since {missing.name} is not installed: pip install opencv-python-headless"
    print(json.dumps({"hardware": os.uname().machine, "rows": [], "notes": [skip]}) if "--json" in sys.argv else skip)
    sys.exit()

QUALITY = 85
# These frame counts make the process's start-up, and v360's building of its map, negligible.
PROCESS_FRAMES, TRIAL_FRAMES = 500, 64
T = TypeVar("T")


class Footage:
    """The test frames made from one photograph, and warpline's view of the first frame."""

    def __init__(self, warpline: Path, photo: Path, folder: Path) -> None:
        self.warpline, self.photo, self.frames, self.jpeg = warpline, photo, folder / "in.y4m", folder / "out.jpg"
        self.luma = write_frames(photo, self.frames)
        self.our_jpeg = picture_from(self.command(1))
        self.ours = self.judge(self.our_jpeg)

    def command(self, frames: int, binary: Path | None = None) -> Command:
        view = f"--backend cpu --lens {LENS} --view yaw=-36 --quality {QUALITY} --loop --frames {frames} -o -"
        return [binary or self.warpline, "run", "-i", self.frames, *view.split()]

    def judge(self, jpeg: bytes) -> Quality:
        self.jpeg.write_bytes(jpeg)
        return quality(self.luma, self.jpeg)

    def match(self, settings: list[T], encode: Callable[[T], bytes]) -> tuple[T, Quality]:
        """Bisects the peer's `settings`, ordered from coarse to fine, for one that matches
        warpline's quality, or else the nearest.
        """
        found = []
        while settings:
            middle = len(settings) // 2
            theirs = self.judge(encode(settings[middle]))
            found.append((settings[middle], theirs))
            if theirs.distance(self.ours) <= 1:
                break
            settings = settings[:middle] if sum(theirs.excess(self.ours)) > 0 else settings[middle + 1 :]
        return min(found, key=lambda pair: pair[1].distance(self.ours))

    def row(
        self, names: tuple[str, str, str], tried: dict[str, float], theirs: Quality, *timers: Callable[[], float]
    ) -> Row:
        """Times warpline, the peer and any older warpline with the `timers`."""
        (key, work, name), photo = names, self.photo.name
        match = "equal" if theirs.distance(self.ours) <= 1 else "not equal, but the nearest"
        note = f"{photo}: warpline {self.ours}; {name} ({fastest(tried)}) {theirs}: {match}."
        return timed_row(key, f"{work}, {photo}", note, tried, timers)


def best_of_two(setups: list[str], trial: Callable[[str], float]) -> dict[str, float]:
    """Times each set-up twice, some time apart, so that a burst of other load cannot rule out the
    fastest.
    """
    first, second = ([trial(setup) for setup in setups] for _ in range(2))
    return {setup: round(min(times), 2) for setup, *times in zip(setups, first, second, strict=True)}


def time_process(command: Callable[[int], Command], frames: int) -> float:
    start = time.perf_counter()
    picture_from(command(frames), subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1e3 / frames


def ffmpeg_command(footage: Footage, threads: str, scale: float, frames: int) -> Command:
    """Returns ffmpeg's command. `scale` multiplies warpline's quantisers."""
    # v360's field of view runs from the frame's first pixel centre to its last.
    lens = f"ih_fov={180 * (WIDTH - 1) / WIDTH}:iv_fov={180 * (HEIGHT - 1) / WIDTH}"
    view = f"h_fov=90:v_fov={2 * math.degrees(math.atan(1080 / 1920))}:yaw=-36:w=1920:h=1080"
    output = f"{mjpeg_options(footage.our_jpeg, scale)} {threads} -frames:v {frames} -f mjpeg -"
    warp = f"v360=fisheye:flat:interp=line:{lens}:{view}"
    return ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", footage.frames, "-vf", warp, *output.split()]


def against_ffmpeg(footage: Footage, older: Path | None) -> Row:
    coders = ["-threads 1", *(f"-threads {CORES} -thread_type {kind}" for kind in ("slice", "frame"))]
    setups = [f"-filter_threads {warp} {coder}" for warp in sorted({1, CORES}) for coder in coders]

    def trial(setup: str) -> float:
        return time_process(partial(ffmpeg_command, footage, setup, 0.85), TRIAL_FRAMES)

    tried = best_of_two(setups, trial)
    command = partial(ffmpeg_command, footage, fastest(tried))
    # v360 rounds down, which costs about 0.3 dB, so ffmpeg needs finer steps for the same quality.
    scale, theirs = footage.match(
        [step / 100 for step in range(110, 59, -1)], lambda scale: picture_from(command(scale, 1))
    )
    commands: list[Callable[[int], Command]] = [footage.command, partial(command, scale)]
    commands += [partial(footage.command, binary=older)] if older else []
    for each in commands:
        if picture_from(each(20)).count(b"\xff\xd9") != 20:
            raise SystemExit(f"{each(20)[0]} did not write one picture for each frame")
    timers = (partial(time_process, each, PROCESS_FRAMES) for each in commands)
    return footage.row(("cpu_process", "whole process, against ffmpeg", ffmpeg_name()), tried, theirs, *timers)


class OpenCv:
    """One way to turn a frame into a JPEG view with OpenCV, whose imencode needs BGR. Converting
    the frames into the route's input format is not timed.
    """

    ROUTES = ("BGR", "I420", "NV12", "planes")

    def __init__(self, route: str, fixed_point: bool, frames: list[list[NDArray[np.uint8]]]) -> None:
        maps = [view_map(1), view_map(2)]
        self.maps = [cv2.convertMaps(x, y, cv2.CV_16SC2) for x, y in maps] if fixed_point else maps
        self.route, self.frames = route, frames

    @staticmethod
    def prepare(route: str, frame: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
        y, chroma = frame[: WIDTH * HEIGHT].reshape(HEIGHT, -1), frame[WIDTH * HEIGHT :].reshape(2, HEIGHT // 2, -1)
        if route == "BGR":
            cb, cr = (cv2.resize(plane, (WIDTH, HEIGHT)) for plane in chroma)
            return [cv2.cvtColor(cv2.merge([y, cr, cb]), cv2.COLOR_YCrCb2BGR)]
        if route == "planes":
            return [y, chroma[1], chroma[0]]
        # OpenCV's fast conversions from 4:2:0 support only the limited range.
        y = cv2.convertScaleAbs(y, alpha=219 / 255, beta=16)
        cb, cr = (cv2.convertScaleAbs(plane, alpha=224 / 255, beta=128 * 31 / 255) for plane in chroma)
        return [y, cb, cr] if route == "I420" else [y, cv2.merge([cb, cr])]

    def worker(self, jpeg_quality: int) -> Callable[[int], bytes]:
        """Returns a function that makes the JPEG view of frame number N. Each such function has its
        own buffers.
        """
        bgr, ycc = np.empty((2, 1080, 1920, 3), np.uint8)
        yuv, wide = np.empty((1620, 1920), np.uint8), np.empty((2, 1080, 1920), np.uint8)
        y, chroma, pairs = yuv[:1080], yuv[1080:].reshape(2, 540, 960), yuv[1080:].reshape(540, 960, 2)
        targets = {"BGR": [bgr], "NV12": [y, pairs]}.get(self.route, [y, *chroma])

        def encode(number: int) -> bytes:
            for index, (plane, target) in enumerate(zip(self.frames[number % len(self.frames)], targets, strict=True)):
                cv2.remap(plane, *self.maps[min(index, 1)], cv2.INTER_LINEAR, dst=target)
            if self.route == "planes":
                for small, large in zip(chroma, wide, strict=True):
                    cv2.resize(small, (1920, 1080), dst=large, interpolation=cv2.INTER_NEAREST)
                cv2.cvtColor(cv2.merge([y, *wide], dst=ycc), cv2.COLOR_YCrCb2BGR, dst=bgr)
            elif self.route != "BGR":
                cv2.cvtColor(yuv, getattr(cv2, f"COLOR_YUV2BGR_{self.route}"), dst=bgr)
            return bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])[1].data)

        return encode

    def time(self, side_by_side: bool, frames_each: int, jpeg_quality: int = QUALITY) -> float:
        """Returns the mean milliseconds per frame. imencode is single-threaded, so `side_by_side`
        processes one frame on each core instead.
        """
        workers = [self.worker(jpeg_quality) for _ in range(CORES if side_by_side else 1)]
        cv2.setNumThreads(1 if side_by_side else CORES)

        def work(count: int, place: int) -> None:
            for turn in range(count):
                workers[place](turn * len(workers) + place)

        with ThreadPoolExecutor(len(workers)) as pool:
            list(pool.map(partial(work, 2), range(len(workers))))
            start = time.perf_counter()
            list(pool.map(partial(work, frames_each), range(len(workers))))
            return (time.perf_counter() - start) * 1e3 / (frames_each * len(workers))


def against_opencv(footage: Footage) -> Row:
    frames, setups = read_frames(footage.frames), {}
    for route in OpenCv.ROUTES:
        prepared = [OpenCv.prepare(route, frame) for frame in frames]
        for maps, threads in itertools.product(("fixed-point", "float"), ("a frame on each core", "its own threads")):
            peer = OpenCv(route, maps == "fixed-point", prepared)
            setups[f"{route}, {maps} maps, {threads}"] = (peer, threads != "its own threads")
    tried = best_of_two(list(setups), lambda name: setups[name][0].time(setups[name][1], 12))
    peer, side_by_side = setups[fastest(tried)]
    setting, theirs = footage.match(list(range(QUALITY - 3, QUALITY + 4)), lambda q: peer.worker(q)(0))

    def ours() -> float:
        report = json.loads(output_of(footage.warpline, "bench", "--json", "--backend", "cpu", "-i", footage.frames))
        return float(next(row["value"] for row in report["rows"] if row["id"] == "cpu_one_view")) / 1e3

    names = "cpu_frame", "one frame, against OpenCV", f"OpenCV {cv2.__version__} remap + imencode"
    return footage.row(names, tried, theirs, ours, partial(peer.time, side_by_side, 80, setting))


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")), os.uname().machine)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpline", type=Path, help="the warpline binary")
    parser.add_argument("photos", type=Path, nargs="+", metavar="photo", help="a fisheye photograph")
    parser.add_argument("--json", action="store_true", help="print JSON, with every set-up that was tried")
    parser.add_argument("--only", choices=["process", "frame", "ceiling"], help="measure only this row")
    released.add_flag(parser)
    arguments = parser.parse_args()
    has_ffmpeg = shutil.which("ffmpeg") is not None
    hardware = f"{processor()}, {CORES} cores"
    warpline, older = arguments.warpline.resolve(), arguments.released
    wanted = {arguments.only} if arguments.only else {"process", "frame", "ceiling"}
    if not has_ffmpeg:
        wanted &= {"frame"}
    rows: list[Row] = []
    for photo in arguments.photos:
        with tempfile.TemporaryDirectory() as folder:
            if wanted - {"ceiling"}:
                footage = Footage(warpline, photo, Path(folder))
                rows += [against_ffmpeg(footage, older)] if "process" in wanted else []
                rows += [against_opencv(footage)] if "frame" in wanted else []
            if "ceiling" in wanted:
                rows.append(cpu_ceiling.against_ffmpeg(warpline, older, photo, Path(folder)))
    notes = [row.note for row in rows] + ([] if has_ffmpeg else ["ffmpeg is skipped, since it is not installed."])
    notes += [released.verdict(row.work, row.value, row.released, row.unit) for row in rows if row.released]
    if arguments.json:
        print(json.dumps({"hardware": hardware, "rows": [asdict(row) for row in rows], "notes": notes}, indent=1))
        return
    print(f"{hardware}\n{'work':56}{'warpline, ms':>14}{'peer, ms':>10}{'ratio':>8}")
    print(*(f"{row.work:56}{row.value:>14.2f}{row.peer:>10.2f}{row.ratio:>7.1f}x" for row in rows), *notes, sep="\n")


if __name__ == "__main__":
    main()
