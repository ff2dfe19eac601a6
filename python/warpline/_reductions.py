"""NumPy's `sum`, `min`, `max`, `cumsum`, `sort`, `argsort` and `histogram`, on the GPU or on all cores.

The native module works along the middle axis of a contiguous array with three axes. This file brings arrays into that
form.
"""

from __future__ import annotations

import builtins
import operator
from math import prod
from typing import Any, Sequence

import numpy as np

from . import _native

SORT_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def _as_array(value: Any) -> Any:
    """Returns a NumPy array or a `DeviceArray`, which have the same attributes and methods for all that follows."""
    return value if type(value) is np.ndarray or isinstance(value, _native.Array) else _native.as_array(value)


def _axis_index(axis: Any, ndim: int) -> int:
    index = operator.index(axis)
    if not -ndim <= index < ndim:
        # NumPy 1.25 moved this exception.
        raise getattr(np, "exceptions", np).AxisError(index, ndim)
    return index % ndim


def _memory_order(array: Any) -> list[int]:
    """Returns the axes with the longest stride first, the order in which a transposed array is contiguous."""
    strides = array.strides
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def _transposed(array: Any, order: Sequence[int]) -> Any:
    return array if list(order) == sorted(order) else array.transpose(order)


def _along(operation: str, array: Any, order: list[int], axes: Sequence[int], target: str | None) -> Any:
    """Runs an operation along `axes`, which are neighbours in `order`, on the array with its axes in that order."""
    shape = array.shape
    lengths = [shape[axis] for axis in order]
    start = builtins.min((order.index(axis) for axis in axes), default=0)
    end = start + len(axes)
    kept = order[:start] + order[end:] if operation in ("sum", "min", "max") else order
    result = _native.along_axis(
        operation,
        _transposed(array, order),
        (prod(lengths[:start]), prod(lengths[start:end]), prod(lengths[end:])),
        [shape[axis] for axis in kept],
        target,
        isinstance(array, _native.Array) and bool(kept),
    )
    return _transposed(result, [kept.index(axis) for axis in sorted(kept)])


def _reduce(operation: str, array: Any, axis: Any, keepdims: bool, target: str | None) -> Any:
    shape, order = array.shape, _memory_order(array)
    if axis is None or (not shape and axis in (0, -1)):
        axes = order
    else:
        axes = [_axis_index(one, len(shape)) for one in (axis if isinstance(axis, tuple) else (axis,))]
        if len(set(axes)) < len(axes):
            raise ValueError(f"the axes {axis} name one axis twice")
        places = sorted(order.index(one) for one in axes)
        if places and places[-1] - places[0] >= len(axes):
            order = [one for one in order if one not in axes] + [one for one in order if one in axes]
    if not keepdims or not shape:
        return _along(operation, array, order, axes, target)
    # An extra axis keeps the result an array, and so keeps it on its device.
    result = _along(operation, array[None], [0, *(one + 1 for one in order)], [one + 1 for one in axes], target)
    return result.reshape([1 if one in axes else length for one, length in enumerate(shape)])


def _in_type(array: Any, dtype: Any) -> Any:
    return array if dtype is None or array.dtype == dtype else array.astype(dtype)


def sum(
    a: Any,
    axis: int | tuple[int, ...] | None = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    target: str | None = None,
) -> Any:
    """Returns the sum of all elements, or along some axes.

    Integers give int64 or uint64 unless `dtype` is given, and wrap around. Floats are summed with about twice their
    precision, and rounded once.
    """
    return _in_type(_reduce("sum", _in_type(_as_array(a), dtype), axis, keepdims, target), dtype)


def min(a: Any, axis: int | tuple[int, ...] | None = None, *, keepdims: bool = False, target: str | None = None) -> Any:
    """Returns the least of all elements, or along some axes. It is NaN if any element is."""
    return _reduce("min", _as_array(a), axis, keepdims, target)


def max(a: Any, axis: int | tuple[int, ...] | None = None, *, keepdims: bool = False, target: str | None = None) -> Any:
    """Returns the greatest of all elements, or along some axes. It is NaN if any element is."""
    return _reduce("max", _as_array(a), axis, keepdims, target)


def _flattened(operation: str, array: Any, target: str | None) -> Any:
    size = array.size
    return _native.along_axis(operation, array, (1, size, 1), [size], target, isinstance(array, _native.Array))


def cumsum(a: Any, axis: int | None = None, dtype: Any = None, *, target: str | None = None) -> Any:
    """Returns the running sums of the flattened array, or along an axis. They have the type that `sum` gives."""
    array = _in_type(_as_array(a), dtype)
    if axis is None or (not array.ndim and axis in (0, -1)):
        return _in_type(_flattened("cumsum", array, target), dtype)
    return _in_type(_along("cumsum", array, _memory_order(array), [_axis_index(axis, array.ndim)], target), dtype)


def _sort(operation: str, a: Any, axis: int | None, kind: str | None, target: str | None) -> Any:
    if kind not in SORT_KINDS:
        raise ValueError(f"{kind!r} is no kind of sort; every sort here is stable, so leave it out")
    array = _as_array(a)
    if axis is None or (operation == "argsort" and not array.ndim and axis in (0, -1)):
        return _flattened(operation, array, target)
    index = _axis_index(axis, array.ndim)
    result = _along(operation, array, [*(one for one in range(array.ndim) if one != index), index], [index], target)
    # The copy makes the result contiguous.
    return result if index == array.ndim - 1 else result.copy()


def sort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None, target: str | None = None
) -> Any:
    """Returns a copy that is sorted along an axis, or flattened and sorted if `axis` is None.

    The sort is stable whatever `kind` and `stable` are. -0.0 equals 0.0, and every NaN comes last.
    """
    return _sort("sort", a, axis, kind, target)


def argsort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None, target: str | None = None
) -> Any:
    """Returns the int64 indices that put the array in the order of `sort`. The indices of equal elements ascend."""
    return _sort("argsort", a, axis, kind, target)


def histogram(
    a: Any, bins: Any = 10, range: tuple[Any, Any] | None = None, *, target: str | None = None
) -> tuple[Any, Any]:
    """Returns the int64 count of the elements in each bin, and the bins' edges.

    `bins` is a sequence of edges, or a number of equal bins in `range`, which by default runs from the least element to
    the greatest. A bin includes its lower edge, and the last one includes both.
    """
    given = _as_array(a)
    on_device = isinstance(given, _native.Array)
    array = _native.contiguous(_transposed(given, _memory_order(given)), target)
    dtype = np.dtype(np.uint8) if array.dtype == bool else array.dtype
    # NumPy chooses the edges, from as much of the array as they depend on.
    sample: Any = []
    if isinstance(bins, str):
        if on_device:
            raise TypeError(f"bins={bins!r} needs the elements on the host; pass a number of bins, or their edges")
        sample = given
    elif hasattr(bins, "__cuda_array_interface__"):
        bins = np.asarray(_as_array(bins))
    elif range is None and array.size and not np.ndim(bins):
        sample = [min(array, target=array.device), max(array, target=array.device)]
    edges = np.histogram_bin_edges(np.asarray(sample, dtype), bins, range)
    if len(edges) < 2:
        counts = _native.empty([0], "int64", array.device) if on_device else np.zeros(0, np.int64)
    else:
        # Only 64-bit integers lose anything as float64.
        are_integers = dtype.itemsize == 8 and np.result_type(dtype, edges.dtype).kind in "iu"
        exact = edges.astype(dtype if are_integers else np.float64)
        counts = _native.count_bins(array, exact.tobytes(), are_integers, on_device)
    return counts, _native.to_device(edges, array.device) if on_device else edges
