"""The `dewarp` function, which makes one view of one picture."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from . import _native
from ._lens import Lens, as_lens
from ._specs import mount_spec, view_keys


def dewarp(
    image: Any,
    lens: Lens | str | os.PathLike[str] | None = None,
    *,
    mount: str | None = None,
    target: str | None = None,
    device: bool | None = None,
    out: Any = None,
    **view: Any,
) -> Any:
    """Returns one view of a picture of shape (height, width) or (height, width, channels), with its channels and type.

    The other keywords are a view's keys, such as `yaw`, `pitch`, `fov`, `size=(width, height)` and `projection`.
    `sampling="nearest"` copies pixels without mixing them, for labels and depth. What the lens does not see is 0.
    A label map lines up with its photo only if both calls name the lens, since `auto` looks at each picture.

    A device array is dewarped where it lies, and gives a `DeviceArray`. Any other array is dewarped on the CPU unless
    `target` names a GPU, and gives a NumPy array. `device` chooses the kind of the result instead.
    """
    if isinstance(image, (str, os.PathLike)):
        raise TypeError("image must be an array; warpline.open reads a file")
    if image is None:
        raise TypeError("image is None, which cv2.imread returns for a file that it cannot read; check the path")
    if device is not None and not isinstance(device, bool):
        raise TypeError('device must be True or False; target="cuda:N" chooses the GPU')
    native = as_lens("auto" if lens is None else lens)._native
    setup = (native, mount_spec(mount), view_keys(view), target)
    # The native module has no 16-bit floats, and float32 holds every one of them.
    if isinstance(image, np.ndarray) and image.dtype.char == "e" and not device and out is None:
        return _native.dewarp(image.astype(np.float32), *setup, False, None).astype(np.float16)
    return _native.dewarp(image, *setup, device, out)
