"""Scores an H.264 stream: its quality against the pictures that went in, and how well it kept to its bitrate."""

import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from programs import FFMPEG, FPS, run


@dataclass(frozen=True)
class Score:
    asked_bitrate: int
    bitrate: float
    # This is the fullest that a buffer gets if it drains at the asked bitrate. Above 1, a one-second buffer overflows.
    buffer_seconds: float
    # Each PSNR is that of the mean squared error over all pictures.
    luma_psnr: float
    chroma_psnr: float
    luma_ssim: float

    @property
    def ssim_decibels(self) -> float:
        return -10 * math.log10(1 - self.luma_ssim)


def picture_bits(stream: Path) -> list[int]:
    """Returns the size of each picture. Headers are left out, since x264 adds a long one that names its settings."""
    listing = run(*FFMPEG, "-i", stream, "-c", "copy", "-bsf:v", "filter_units=remove_types=6-9", "-f", "framecrc", "-")
    return [8 * int(line.split(b",")[4]) for line in listing.splitlines() if not line.startswith(b"#")]


def fullest_buffer(bits: list[int], bitrate: int) -> float:
    """Returns the highest level, in seconds, of a leaky bucket that takes these pictures."""
    level = highest = 0.0
    for size in bits:
        level = max(level - bitrate / FPS, 0) + size
        highest = max(highest, level)
    return highest / bitrate


def compare(stream: Path, reference: Path, size: tuple[int, int]) -> tuple[float, float, float]:
    """Returns the stream's luma PSNR, chroma PSNR and luma SSIM.

    The decoded pictures reach the comparison as bare samples, so that ffmpeg pairs them with the reference by their
    order, and converts no colours because of the stream's tags.
    """
    decode = [*FFMPEG, "-v", "error", "-xerror", "-threads", "1", "-i", str(stream)]
    decode += "-fps_mode passthrough -pix_fmt yuv420p -f rawvideo -".split()
    measure = [*FFMPEG, *f"-f rawvideo -video_size {size[0]}x{size[1]} -framerate {FPS} -color_range tv -i -".split()]
    measure += [
        "-i",
        str(reference),
        *"-filter_complex_threads 1 -lavfi [0][1]psnr[out];[out][1]ssim -f null -".split(),
    ]
    with subprocess.Popen(decode, stdout=subprocess.PIPE) as decoder:
        log = subprocess.run(measure, check=False, stdin=decoder.stdout, stderr=subprocess.PIPE, text=True).stderr
    psnr, ssim = re.search(r"PSNR y:(\S+) u:(\S+) v:(\S+)", log), re.search(r"SSIM Y:(\S+)", log)
    if decoder.returncode or not psnr or not ssim:
        raise SystemExit(f"ffmpeg cannot decode {stream} or compare it with {reference}:\n{log[-2000:]}")
    luma, *chroma = map(float, psnr.groups())
    return luma, -10 * math.log10(sum(10 ** (-plane / 10) for plane in chroma) / 2), float(ssim[1])


def score(stream: Path, reference: Path, size: tuple[int, int], frames: int, asked_bitrate: int) -> Score:
    bits = picture_bits(stream)
    if len(bits) != frames:
        raise SystemExit(f"{stream} has {len(bits)} pictures instead of {frames}")
    bitrate, buffer_seconds = sum(bits) * FPS / frames, fullest_buffer(bits, asked_bitrate)
    return Score(asked_bitrate, bitrate, buffer_seconds, *compare(stream, reference, size))
