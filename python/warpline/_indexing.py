"""Works out the views that indexing and reshaping give, by NumPy's rules."""

from __future__ import annotations

import operator
from math import prod
from typing import Any, Sequence


def index_view(shape: Sequence[int], strides: Sequence[int], key: Any) -> tuple[int, list[int], list[int]]:
    """Returns the offset in bytes, the shape and the strides of `array[key]`."""
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis] or [len(items)]
    unnamed = len(shape) - sum(item is not None and item is not Ellipsis for item in items)
    if unnamed < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for an array with {len(shape)} axes")
    items[ellipses[0] : ellipses[0] + 1] = [slice(None)] * unnamed

    offset, axes = 0, iter(enumerate(zip(shape, strides)))
    view: list[tuple[int, int]] = []
    for item in items:
        if item is None:
            view.append((1, 0))
            continue
        axis, (length, stride) = next(axes)
        if isinstance(item, slice):
            taken = range(length)[item]
            offset += taken.start * stride if taken else 0
            view.append((len(taken), taken.step * stride if len(taken) > 1 else stride))
        elif isinstance(item, bool) or getattr(item, "ndim", 0) != 0 or not hasattr(item, "__index__"):
            raise IndexError(
                "a device array takes integers, slices, ... and None as indices; "
                "for a mask use np.where, and for a list of indices copy it to the host first"
            )
        elif -length <= operator.index(item) < length:
            offset += operator.index(item) % length * stride
        else:
            raise IndexError(f"index {item} is out of bounds for axis {axis} with size {length}")
    return offset, [length for length, _ in view], [stride for _, stride in view]


def integers(arguments: Sequence[Any]) -> list[int]:
    """Reads integers that are given one by one, or as one sequence."""
    is_sequence = len(arguments) == 1 and (isinstance(arguments[0], Sequence) or getattr(arguments[0], "ndim", 0) == 1)
    return [operator.index(item) for item in (arguments[0] if is_sequence else arguments)]


def resolve_shape(lengths: list[int], size: int) -> list[int]:
    """Replaces a length of -1 by the one that gives `size` elements, and checks the size."""
    known = prod(length for length in lengths if length != -1)
    shape = [size // known if length == -1 and known else length for length in lengths]
    if lengths.count(-1) > 1 or min(shape, default=0) < 0 or prod(shape) != size:
        raise ValueError(f"cannot reshape an array of size {size} into shape {tuple(lengths)}")
    return shape
