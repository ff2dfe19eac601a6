"""What a name can hold while a function is compiled, and conversions of numbers.

A value that is known at compile time is the Python object itself: a number, a module, a function. A tuple may hold
values of either sort. The classes here stand for the rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from .builder import Builder
from .dtypes import FLOATS, LIMITS, TYPES, WEAK, WEAK_OF, fits, held_in, promote
from .errors import Unsupported
from .nodes import Node

_PYTHON_TYPES = {bool: "pybool", int: "int", float: "float"}
NEGATIVE_POWER = "Integers to negative integer powers are not allowed. Make the base a float"
# An integer that has wrapped is off by at least 2**64, and its estimate by far less than this.
NEAR = 2.0**62


class Estimate(NamedTuple):
    """What is known of a Python integer beyond its low 64 bits. `integers` computes with these."""

    # The value in float64.
    value: Node
    # This is false where a negative exponent has made the value a fraction, which only `value` holds.
    is_whole: Node
    # Whether it comes from a uint64, so that it pays to divide and shift it as one.
    is_from_unsigned: bool


class Number:
    """A NumPy scalar, or a Python number (which has a weak type) that is known only at run time."""

    __slots__ = ("dtype", "estimate", "is_scalar_argument", "node")

    def __init__(
        self, node: Node, dtype: str, is_scalar_argument: bool = False, estimate: Estimate | None = None
    ) -> None:
        self.estimate = estimate
        self.node = node
        self.dtype = dtype
        # Whether this is a Python scalar that was passed to the vectorized function, and so is known at its launch.
        self.is_scalar_argument = is_scalar_argument


class Complex:
    """A complex number, as two real values of one float type."""

    __slots__ = ("imag", "real")

    def __init__(self, real: Any, imag: Any) -> None:
        self.real = real
        self.imag = imag


class Symbolic:
    """A value of the compiler's own that is not a number. Errors call it by `description`."""

    description = "this value"


def number(node: Node, weak: bool = False) -> Any:
    """The value of a node. A weak constant becomes a Python number again, so that Python's arithmetic folds it."""
    if not weak:
        return Number(node, node.dtype)
    return node.value if node.is_constant else Number(node, WEAK_OF[node.dtype])


def adopt(builder: Builder, thing: Any) -> Any:
    """The value of an object from outside the function."""
    if type(thing) in _PYTHON_TYPES:
        return thing
    if isinstance(thing, np.ndarray) and thing.ndim == 0:
        thing = thing[()]
    if isinstance(thing, np.generic):
        if thing.dtype.kind == "c":
            scalar: Any = thing
            return Complex(adopt(builder, scalar.real), adopt(builder, scalar.imag))
        dtype = thing.dtype.name
        if thing.dtype.kind == "f":
            dtype = "float32" if thing.dtype.itemsize <= 4 else "float64"
        return number(builder.graph.constant(thing.item(), dtype)) if dtype in TYPES else thing
    # Subclasses, such as the members of an IntEnum, count as plain numbers.
    plain: Any = next((each for each in (int, float, complex) if isinstance(thing, each)), None)
    return plain(thing) if plain else thing


def is_real(value: Any) -> bool:
    return type(value) is Number or type(value) in _PYTHON_TYPES


def is_complex(value: Any) -> bool:
    return type(value) in (Complex, complex)


def is_plain(value: Any) -> bool:
    """Whether `value` is a Python number that is known now."""
    return type(value) in _PYTHON_TYPES or type(value) is complex


def describe(value: Any) -> str:
    """A value in the user's words."""
    if is_real(value):
        return {"pybool": "bool"}.get(type_of(value), type_of(value))
    if is_complex(value):
        return "a complex number"
    if isinstance(value, Symbolic):
        return value.description
    if isinstance(value, ModuleType):
        return f"the module {value.__name__}"
    if callable(value) and hasattr(value, "__name__"):
        return f"the {'class' if isinstance(value, type) else 'function'} {value.__name__}"
    names = {type(None): "None", str: "a string", tuple: "a tuple or list", list: "a list", dict: "a dictionary"}
    if isinstance(value, np.ndarray):
        return "a whole array"
    return names.get(type(value), f"an object of type {type(value).__name__}")


def type_of(value: Any) -> str:
    """The type of a real number, which may be weak. Anything else is refused."""
    if type(value) is Number:
        return value.dtype
    if type(value) in _PYTHON_TYPES:
        return _PYTHON_TYPES[type(value)]
    remedy = "A vectorized function computes with single numbers."
    if is_complex(value):
        remedy = "Use its .real, its .imag or its abs()."
    elif hasattr(value, "shape"):
        remedy = "Pass the array as an argument, so that the function gets one element at a time."
    raise Unsupported(f"{describe(value)} where a real number is needed", remedy)


def all_weak(values: Iterable[Any]) -> bool:
    return all(type_of(value) in WEAK for value in values)


def common_type(values: Iterable[Any]) -> str:
    return promote(map(type_of, values))


def bounds(value: Any) -> tuple[int, int]:
    """The least and greatest value of an integer or a bool."""
    return (value.node.low, value.node.high) if type(value) is Number else (int(value), int(value))


def constant_of(value: Any) -> Any:
    """The Python number that a real value is known to be, or None."""
    if type(value) is Number:
        return value.node.value if value.node.is_constant else None
    return value if type(value) in _PYTHON_TYPES else None


def is_argument(value: Any) -> bool:
    return type(value) is Number and value.is_scalar_argument


def estimate_of(value: Any) -> Estimate | None:
    return value.estimate if type(value) is Number else None


def size_of(builder: Builder, value: Any) -> Node:
    """The float64 that is near an integer."""
    estimate = estimate_of(value)
    return estimate.value if estimate else cast(builder, value, "float64")


def require_whole(builder: Builder, value: Any) -> None:
    """Fails where a Python integer has become a fraction."""
    if estimate := estimate_of(value):
        builder.require(estimate.is_whole, ValueError, NEGATIVE_POWER)


def require_fit(builder: Builder, value: Any, unless: Node | bool = False, dtype: str = "int64") -> None:
    """Fails where a Python integer has outgrown `dtype`, which has 64 bits."""
    if estimate := estimate_of(value):
        fit = abs(estimate.value - cast(builder, value, dtype).cast("float64")) < NEAR
        message = f"Python integer out of bounds for {dtype}. Use a float, or mask it with & to keep its low bits"
        builder.require(fit | unless, OverflowError, message)


def cast(builder: Builder, value: Any, dtype: str) -> Node:
    """Converts a real number as `astype` does."""
    source, dtype = type_of(value), held_in(dtype)
    if type(value) is Number:
        node = value.node
        if value.estimate and (dtype in FLOATS or dtype == "bool"):
            size, rounded = value.estimate.value, node.cast("float64")
            return (value.estimate.is_whole & (abs(size - rounded) < NEAR)).where(rounded, size).cast(dtype)
        require_whole(builder, value)
        if source == "int" and dtype in FLOATS and node.operation == "cast" and node.operands[0].dtype in FLOATS:
            # `x - math.floor(x)` need not pass through int64, which is slow and cannot hold every whole float.
            whole = node.operands[0]
            node = (whole if whole.operation in ("floor", "ceil", "rint") else whole.apply("trunc")) + 0.0
        return node.cast(dtype)
    if source == "float":
        return builder.graph.constant(value, "float64").cast(dtype)
    try:
        return builder.graph.constant(value, dtype)
    except OverflowError:
        builder.fail(OverflowError, "int too large to convert to float")


def convert(builder: Builder, value: Any, dtype: str) -> Node:
    """Converts an operand to the type of its operation. As in NumPy, a Python integer must fit that type."""
    dtype = held_in(dtype)
    if estimate_of(value) and dtype not in FLOATS and dtype != "bool":
        require_fit(builder, value, dtype="uint64" if dtype == "uint64" else "int64")
        if dtype == "uint64":
            return cast(builder, value, dtype)
    if type_of(value) == "int" and dtype not in FLOATS and dtype != "bool" and not fits(*bounds(value), dtype):
        if type(value) is int:
            shown = value if value.bit_length() < 200 else f"of {math.ceil(math.log10(abs(value)))} digits"
            builder.fail(OverflowError, f"Python integer {shown} out of bounds for {dtype}")
        low, high = LIMITS[dtype][0], min(LIMITS[dtype][1], LIMITS["int64"][1])
        message = f"Python integer out of bounds for {dtype}"
        if is_argument(value) and builder.block.always_runs:
            if not any(known[:3] == (value.node.value, low, high) for known in builder.ranges):
                builder.ranges.append((value.node.value, low, high, builder.located(message)))
        else:
            builder.require((value.node >= low) & (value.node <= high), OverflowError, message)
    return cast(builder, value, dtype)


def strengthen(builder: Builder, value: Any) -> Any:
    """The NumPy scalar that `np.asarray` would make of a real number."""
    dtype = type_of(value)
    if type(value) is int and value > LIMITS["int64"][1]:
        dtype = "uint64"
    return number(convert(builder, value, dtype))
