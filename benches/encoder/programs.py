"""Runs the programs that the encoder's benchmarks share: warpline, ffmpeg and x264."""

import shlex
import subprocess
from pathlib import Path

FPS = 30
FFMPEG = ["ffmpeg", "-hide_banner", "-nostdin", "-nostats", "-y"]


def run(*command: str | Path) -> bytes:
    """Returns the command's standard output. If it fails, this exits with what it printed."""
    done = subprocess.run(command, check=False, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{shlex.join(map(str, command))} failed:\n{done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout


def run_x264(pictures: Path, bitrate: int, stream: Path) -> None:
    """Encodes a Y4M file with the settings that warpline's encoder is compared with."""
    settings = f"-preset veryfast -tune zerolatency,psnr -threads 1 -g {FPS}"
    rate_control = f"-b:v {bitrate} -maxrate {bitrate} -bufsize {bitrate}"
    run(*FFMPEG, "-i", pictures, "-c:v", "libx264", *settings.split(), *rate_control.split(), stream)
