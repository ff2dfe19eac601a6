"""Makes the clips on which the encoder is measured. Each is a Y4M file, with the view that warpline takes of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from programs import FFMPEG, FPS, run

Samples: TypeAlias = NDArray[np.uint8]
Size = tuple[int, int]

NOISE_DEVIATION = 2
FOOTAGE_SIZE, CAMERA_SIZE, VIEW_SIZE = (768, 576), (3840, 2160), (1920, 1080)
CAMERA_LENS = "equidistant,fov=180,radius=1920"

# A run without a client cannot be steered, so `map` formulas move the views. Both swing once in six seconds.
# This flat view pans 10° to each side, while its field of view goes from 80° to 100°.
PAN_OVER_FISHEYE = """
swing = sin(tau*t/6)
yaw = radians(10*swing)
focal = w/2/tan(radians(45 - 5*swing))
right = x - (w - 1)/2
ray(right*cos(yaw) + focal*sin(yaw), y - (h - 1)/2, focal*cos(yaw) - right*sin(yaw))
"""
# This window travels on an ellipse, and covers from 60% to 80% of the frame's width.
PAN_OVER_FOOTAGE = """
scale = (0.7 + 0.1*sin(tau*t/4))*sw/w
source(sw*(0.5 + 0.09*sin(tau*t/6)) + scale*(x - w/2), sh*(0.5 + 0.05*cos(tau*t/6)) + scale*(y - h/2))
"""


@dataclass(frozen=True)
class Clip:
    """A view of a Y4M file, which loops if it is too short."""

    source: Path
    size: Size
    view: str = "projection=source"
    lens: str = "equidistant,fov=180"

    def raw_flags(self, frames: int) -> list[str]:
        """Returns the flags with which `warpline run` writes this view to a Y4M file."""
        return self.flags(frames, "bt601")

    def h264_flags(self, frames: int) -> list[str]:
        """Returns the flags with which `warpline run` gives its encoder the very samples that `raw_flags` writes.

        A Y4M output is always BT.601, but H.264 is BT.709 above 576 rows. Each run declares that the input already
        has its output's matrix, so that neither converts the colours.
        """
        return self.flags(frames, "bt709" if self.size[1] > 576 else "bt601")

    def flags(self, frames: int, matrix: str) -> list[str]:
        view = f"--view=size={self.size[0]}x{self.size[1]},{self.view}"
        return [f"--input={self.source},matrix={matrix}", "--loop", f"--frames={frames}", f"--lens={self.lens}", view]


def decode(path: Path, size: Size, frames: int) -> Samples:
    """Returns a file's first frames at this size. Each row has one frame's 4:2:0 planes, in limited range."""
    scale = f"scale={size[0]}:{size[1]}:flags=area:out_range=tv,format=yuv420p"
    samples = run(*FFMPEG, "-i", path, "-vf", scale, "-frames:v", str(frames), "-f", "rawvideo", "-")
    return np.frombuffer(samples, np.uint8).reshape(-1, size[0] * size[1] * 3 // 2)


def write_y4m(path: Path, size: Size, frames: Iterable[Samples], noisy: bool) -> None:
    """Writes the frames at 30 a second, whatever their own rate was. The noise is the same in every run."""
    random = np.random.default_rng(1)
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{size[0]} H{size[1]} F{FPS}:1 C420jpeg\n".encode())
        for frame in frames:
            if noisy:
                noise = NOISE_DEVIATION * random.standard_normal(frame.size, np.float32)
                frame = np.rint(frame + noise).clip(0, 255).astype(np.uint8)
            file.write(b"FRAME\n" + frame.tobytes())


def map_key(formula: str, source: Path) -> str:
    """Saves a formula beside the clip's source, and returns the view's key that names it."""
    path = source.with_suffix(".txt")
    path.write_text(formula)
    return f"map=@{path}"


def fixed_camera(footage: Path, source: Path, frames: int, divisor: int, noisy: bool) -> Clip:
    """The footage is shrunk before the noise is added, since shrinking would average the noise away."""
    size = FOOTAGE_SIZE[0] // divisor, FOOTAGE_SIZE[1] // divisor
    write_y4m(source, size, decode(footage, size, frames), noisy)
    return Clip(source, size)


def pan_over_footage(footage: Path, source: Path, frames: int) -> Clip:
    write_y4m(source, FOOTAGE_SIZE, decode(footage, FOOTAGE_SIZE, frames), noisy=False)
    return Clip(source, (640, 480), map_key(PAN_OVER_FOOTAGE, source))


def pan_over_photo(photo: Path, source: Path) -> Clip:
    write_y4m(source, CAMERA_SIZE, decode(photo, CAMERA_SIZE, 1), noisy=False)
    return Clip(source, VIEW_SIZE, map_key(PAN_OVER_FISHEYE, source), CAMERA_LENS)


def camera_views(photo: Path, source: Path) -> dict[str, Clip]:
    """Returns a fixed and a panning view of the scene that `warpline bench --h264` makes from a photograph.

    The scene has 16 frames, each with its own noise. A patch goes once around a circle in them, so they loop smoothly.
    """
    (width, height), still = CAMERA_SIZE, decode(photo, CAMERA_SIZE, 1)[0]

    def with_patch(angle: float) -> Samples:
        frame = still.copy()
        left, top = round(1800 + 24 * np.cos(angle)), round(780 + 24 * np.sin(angle))
        luma = frame[: width * height].reshape(height, width)
        luma[top : top + 600, left : left + 240] = luma[780:1380, 1200:1440]
        return frame

    write_y4m(source, CAMERA_SIZE, map(with_patch, np.arange(16) * np.pi / 8), noisy=True)
    views = {"fixed": "fov=90", "panning": map_key(PAN_OVER_FISHEYE, source)}
    return {name: Clip(source, VIEW_SIZE, f"yaw=-12,{view}", CAMERA_LENS) for name, view in views.items()}
