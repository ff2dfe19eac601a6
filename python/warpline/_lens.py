"""Lenses, which turn rays into positions on a frame and back."""

from __future__ import annotations

import functools
import os
from typing import Any, Callable, Sequence

import numpy as np

from . import _native
from ._specs import path_spec, size_of


class Lens:
    """A camera's lens, from a spec such as `equidistant,fov=190` or from a calibration file.

    The axes are OpenCV's: x right, y down and z forward. Pixel centres lie on integers.
    The methods take a `frame_size` as (width, height), whose default is the size that the lens was calibrated at. The
    lens is scaled to the frame, unless its numbers are in pixels and it states no size of its own.
    """

    def __init__(self, spec: str | os.PathLike[str]) -> None:
        self._spec = path_spec(spec, "lens")
        self._native = _native.Lens(self._spec)

    @property
    def spec(self) -> str:
        """The text that the lens was made from, which the command's `--lens` takes too."""
        return self._spec

    @property
    def frame_size(self) -> tuple[int, int] | None:
        """The (width, height) at which the lens was calibrated, if its file or its spec states that."""
        return self._native.frame_size

    def project(self, rays: Any, frame_size: Sequence[int] | None = None) -> Any:
        """Maps rays of shape (..., 3) to pixels of shape (..., 2). A ray that the lens does not see gives NaN."""
        return map_points(self._native.project, rays, 3, self._size(frame_size))

    def unproject(self, pixels: Any, frame_size: Sequence[int] | None = None) -> Any:
        """Maps pixels of shape (..., 2) to unit rays of shape (..., 3). A pixel that shows nothing gives NaN."""
        return map_points(self._native.unproject, pixels, 2, self._size(frame_size))

    def save(self, path: str | os.PathLike[str], frame_size: Sequence[int] | None = None) -> None:
        """Writes a calibration file: JSON or XML if the name says so, and otherwise YAML."""
        path = os.path.expanduser(path)
        folder = os.path.dirname(os.path.abspath(path))
        if not os.path.isdir(folder):
            raise FileNotFoundError(f"{folder} does not exist; make that folder first")
        self._native.save(path, self._size(frame_size))

    def _size(self, frame_size: Sequence[int] | None) -> tuple[int, int]:
        size = self.frame_size if frame_size is None else size_of(frame_size, "frame_size")
        if size is None:
            raise ValueError("this lens states no frame size; pass frame_size=(width, height)")
        return size

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Lens):
            return NotImplemented
        spec = self._native.standalone_spec()
        return self._native == other._native or (spec is not None and spec == other._native.standalone_spec())

    def __hash__(self) -> int:
        return hash(self.frame_size)

    def __copy__(self) -> Lens:
        return self

    def __deepcopy__(self, memo: object) -> Lens:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle holds the numbers, because the file may have changed or be out of reach when it is loaded.
        spec = self._native.standalone_spec()
        if spec is None:
            raise TypeError(f"cannot pickle {self!r}, which depends on the frame's size; add ,size=WIDTHxHEIGHT to it")
        return Lens, (spec,)

    def __str__(self) -> str:
        return self._spec

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._spec!r})"


def real_array(values: Any, what: str) -> Any:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{what} must be real numbers, not {array.dtype}")
    return array


def map_points(function: Callable[..., Any], points: Any, columns: int, frame_size: tuple[int, int]) -> Any:
    array = real_array(points, "the points")
    if array.shape[-1:] != (columns,):
        raise ValueError(f"the points must have the shape (..., {columns}), not {array.shape}")
    rows = function(np.require(array.reshape(-1, columns), np.float64, ["C", "A"]), frame_size)
    return rows.reshape(array.shape[:-1] + rows.shape[1:])


def as_lens(lens: Any) -> Lens:
    """Reads a `lens=` argument. A spec is parsed once, and a calibration file again only when it has changed."""
    if isinstance(lens, Lens):
        return lens
    spec = path_spec(lens, "lens")
    path = spec
    while True:
        try:
            file = os.stat(path)
            return cached_lens(spec, (file.st_dev, file.st_ino, file.st_mtime_ns, file.st_size))
        except OSError:
            # Keys may follow a file's name, which may have commas of its own.
            path, comma, _ = path.rpartition(",")
            if not comma:
                return cached_lens(spec, None)


@functools.lru_cache(maxsize=64)
def cached_lens(spec: str, file_version: object) -> Lens:
    return Lens(spec)
