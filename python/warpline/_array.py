"""The device array: an array that stays on the GPU between calls, with NumPy's slicing and operators."""

from __future__ import annotations

import functools
from math import prod
from typing import Any, Callable, Iterator

import numpy as np

from . import _native, _reductions
from ._indexing import index_view, integers, resolve_shape
from ._vectorize import DEFAULT_MAX_ITERATIONS, Vectorized

# The preview in `repr` is left out for larger arrays, since it copies them to the host.
MAX_SHOWN_ELEMENTS = 1 << 20

# Our version of each of NumPy's functions, and the keywords that it takes.
REDUCTIONS: dict[Any, tuple[Callable[..., Any], set[str]]] = {
    np.sum: (_reductions.sum, {"axis", "dtype", "keepdims"}),
    **dict.fromkeys([np.min, np.amin], (_reductions.min, {"axis", "keepdims"})),
    **dict.fromkeys([np.max, np.amax], (_reductions.max, {"axis", "keepdims"})),
    np.cumsum: (_reductions.cumsum, {"axis", "dtype"}),
    np.sort: (_reductions.sort, {"axis", "kind", "stable"}),
    np.argsort: (_reductions.argsort, {"axis", "kind", "stable"}),
}
# These write to their first argument, so on a copy they would seem to do nothing.
WRITING = (np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal)


@functools.lru_cache(maxsize=None)
def elementwise(function: Any, arity: int) -> Vectorized:
    """Returns a NumPy function or type as a vectorized function of `arity` arguments."""
    forms: list[Callable[..., Any]]
    forms = [lambda a: function(a), lambda a, b: function(a, b), lambda a, b, c: function(a, b, c)]
    return Vectorized(forms[arity - 1], None, None, DEFAULT_MAX_ITERATIONS)


def binary(ufunc: Any) -> Callable[[DeviceArray, Any], DeviceArray]:
    return lambda self, other: elementwise(ufunc, 2)(self, other)


def reflected(ufunc: Any) -> Callable[[DeviceArray, Any], DeviceArray]:
    return lambda self, other: elementwise(ufunc, 2)(other, self)


def in_place(ufunc: Any) -> Callable[[DeviceArray, Any], DeviceArray]:
    return lambda self, other: elementwise(ufunc, 2)(self, other, out=self)


def arithmetic(ufunc: Any) -> tuple[Any, Any, Any]:
    return binary(ufunc), reflected(ufunc), in_place(ufunc)


def unary(ufunc: Any) -> Callable[[DeviceArray], DeviceArray]:
    return lambda self: elementwise(ufunc, 1)(self)


class DeviceArray(_native.Array):
    """An array on a GPU, or on the CPU if there is none. `to_device`, `empty` and `zeros` make one.

    `numpy.asarray` copies it to the host. PyTorch's and CuPy's `from_dlpack` share it with no copy.
    """

    __slots__ = ("__weakref__",)

    @property
    def dtype(self) -> Any:
        return np.dtype(self._dtype_name)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def itemsize(self) -> int:
        return int(self.dtype.itemsize)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        # With this, NumPy would share an array on the CPU, and a program would then behave otherwise than on a GPU.
        raise AttributeError("a device array has no __array_interface__")

    @property
    def T(self) -> DeviceArray:
        return self.transpose()

    def transpose(self, *axes: Any) -> DeviceArray:
        """Returns a view with the axes in this order, or in reverse."""
        order = [axis + self.ndim if axis < 0 else axis for axis in integers(axes)] or list(range(self.ndim))[::-1]
        if sorted(order) != list(range(self.ndim)):
            raise ValueError(f"{axes} is no order of the array's {self.ndim} axes")
        return self._view(0, [self.shape[axis] for axis in order], [self.strides[axis] for axis in order])

    def reshape(self, *shape: Any) -> DeviceArray:
        """Returns a view with another shape, or a copy if the array is not contiguous."""
        lengths = resolve_shape(integers(shape), self.size)
        return (self if self._is_contiguous else self.copy())._view(0, lengths, None)

    def ravel(self) -> DeviceArray:
        return self.reshape(self.size)

    def flatten(self) -> DeviceArray:
        return self.copy().ravel()

    def astype(self, dtype: Any) -> DeviceArray:
        """Returns a copy with another type."""
        converted: DeviceArray = elementwise(np.dtype(dtype).type, 1)(self)
        return converted

    sum, min, max, cumsum = _reductions.sum, _reductions.min, _reductions.max, _reductions.cumsum
    argsort = _reductions.argsort

    def tolist(self) -> Any:
        return self.copy_to_host().tolist()

    def item(self) -> Any:
        """Returns the only element as a Python number."""
        if self.size != 1:
            raise ValueError(f"an array of {self.size} elements is not one number; reduce it, or take one element")
        return self.copy_to_host().item()

    def __getitem__(self, key: Any) -> DeviceArray:
        return self._view(*index_view(self.shape, self.strides, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        view = self[key]
        # As in NumPy, the value may have extra leading axes of length 1.
        elementwise(self.dtype.type, 1)(value, out=view[(None,) * (getattr(value, "ndim", 0) - view.ndim)])

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[DeviceArray]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError("only a device array of one integer, with no axes, can be an index")
        return int(self.item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a device array cannot become a NumPy array without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """Runs a plain call of one of NumPy's ufuncs on the device. Its reductions work on a copy on the host."""
        if method == "__call__" and ufunc.nout == 1 and not ufunc.signature and options.keys() <= {"out"}:
            return elementwise(ufunc, len(inputs))(*inputs, **options)
        if method == "at" or any(isinstance(out, DeviceArray) for out in options.get("out", ())):
            return NotImplemented
        return getattr(ufunc, method)(*on_host(inputs), **on_host(options))

    def __array_function__(self, function: Any, types: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Runs on the device those of NumPy's functions that we have, if they are called in a way that we support."""
        if function in (np.where, np.clip) and len(arguments) == 3 and not options:
            if all(argument is not None for argument in arguments):
                return elementwise(function, 3)(*arguments)
        elif function in REDUCTIONS and len(arguments) <= 2 and options.keys() <= REDUCTIONS[function][1]:
            return REDUCTIONS[function][0](*arguments, **options)
        elif function in (np.shape, np.ndim, np.size) and len(arguments) == 1 and not options:
            return getattr(self, function.__name__)
        if isinstance(options.get("out"), DeviceArray) or (function in WRITING and arguments[0] is self):
            return NotImplemented
        return function(*on_host(arguments), **on_host(options))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the elements. They are loaded on the default device, or on the CPU if they came from there."""
        return _load, (self.copy_to_host(), "cpu" if self.device == "cpu" else None)

    def __repr__(self) -> str:
        details = f"shape={self.shape}, dtype={self.dtype}, device={self.device!r}"
        if self.size > MAX_SHOWN_ELEMENTS:
            return f"DeviceArray({details})"
        return f"DeviceArray({np.array2string(self.copy_to_host(), separator=', ', prefix='DeviceArray(')}, {details})"

    __add__, __radd__, __iadd__ = arithmetic(np.add)
    __sub__, __rsub__, __isub__ = arithmetic(np.subtract)
    __mul__, __rmul__, __imul__ = arithmetic(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = arithmetic(np.true_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = arithmetic(np.floor_divide)
    __mod__, __rmod__, __imod__ = arithmetic(np.remainder)
    __pow__, __rpow__, __ipow__ = arithmetic(np.power)
    __and__, __rand__, __iand__ = arithmetic(np.bitwise_and)
    __or__, __ror__, __ior__ = arithmetic(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = arithmetic(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = arithmetic(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = arithmetic(np.right_shift)
    __lt__, __le__, __gt__, __ge__ = (
        binary(np.less),
        binary(np.less_equal),
        binary(np.greater),
        binary(np.greater_equal),
    )
    __eq__, __ne__ = binary(np.equal), binary(np.not_equal)  # type: ignore[assignment]
    __neg__, __pos__, __abs__, __invert__ = unary(np.negative), unary(np.positive), unary(np.absolute), unary(np.invert)


def on_host(value: Any) -> Any:
    """Replaces each device array among a call's arguments by a copy on the host."""
    if isinstance(value, (list, tuple)):
        return [on_host(item) for item in value] if isinstance(value, list) else tuple(map(on_host, value))
    if isinstance(value, dict):
        return {key: on_host(item) for key, item in value.items()}
    return value.copy_to_host() if isinstance(value, DeviceArray) else value


def _load(values: Any, target: str | None) -> DeviceArray:
    return _native.to_device(values, target)
