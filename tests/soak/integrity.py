"""Checks that output files are complete and undamaged, using decoders that are not warpline's own."""

from __future__ import annotations

import json
import struct
import zlib
from pathlib import Path

from .trial import Failed, Trial, require

TOOLS = ("ffmpeg", "djpeg")


def jpeg(trial: Trial, path: Path) -> None:
    done = trial.run("djpeg", "-outfile", "/dev/null", path)
    require(done.returncode == 0, f"{path} is torn: {done.stderr.decode()}")


def png(_: Trial, path: Path) -> None:
    rest, kind = path.read_bytes()[8:], b""
    while len(rest) >= 12:
        length, kind = struct.unpack_from(">I4s", rest)
        require(
            rest[8 + length : 12 + length] == struct.pack(">I", zlib.crc32(rest[4 : 8 + length])), f"{path} is torn"
        )
        rest = rest[12 + length :]
    require(kind == b"IEND" and not rest, f"{path} is torn")


def state(_: Trial, path: Path) -> None:
    try:
        json.loads(path.read_bytes())
    except ValueError as error:
        raise Failed(f"{path} is torn: {error}") from None


def saved_yaw(path: Path, view: str) -> float:
    """Returns a view's yaw in a state file, which lists no view that is as the settings made it."""
    saved = [each for each in json.loads(path.read_bytes())["views"] if each["name"] == view]
    return float(saved[0]["current"]["yaw"]) if saved else 0.0


def video(trial: Trial, path: Path) -> int:
    """Decodes a video with ffmpeg, fails on any error, and returns the number of pictures."""
    listing = ["-vsync", "passthrough", "-enc_time_base", "1:90000", "-f", "framecrc", "-"]
    done = trial.run("ffmpeg", "-v", "error", "-xerror", "-err_detect", "explode", "-i", path, *listing)
    sizes = [int(line.split(b",")[4]) for line in done.stdout.splitlines() if line.startswith(b"0,")]
    require(done.returncode == 0 and not done.stderr and sizes, f"{path} is torn: {done.stderr.decode()}")
    # ffmpeg accepts these formats even if their end is cut off, so the end is checked here.
    data = path.read_bytes()
    ends_well = {
        ".ts": len(data) % 188 == 0,
        ".mjpeg": data.endswith(b"\xff\xd9"),
        ".y4m": len(data.partition(b"\n")[2]) == sum(sizes) + len(b"FRAME\n") * len(sizes),
    }
    require(ends_well.get(path.suffix, True), f"{path} is torn at its end")
    return len(sizes)


def check(trial: Trial, path: Path) -> None:
    {".jpg": jpeg, ".png": png, ".json": state}.get(path.suffix, video)(trial, path)


def visible(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[!.]*.*"))
