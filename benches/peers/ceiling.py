"""The ceiling job that the comparisons share: four small views and a panorama from a 190° lens on a ceiling.

src/diagnose/bench/ceiling.rs and npp_ceiling.cuh describe the same job.
"""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE, LENS_FOV = 2560, 190
YAWS, PITCH, VIEW_SIZE, PANORAMA_SIZE = (0, 90, 180, 270), -45, (960, 540), (1920, 480)
VIEWS = {f"yaw{yaw}": f"yaw={yaw},pitch={PITCH},fov=90,size={VIEW_SIZE[0]}x{VIEW_SIZE[1]}" for yaw in YAWS}
VIEWS["panorama"] = f"projection=cylindrical,size={PANORAMA_SIZE[0]}x{PANORAMA_SIZE[1]}"
FLAGS = [f"--lens=equidistant,fov={LENS_FOV}", "--mount=ceiling"]
FLAGS += [f"--view=name={name},{view}" for name, view in VIEWS.items()]
# Two views of different parts of a photograph stay far below this.
MIN_DECIBELS = 30


def read_luma(path: Path) -> NDArray[np.float32]:
    """Returns the luma of a JPEG file, or of the first picture in an MJPEG file."""
    luma: NDArray[np.float32] = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE).astype(np.float32)
    return luma


def check_same_pictures(peer: str, pairs: dict[str, tuple[NDArray[np.float32], NDArray[np.float32]]]) -> str:
    """Exits unless warpline and the peer show the same in each view, and returns a note on how well they agree.

    The difference is blurred first, because only warpline removes aliases.
    """
    decibels = {}
    for name, (ours, theirs) in pairs.items():
        error = float(np.mean(cv2.GaussianBlur(ours - theirs, (0, 0), 2) ** 2))
        decibels[name] = 10 * np.log10(255**2 / max(error, 1e-3))
    figures = ", ".join(f"{name} {value:.1f} dB" for name, value in decibels.items())
    if min(decibels.values()) < MIN_DECIBELS:
        raise SystemExit(f"{peer} and warpline show different pictures in the ceiling job: {figures}")
    return f"After a blur, the ceiling job's views agree with those of {peer}: {figures}."
