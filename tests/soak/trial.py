"""The context that each part of the soak test gets: the binary, a folder, a random source, and a
list for its results.
"""

from __future__ import annotations

import os
import random
import shutil
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

LENS = "--lens=equidistant,fov=190"
MASK = "[masks.corner]\npoints = [[0.4, 0.4], [0.5, 0.4], [0.4, 0.5]]\n"
# A card, a Jetson and WSL each have one of these in /dev.
GPU_NODES = ("nvidiactl", "nvmap", "dxg")


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def require(condition: object, message: str) -> None:
    if not condition:
        raise Failed(message)


def until(what: str, condition: Callable[[], object], seconds: float = 20) -> float:
    """Polls until the condition holds, and returns how many seconds that took. It fails after
    `seconds`.
    """
    start = time.monotonic()
    while not condition():
        require(time.monotonic() - start < seconds, f"waited {seconds:g} s in vain until {what}")
        time.sleep(0.01)
    return time.monotonic() - start


@dataclass
class Trial:
    binary: Path
    folder: Path
    simulator: Path | None
    # The program that `library.rs` builds.
    library_user: Path | None
    random: random.Random
    quick: bool
    # The size of the run, in the part's own unit, such as frames or kills.
    amount: int
    # This stops whatever the part has started, however the part ends.
    cleanup: ExitStack = field(default_factory=ExitStack)
    figures: list[tuple[str, str]] = field(default_factory=list)
    skips: list[str] = field(default_factory=list)
    # The environment leaves out the user's own warpline settings.
    environment: dict[str, str] = field(
        default_factory=lambda: {k: v for k, v in os.environ.items() if not k.startswith(("WARPLINE_", "RUST_LOG"))}
    )

    def figure(self, name: str, value: object) -> None:
        self.figures.append((name, str(value)))

    def need(self, *programs: str) -> None:
        for program in programs:
            if not shutil.which(program):
                raise Skipped(f"{program} is missing")

    def use_simulator(self) -> None:
        if self.simulator is None:
            raise Skipped("there is no simulated Xavier; scripts/build-simulator.sh makes it")
        self.environment["LD_LIBRARY_PATH"] = str(self.simulator / "11.4")

    def is_simulated(self) -> bool:
        return self.simulator is not None and self.environment.get("LD_LIBRARY_PATH") == str(self.simulator / "11.4")

    def use_gpu(self) -> None:
        """Chooses the simulator for a quick run, and otherwise insists on this machine's GPU."""
        if self.quick:
            self.use_simulator()
        elif not any(Path("/dev", node).exists() for node in GPU_NODES):
            raise Skipped("this machine has no NVIDIA GPU")

    def prefer_simulator(self) -> None:
        """Chooses the simulator if there is one. Otherwise warpline takes this machine's GPU, or else its CPU."""
        if self.simulator:
            self.use_simulator()

    def run(self, *command: str | Path, seconds: float = 60, **variables: str) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                command,
                cwd=self.folder,
                env={**self.environment, **variables},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise Failed(f"still running after {seconds:g} s: {' '.join(map(str, command))}") from None

    def output(self, *arguments: str) -> bytes:
        """Runs warpline, which must succeed, and returns its stdout."""
        done = self.run(self.binary, *arguments)
        require(done.returncode == 0, f"warpline {' '.join(arguments)}: {done.stderr.decode()}")
        return done.stdout

    def fisheye(self, size: str, frames: int) -> list[bytes]:
        """Returns frames of the demo camera, as JPEGs."""
        demo = [f"-idemo,size={size}", f"--view=projection=source,size={size}", "--backend=cpu"]
        self.output("run", *demo, f"--frames={frames}", "-o", "fisheye/{n}.jpg")
        pictures = [path.read_bytes() for path in sorted((self.folder / "fisheye").iterdir())]
        shutil.rmtree(self.folder / "fisheye")
        return pictures
