"""Follows the pixels of a view to the camera's frame, into the room and to the floor."""

from __future__ import annotations

import math
import os
from typing import Any, NamedTuple, Sequence

import numpy as np

from . import _native
from ._lens import Lens, as_lens, real_array
from ._specs import mount_spec, view_keys


class Location(NamedTuple):
    """The place that a pixel shows. For arrays of pixels each field is an array, with NaN in place of `None`."""

    #: The (x, y) on the camera's frame, or `None` if the camera does not see the place.
    frame: Any
    #: The unit ray in the room's axes.
    ray: Any
    #: The yaw at which a flat view has the place at its centre, in degrees.
    yaw: Any
    #: The pitch at which a flat view has the place at its centre, in degrees.
    pitch: Any
    #: Metres (right, forward) from the point below the camera, or `None` without a mount's height or above the horizon.
    floor: Any


def locate_with(locator: _native.Locator, x: Any, y: Any) -> Location:
    x, y = real_array(x, "x"), real_array(y, "y")
    if x.ndim == y.ndim == 0:
        row = tuple(locator.one(float(x), float(y)))
        frame, floor = [None if math.isnan(point[0]) else point for point in (row[:2], row[7:])]
        return Location(frame, row[2:5], row[5], row[6], floor)
    pixels = np.empty(np.broadcast(x, y).shape + (2,))
    pixels[..., 0], pixels[..., 1] = x, y
    rows = locator.many(pixels.reshape(-1, 2)).reshape(pixels.shape[:-1] + (9,))
    return Location(rows[..., :2], rows[..., 2:5], rows[..., 5], rows[..., 6], rows[..., 7:])


def locate(
    x: Any,
    y: Any,
    *,
    lens: Lens | str | os.PathLike[str],
    frame_size: Sequence[int] | None = None,
    mount: str | None = None,
    **view: Any,
) -> Location:
    """Returns the place that the pixel (x, y) shows in the view that the other keywords describe, as for `dewarp`.

    `x` and `y` may be arrays, which broadcast. A pixel outside the view is a `ValueError`, or NaN in an array. With
    `projection="source"`, the pixels are those of the camera's frame.
    """
    lens = as_lens(lens)
    # Only `dewarp` knows this way of sampling, which moves no pixel.
    if str(view.get("sampling")).strip().lower() == "nearest":
        del view["sampling"]
    return locate_with(_native.Locator(view_keys(view), lens._native, mount_spec(mount), lens._size(frame_size)), x, y)
