"""Makes device arrays, and tells which device is in use."""

from __future__ import annotations

import os
from typing import Any, NamedTuple, Sequence

import numpy as np

from . import _native
from ._array import DeviceArray
from ._indexing import integers

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.note_fork)


class Backend(NamedTuple):
    """The processor that calls run on."""

    #: `cuda` or `cpu`.
    name: str
    #: `cuda:N` or `cpu`, as in `DeviceArray.device`.
    device: str
    #: The hardware, for people to read.
    description: str

    def __str__(self) -> str:
        return f"{self.device} ({self.description})"


def backend(target: str | None = None) -> Backend:
    """Returns the processor that a call on NumPy arrays runs on, with this `target`."""
    device, description = _native.describe_target(target)
    return Backend(device.partition(":")[0], device, description)


def to_device(array: Any, target: str | None = None) -> DeviceArray:
    """Copies an array to the GPU. One of PyTorch's or CuPy's that is already there is shared, and not copied."""
    return _native.to_device(array, target)


def empty(shape: int | Sequence[int], dtype: Any = "float64", target: str | None = None) -> DeviceArray:
    """Allocates a device array with arbitrary contents, such as for `out=`."""
    lengths = integers([shape])
    if any(length < 0 for length in lengths):
        raise ValueError(f"the shape {shape} has a negative length")
    return _native.empty(lengths, np.dtype(dtype).name, target)


def zeros(shape: int | Sequence[int], dtype: Any = "float64", target: str | None = None) -> DeviceArray:
    """Allocates a device array of zeros."""
    array = empty(shape, dtype, target)
    array[...] = False
    return array
