"""Compares the ceiling job on the CPU with ffmpeg's v360, in the CPU time of the whole process."""

import math
import resource
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from ceiling import FLAGS, LENS_FOV, PANORAMA_SIZE, PITCH, SIDE, VIEW_SIZE, VIEWS, YAWS, check_same_pictures, read_luma
from cpu_timing import CORES, Command, Row, fastest, ffmpeg_name, mjpeg_options, picture_from, timed_row
from numpy.typing import NDArray
from reference import write_frames

SHORT_FRAMES, TRIAL_FRAMES, LONG_FRAMES = 4, 28, 76
# Each set-up gives the threads of ffmpeg's filters, and of each of its encoders.
SETUPS = {
    "one thread": (1, "-threads 1"),
    "threads for v360": (CORES, "-threads 1"),
    "threads for v360 and for slices": (CORES, f"-threads {CORES} -thread_type slice"),
    "threads for frames": (1, f"-threads {CORES} -thread_type frame"),
}
# This is half the panorama's height, on a cylinder of radius 1.
HALF_HEIGHT = math.pi * PANORAMA_SIZE[1] / PANORAMA_SIZE[0]
# v360 cannot shift a cylinder, and cropping a taller one would double its work. This offset gives its panorama the
# top and bottom edges of warpline's, and only spaces the rows between them differently.
OFFSET = math.sin(math.atan(HALF_HEIGHT))


def v360_graph() -> str:
    # v360's field of view runs from the frame's first pixel centre to its last.
    fov = LENS_FOV * (SIDE - 1) / SIDE
    lens = f"v360=input=fisheye:interp=line:ih_fov={fov}:iv_fov={fov}"
    (width, height), (long, short) = VIEW_SIZE, PANORAMA_SIZE
    flat = f"output=flat:w={width}:h={height}:h_fov=90:v_fov={2 * math.degrees(math.atan(height / width))}"
    # A yaw in the room is a roll around the axis of a camera that looks down.
    views = [f"{flat}:rorder=rpy:roll={(yaw + 180) % 360 - 180}:pitch={90 + PITCH}" for yaw in YAWS]
    field = f"h_fov=360:v_fov={2 * math.degrees(math.atan(HALF_HEIGHT))}:v_offset={OFFSET}"
    views.append(f"output=cylindrical:w={long}:h={short}:{field}:pitch=90")
    split = f"split={len(VIEWS)}" + "".join(f"[to_{name}]" for name in VIEWS)
    return ";".join([split, *(f"[to_{name}]{lens}:{view}[{name}]" for name, view in zip(VIEWS, views, strict=True))])


def with_v360_rows(panorama: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns warpline's panorama with its rows spaced as v360 spaces them."""
    width, height = PANORAMA_SIZE
    level = HALF_HEIGHT * ((2 * np.arange(height) + 1) / height - 1)
    rows = (level + OFFSET * np.hypot(1, level)) * width / (2 * math.pi) - 0.5
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), rows.astype(np.float32))
    spaced: NDArray[np.float32] = cv2.remap(panorama, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return spaced


class Runs:
    """Runs both programs on the same frames. Each run writes one MJPEG file for each view."""

    def __init__(self, photo: Path, folder: Path) -> None:
        self.frames, self.folder = folder / "ceiling.y4m", folder
        self.files = {name: folder / f"{name}.mjpeg" for name in VIEWS}
        write_frames(photo, self.frames, (SIDE, SIDE))

    def warpline(self, binary: Path, frames: int) -> Command:
        files = ["-i", str(self.frames), "-o", str(self.folder / "{view}.mjpeg")]
        return [binary, "run", "--backend=cpu", *FLAGS, "--loop", f"--frames={frames}", *files]

    def ffmpeg(self, coding: str, setup: str, frames: int) -> Command:
        filter_threads, coder = SETUPS[setup]
        command: Command = [*f"ffmpeg -v error -filter_complex_threads {filter_threads} -stream_loop -1".split()]
        command += ["-i", self.frames, "-filter_complex", v360_graph()]
        for name, file in self.files.items():
            command += [*f"-map [{name}] {coding} {coder} -frames:v {frames} -f mjpeg".split(), file]
        return command

    def cpu_seconds(self, command: Callable[[int], Command], frames: int) -> float:
        """Runs the command, and returns its user and system time."""
        for file in self.files.values():
            file.unlink(missing_ok=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        picture_from(command(frames))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        if any(file.read_bytes().count(b"\xff\xd9") != frames for file in self.files.values()):
            raise SystemExit(f"{command(frames)[0]} did not write one picture of each view for each frame")
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def time(self, command: Callable[[int], Command], frames: int = LONG_FRAMES) -> float:
        """Returns the CPU milliseconds for each frame. Subtracting a short run cancels the start."""
        spent = self.cpu_seconds(command, frames) - self.cpu_seconds(command, SHORT_FRAMES)
        return 1e3 * spent / (frames - SHORT_FRAMES)

    def first_pictures(self, command: Callable[[int], Command]) -> tuple[dict[str, NDArray[np.float32]], int]:
        """Returns the luma of each view of the first frame, and the bytes of their JPEGs."""
        self.cpu_seconds(command, 1)
        size = sum(file.stat().st_size for file in self.files.values())
        return {name: read_luma(file) for name, file in self.files.items()}, size


def against_ffmpeg(warpline: Path, released: Path | None, photo: Path, folder: Path) -> Row:
    runs, name = Runs(photo, folder), ffmpeg_name()
    ours, our_bytes = runs.first_pictures(partial(runs.warpline, warpline))
    coding = mjpeg_options(runs.files["panorama"].read_bytes(), 1)
    theirs, their_bytes = runs.first_pictures(partial(runs.ffmpeg, coding, "one thread"))
    ours["panorama"] = with_v360_rows(ours["panorama"])
    agreement = check_same_pictures("ffmpeg", {view: (ours[view], theirs[view]) for view in VIEWS})

    tried = {setup: round(runs.time(partial(runs.ffmpeg, coding, setup), TRIAL_FRAMES), 2) for setup in SETUPS}
    commands = [partial(runs.warpline, warpline), partial(runs.ffmpeg, coding, fastest(tried))]
    commands += [partial(runs.warpline, released)] if released else []
    sizes = f"warpline {our_bytes} bytes a frame; {name} ({fastest(tried)}) {their_bytes}, with the same quantisers"
    note = f"{photo.name}, the ceiling job: {sizes}. {agreement}"
    work = f"ceiling job, CPU time, against ffmpeg, {photo.name}"
    return timed_row("cpu_ceiling_process", work, note, tried, [partial(runs.time, command) for command in commands])
