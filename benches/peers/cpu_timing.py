"""What the comparisons on the CPU share: their rows, running and timing programs, and ffmpeg's JPEG settings."""

import os
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
ROUNDS = 9
Command = list[str | Path]


@dataclass
class Row:
    """One line of the results, with the fields that ../all.py reads."""

    id: str
    work: str
    value: float
    peer: float
    ratio: float
    note: str
    # This maps each of the peer's set-ups to its milliseconds per frame in a short trial.
    tried: dict[str, float]
    # This is the time of the older binary, if one was measured.
    released: float | None = None
    unit: str = "ms"


def timed_row(key: str, work: str, note: str, tried: dict[str, float], timers: Sequence[Callable[[], float]]) -> Row:
    """Times warpline, the peer and any older warpline, in the order of `timers`. They alternate, so that other load on
    the machine slows all alike.
    """
    times = [[timer() for timer in timers] for _ in range(ROUNDS)]
    ours, peer, *older = (round(statistics.median(column), 3) for column in zip(*times, strict=True))
    return Row(key, work, ours, peer, round(peer / ours, 2), note, tried, older[0] if older else None)


def fastest(tried: dict[str, float]) -> str:
    return min(tried, key=tried.__getitem__)


def picture_from(command: Command, stdout: int = subprocess.PIPE) -> bytes:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


def quantisers(jpeg: bytes) -> list[list[int]]:
    """Returns the luma and chroma quantisation tables of a JPEG from warpline, in row order."""
    start = jpeg.index(b"\xff\xdb") + 5
    zigzag = sorted(range(64), key=lambda i: (i // 8 + i % 8, i // 8 if (i // 8 + i % 8) % 2 else i % 8))
    return [[jpeg[table + zigzag.index(i)] for i in range(64)] for table in (start, start + 65)]


def mjpeg_options(our_jpeg: bytes, scale: float) -> str:
    """Returns the options of ffmpeg's encoder. `scale` multiplies warpline's quantisers, except the DC one, which
    ffmpeg fixes at 8.
    """
    luma, chroma = (",".join(str(round(step * scale)) for step in table) for table in quantisers(our_jpeg))
    # The frames keep their format, so nothing is converted. At -q:v 8 the matrices are taken as they are.
    coding = "-c:v mjpeg -pix_fmt yuv420p -color_range pc -strict -1 -huffman default -q:v 8"
    return f"{coding} -intra_matrix {luma} -chroma_intra_matrix {chroma}"


def ffmpeg_name() -> str:
    return f"ffmpeg {picture_from(['ffmpeg', '-version']).decode().split()[2]} v360 + mjpeg"
