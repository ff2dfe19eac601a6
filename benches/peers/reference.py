"""The reference workload that all comparisons share: its frames, its lens, and the measure of a
view's quality.
"""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT, FRAMES = 3840, 2160, 8
LENS = "equidistant,fov=180,radius=1920"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_frames(photo: Path, path: Path, size: tuple[int, int] = (WIDTH, HEIGHT)) -> NDArray[np.uint8]:
    """Writes the photo at this size with fresh noise in each frame. Returns the first frame's luma."""
    width, height = size
    picture = cv2.imread(str(photo))
    if picture is None:
        raise SystemExit(f"{photo} is not a picture that OpenCV reads")
    y, cr, cb = cv2.split(cv2.cvtColor(cv2.resize(picture, size), cv2.COLOR_BGR2YCrCb))
    chroma = [cv2.resize(plane, (width // 2, height // 2), interpolation=cv2.INTER_AREA) for plane in (cb, cr)]
    clean = np.concatenate([plane.ravel() for plane in (y, *chroma)])
    random = np.random.default_rng(1)
    frames = [np.clip(np.rint(random.normal(clean, 2)), 0, 255).astype(np.uint8) for _ in range(FRAMES)]
    header = f"YUV4MPEG2 W{width} H{height} F30:1 C420jpeg XCOLORRANGE=FULL\n".encode()
    path.write_bytes(header + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames))
    luma: NDArray[np.uint8] = frames[0][: width * height].reshape(height, width)
    return luma


def read_frames(path: Path) -> NDArray[np.uint8]:
    """Returns the frames that `write_frames` wrote, each as its three planes concatenated."""
    samples = np.frombuffer(path.read_bytes().partition(b"\n")[2], np.uint8).reshape(FRAMES, -1)
    return samples[:, len("FRAME\n") :].copy()


def write_jpegs(frames: Path, path: Path) -> None:
    """Writes those frames as a camera might: 4:2:0 at quality 85, with the standard tables and no restart markers."""
    with path.open("wb") as file:
        for frame in read_frames(frames):
            luma, chroma = np.split(frame, [WIDTH * HEIGHT])
            cb, cr = (plane.repeat(2, 0).repeat(2, 1) for plane in chroma.reshape(2, HEIGHT // 2, WIDTH // 2))
            picture = cv2.cvtColor(cv2.merge([luma.reshape(HEIGHT, WIDTH), cr, cb]), cv2.COLOR_YCrCb2BGR)
            file.write(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes())


def view_map(subsampling: int = 1) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Returns OpenCV's remap tables for the view at yaw -36, for a plane with the given
    subsampling.
    """

    def matrix(focal: float, width: int, height: int) -> NDArray[np.float64]:
        focal, width, height = focal / subsampling, width // subsampling, height // subsampling
        return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])

    camera, view = matrix(WIDTH / np.pi, WIDTH, HEIGHT), matrix(960, 1920, 1080)
    turn, size = cv2.Rodrigues(np.array([0, np.radians(36), 0]))[0], (1920 // subsampling, 1080 // subsampling)
    x, y = cv2.fisheye.initUndistortRectifyMap(camera, np.zeros(4), turn, view, size, cv2.CV_32FC1)
    return x, y


@dataclass(frozen=True)
class Quality:
    size: int
    decibels: float

    def __str__(self) -> str:
        return f"{self.size} bytes, {self.decibels:.2f} dB"

    def excess(self, other: "Quality") -> tuple[float, float]:
        """Returns the differences in PSNR and in size, in units of their tolerances of 0.1 dB and
        2%.
        """
        return (self.decibels - other.decibels) / 0.1, (self.size / other.size - 1) / 0.02

    def distance(self, other: "Quality") -> float:
        """Returns the larger of the two differences. A result of at most 1 counts as equal quality."""
        return max(abs(part) for part in self.excess(other))


def quality(luma: NDArray[np.uint8], jpeg: Path) -> Quality:
    """Returns the size of a JPEG of the view at yaw -36, and the PSNR of its luma against OpenCV's
    warp.
    """
    expected = cv2.remap(luma.astype(np.float32), *view_map(), cv2.INTER_LINEAR)
    error = np.mean((expected - cv2.imread(str(jpeg), cv2.IMREAD_GRAYSCALE)) ** 2)
    return Quality(jpeg.stat().st_size, float(10 * np.log10(255**2 / error)))
