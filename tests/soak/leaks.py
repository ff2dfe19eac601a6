"""Detects leaks, by sampling a process's memory, descriptors, threads and children and checking for
growth.
"""

from __future__ import annotations

import itertools
import os
import re
import shutil
import statistics
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Sequence

from .trial import Trial, require

# This is less than malloc's smallest block, so even one leaked allocation per frame exceeds it.
MAX_BYTES_PER_FRAME = 16
# The allocator may keep or release this many bytes by chance. This bound is the wider one only in a
# short run.
ALLOCATOR_SLACK = 2 << 20
# The HTTP server starts up to this many threads for file access on demand, so they are not counted.
MAX_FILE_THREADS = 4


class Sample(NamedTuple):
    frames: int
    memory: int
    descriptors: int
    threads: int
    children: int


def stat(pid: int) -> list[str]:
    """Returns the fields of /proc/PID/stat from the state onwards, or an empty list if the process
    is gone.
    """
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def cpu_seconds(pid: int) -> float:
    return sum(map(int, stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def children(pid: int) -> list[int]:
    """Returns the PIDs of a process's children, including zombies."""
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and stat(int(name))[1:2] == [str(pid)]]


def sample(pid: int, frames: int) -> Sample:
    status = Path(f"/proc/{pid}/status").read_text()
    sizes = {name: int(size) << 10 for name, size in re.findall(r"^(\w+):\s+(\d+) kB", status, re.MULTILINE)}
    # File-backed pages are left out, because the kernel loads and evicts them as it likes.
    memory = sizes["VmRSS"] - sizes.get("RssFile", 0) + sizes.get("VmSwap", 0)
    return Sample(frames, memory, len(os.listdir(f"/proc/{pid}/fd")), threads(pid), len(children(pid)))


def threads(pid: int) -> int:
    names = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            names.append((task / "comm").read_text())
    return len(names) - min(MAX_FILE_THREADS, sum(name.startswith("tokio") for name in names))


def least(samples: Sequence[Sample]) -> Sample:
    """Returns the minimum of each field, which ignores resources held only briefly, such as a file
    being written.
    """
    return Sample(*map(min, zip(*samples)))


def settled(pid: int, frames: int) -> Sample:
    samples = []
    for _ in range(5):
        time.sleep(0.03)
        samples.append(sample(pid, frames))
    return least(samples)


def check_memory(trial: Trial, name: str, points: Sequence[tuple[int, int]], slack: int = ALLOCATOR_SLACK) -> None:
    """Fails if memory grows with the frames. `points` are (frames, bytes), and the first third is
    warm-up.
    """
    points = points[len(points) // 3 :]
    require(len(points) >= 3 and points[-1][0] > points[0][0], f"too few samples of {name}")
    # The Theil-Sen estimator, the median of all pairwise slopes, is robust against spikes.
    slope = statistics.median(
        (b[1] - a[1]) / (b[0] - a[0]) for a, b in itertools.combinations(points, 2) if b[0] > a[0]
    )
    limit = max(MAX_BYTES_PER_FRAME, slack / (points[-1][0] - points[0][0]))
    ends = f"{points[0][1] / 1e6:.1f} to {points[-1][1] / 1e6:.1f} MB"
    trial.figure(name, f"{ends}; {slope:+.1f} bytes a frame (limit {limit:.0f})")
    require(slope <= limit, f"{name} grows by {slope:.1f} bytes a frame")


def check_counts(trial: Trial, samples: Sequence[Sample]) -> None:
    """Fails if a count stays above its median after the warm-up. Single samples vary, because a
    segment may be open.
    """
    third = len(samples) // 3
    require(third >= 1, "too few samples")
    before, after = map(statistics.median_high, zip(*samples[third : 2 * third])), least(samples[-third:])
    counts = list(zip(Sample._fields, before, after))[2:]
    trial.figure("descriptors, threads, children", ", ".join(f"{first} to {last}" for _, first, last in counts))
    for name, first, last in counts:
        require(last <= first, f"{name} grow from {first} to {last}")


def check(trial: Trial, samples: Sequence[Sample], slack: int = ALLOCATOR_SLACK) -> None:
    (trial.folder / "samples.csv").write_text(
        "".join(",".join(map(str, row)) + "\n" for row in [Sample._fields, *samples])
    )
    check_counts(trial, samples)
    check_memory(trial, "memory", [(each.frames, each.memory) for each in samples], slack)


def gpu_memory(trial: Trial, pid: int) -> int | None:
    """Returns the bytes of GPU memory that the process uses or, if a container hides that, that the
    whole GPU uses.
    """
    if trial.is_simulated() or not shutil.which("nvidia-smi"):
        return None
    for query, pattern in (("compute-apps=pid,used_memory", rf"^{pid}, (\d+)$"), ("gpu=memory.used", r"\A(\d+)$")):
        text = trial.run("nvidia-smi", f"--query-{query}", "--format=csv,noheader,nounits").stdout.decode()
        if found := re.search(pattern, text, re.MULTILINE):
            return int(found[1]) << 20
    return None


class Watch:
    """Samples a process that uses the GPU, and then checks the host's and the GPU's memory."""

    def __init__(self, trial: Trial, pid: int) -> None:
        self.trial, self.pid = trial, pid
        self.samples: list[Sample] = []
        self.gpu_samples: list[tuple[int, int]] = []

    def sample(self, frames: int) -> None:
        self.samples.append(settled(self.pid, frames))
        if (used := gpu_memory(self.trial, self.pid)) is not None:
            self.gpu_samples.append((frames, used))

    def check(self, slack: int = ALLOCATOR_SLACK) -> None:
        check(self.trial, self.samples, slack)
        if self.gpu_samples:
            check_memory(self.trial, "GPU memory", self.gpu_samples)
        elif not self.trial.is_simulated():
            self.trial.skips.append("GPU memory, which only nvidia-smi tells")
