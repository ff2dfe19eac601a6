"""Runs the GPU path at full speed, with MJPEG decoded on the GPU and seven views, and checks every
picture.
"""

from __future__ import annotations

import fcntl
import os
import re
import threading
import time
from pathlib import Path

from . import leaks
from .served import Served
from .trial import LENS, Trial, require, until

# The clip has this many frames. No pool or queue has a multiple of this many slots, so a stale
# buffer shows as a wrong picture.
CYCLE = 7
# A view that needs its own kernel launches gets one frame in this many, which keeps the clip's
# frames in order.
THINNED = 7 * CYCLE + 1
SAMPLES = 30
F_SETPIPE_SZ = 1031
# Each view has a width, a height, further keys, and the number of input frames per picture.
VIEWS = {
    "left.mjpeg": (640, 360, "yaw=-30", 1),
    "right.mjpeg": (640, 360, "yaw=30,fov=60", 1),
    "up.mjpeg": (480, 360, "pitch=20,roll=10,fov=70", 1),
    "round.mjpeg": (1024, 256, "projection=equirect,fov=180", THINNED),
    "formula.mjpeg": (640, 360, "color=rgb(g, r, 1 - b)", THINNED),
    "raw.y4m": (640, 360, "yaw=10", THINNED),
}


class Reader(threading.Thread):
    """Reads a stream from a FIFO, and compares each round of the clip with the first round, byte
    for byte.
    """

    def __init__(self, pipe: Path, first_round: bytes, thinned: int = 1) -> None:
        super().__init__(daemon=True)
        self.pipe, self.thinned, self.pictures, self.wrong = pipe, thinned, 0, 0
        self.expected = first_round.partition(b"\n")[2] if pipe.suffix == ".y4m" else first_round
        os.mkfifo(pipe)
        self.start()

    def run(self) -> None:
        with self.pipe.open("rb") as stream:
            fcntl.fcntl(stream, F_SETPIPE_SZ, 1 << 20)
            if self.pipe.suffix == ".y4m":
                stream.readline()
            got = bytearray(len(self.expected))
            while stream.readinto(got) == len(got):
                self.wrong += got != self.expected
                self.pictures += CYCLE


def settings(files: list[str], folder: str, shrink: int) -> list[str]:
    words = ["-iclip.mjpeg", LENS]
    for file in files:
        name, (width, height, keys, thinned) = Path(file).stem, VIEWS[file]
        rate = f",fps={30 / thinned}" if folder == "pipes" else ""
        words += [f"--view=name={name},size={width // shrink}x{height // shrink},{keys}"]
        words += [f"-o{folder}/{file},view={name}{rate}"]
    # This view's auto levels depend on earlier frames, so its pictures do not repeat and are
    # discarded.
    dim = f"--view=name=dim,size={320 // shrink}x{180 // shrink},levels=auto"
    return [*words, dim, f"-o/dev/null,format=mjpeg,view=dim,fps={30 / THINNED}"]


def difference_from_cpu(trial: Trial, file: str) -> float:
    decode = ["--view=projection=source", "--backend=cpu", "-o-,format=y4m"]
    ours, theirs = (trial.output("run", f"-i{folder}/{file}", *decode)[::11] for folder in ("gpu", "cpu"))
    require(len(ours) == len(theirs), f"{file} has another length on the CPU")
    return sum(abs(step) for step in map(int.__sub__, ours, theirs)) / len(ours)


def run(trial: Trial) -> None:
    trial.use_gpu()
    # The simulator cannot run formulas.
    files = [file for file in VIEWS if not (trial.quick and "formula" in file)]
    shrink, on_gpu = 8 if trial.quick else 1, ["--backend=cuda", "--jpeg-decoder=gpu"]
    (trial.folder / "clip.mjpeg").write_bytes(b"".join(trial.fisheye(f"{720 // shrink}x{720 // shrink}", CYCLE)))
    first = trial.run(trial.binary, "run", *settings(files, "gpu", shrink), *on_gpu, seconds=110)
    text = first.stderr.decode()
    require(first.returncode == 0, text)
    trial.figure("on", *re.findall(r"backend cuda \((.*)\), as asked", text))
    trial.output("run", *settings(files, "cpu", shrink), "--backend=cpu")
    difference = max(difference_from_cpu(trial, file) for file in files)
    trial.figure("first round against the CPU's", f"a mean difference of at most {difference:.2f} in 255")
    require(difference < 1.5, "the GPU's pictures are not the CPU's")

    (trial.folder / "pipes").mkdir()
    rounds = {file: (trial.folder / "gpu" / file).read_bytes() for file in files}
    readers = [Reader(trial.folder / "pipes" / file, rounds[file], VIEWS[file][3]) for file in files]
    served = Served(trial, *settings(files, "pipes", shrink), *on_gpu, "--loop")

    def checked() -> int:
        served.require_running()
        require(not any(reader.wrong for reader in readers), f"a picture is wrong by frame {readers[0].pictures}")
        # A reader counts only whole rounds, so a thinned stream is credited with the round in
        # progress.
        return min((reader.pictures + CYCLE) * reader.thinned for reader in readers) - CYCLE

    until("frames come", lambda: readers[0].pictures or checked(), 60)
    start, watch = time.monotonic(), leaks.Watch(trial, served.pid)
    for step in range(1, SAMPLES + 1):
        while (frames := checked()) < trial.amount * step / SAMPLES:
            until("frames come", lambda: checked() > frames, 60)
        watch.sample(frames)
    frames, seconds, pictures = checked(), time.monotonic() - start, sum(reader.pictures for reader in readers)
    decoded, lost = served.count("gpu_decoded_frames_total"), served.count("dropped_frames_total")
    served.stop()
    trial.figure("run", f"{frames} frames in {seconds:.1f} s; {pictures} pictures, each as in the first round")
    require(decoded >= frames - THINNED and not lost, f"{decoded} frames were decoded on the GPU, and {lost} dropped")
    watch.check()
