"""Fits a lens to pictures of a checkerboard, or to the straight edges in ordinary pictures."""

from __future__ import annotations

import os
import re
from typing import Any, Sequence

import numpy as np

from . import _native
from ._lens import Lens, real_array
from ._specs import mount_spec, path_spec, size_of


class Calibration(Lens):
    """A fitted lens, which `lens=` accepts and `save` writes to a file."""

    def __init__(self, spec: str, report: dict[str, Any]) -> None:
        super().__init__(spec)
        #: What `warpline calibrate --json` prints, such as `fx`, `uncertainty`, `notes` and what became of each photo.
        self.report = report

    @property
    def rms(self) -> float | None:
        """The error of the board's corners in pixels, or `None` for a fit without a board."""
        return self.report.get("rms")

    def __reduce__(self) -> tuple[Any, ...]:
        return Calibration, (self.spec, self.report)


def grey_picture(image: Any) -> tuple[tuple[int, int], bytes]:
    """Returns a picture's size and its grey bytes. The order of its colours does not matter."""
    array = real_array(image, "an image's samples")
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise ValueError(f"an image must be height x width, with 1, 3 or 4 channels or none, not {array.shape}")
    grey = array if array.ndim == 2 else array[..., :3].mean(axis=2, dtype=np.float32)
    if array.dtype != np.uint8:
        # The type does not tell the range, since a 12-bit camera gives uint16 and floats go up to 1 or to 255.
        grey = np.nan_to_num(grey.astype(np.float32), posinf=0).clip(0, None)
        # White is a high percentile, so that a hot pixel or a glint does not make all the rest dark.
        white = float(np.percentile(grey, 99.5)) or float(grey.max()) or 1
        grey = grey.clip(None, white) / white * 255
    if grey.dtype != np.uint8:
        grey = grey.round().astype(np.uint8)
    return (array.shape[1], array.shape[0]), grey.tobytes()


def is_one_image(images: Any) -> bool:
    shape = tuple(getattr(images, "shape", ()))
    return len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)


def with_keywords(message: str) -> str:
    """Rewrites the command's flags in a message as the keywords of `calibrate`."""
    message = re.sub(r"--board (\d+)x(\d+)", r"board=(\1, \2)", message)
    message = re.sub(r"--(model|mount|lens) (\w+(?:,\w+=\w+)*)", r'\1="\2"', message)
    return message.replace("--board", "`board`").replace("warpline calibrate --fov", "fov")


def calibrate(
    images: Any,
    board: Sequence[int] | str | None = None,
    model: str = "kb",
    *,
    fov: float | None = None,
    mount: str | None = None,
) -> Calibration:
    """Fits a lens to arrays, photos, folders, patterns, clips or a camera. `images` is one of those, or several.

    `board` counts a checkerboard's inner corners, as in (9, 6). Without it, the scene's straight edges are used, and
    the lens's stated `fov` and a rough `mount` help. Pictures that do not fix the lens raise a `ValueError`.
    """
    import json

    paths = (str, bytes, os.PathLike)
    inputs, pictures = [], []
    for image in [images] if isinstance(images, paths) or is_one_image(images) else images:
        if isinstance(image, paths):
            inputs.append(path_spec(image, "an input"))
        else:
            pictures.append(grey_picture(image))
    corners = board if board is None or isinstance(board, str) else "{}x{}".format(*size_of(board, "board"))
    try:
        spec, report = _native.calibrate(inputs, pictures, corners, model, fov, mount_spec(mount))
    except ValueError as error:
        error.args = (with_keywords(str(error)),)
        raise
    return Calibration(spec, json.loads(report))
