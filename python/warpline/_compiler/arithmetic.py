"""Arithmetic and comparisons of real numbers, with NumPy's types and results."""

from __future__ import annotations

from typing import Any

from . import integers
from .builder import Builder
from .dtypes import BOOLEAN, FLOAT, FLOATS, INTEGER, KIND, LIMITS, UNSIGNED, WEAK, fits, held_in, promote
from .errors import Unsupported
from .nodes import COMPARISONS, Node
from .values import NEGATIVE_POWER, Number, bounds, cast, convert, describe, estimate_of, number, type_of

SYMBOLS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "matmul": "@",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "power": "**",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "left_shift": "<<",
    "right_shift": ">>",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
    "negative": "-",
    "positive": "+",
    "invert": "~",
}
_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}
_LOGICAL = ("bitwise_and", "bitwise_or", "bitwise_xor")
_BITWISE = (*_LOGICAL, "left_shift", "right_shift")
_ON_BOOLS = {"add": "bitwise_or", "maximum": "bitwise_or", "multiply": "bitwise_and", "minimum": "bitwise_and"}
_BITWISE_REMEDY = "Bitwise operators take integers and bools. Convert with int(), or put comparisons in brackets."


def refuse(operation: str, operands: tuple[Any, ...], remedy: str) -> Unsupported:
    """The error for an operator that its operands do not have."""
    name = f"the operator {SYMBOLS[operation]}" if operation in SYMBOLS else operation
    return Unsupported(f"{name} on {' and '.join(map(describe, operands))}", remedy)


def unary(builder: Builder, operation: str, value: Any) -> Any:
    """The value of "negative", "positive", "invert" or "absolute"."""
    dtype = "int" if type_of(value) == "pybool" else type_of(value)
    if dtype == "bool" and operation == "negative":
        raise refuse(operation, (value,), "NumPy has no such operation. Use `not` or ~, or convert with int().")
    if KIND[dtype] == FLOAT and operation == "invert":
        raise refuse(operation, (value,), _BITWISE_REMEDY)
    if estimate := estimate_of(value):
        return integers.unary(operation, value, estimate)
    node = convert(builder, value, dtype)
    return number(node if operation == "positive" else node.apply(operation), dtype in WEAK)


def binary(builder: Builder, operation: str, left: Any, right: Any) -> Any:
    """The value of an operator, or of "minimum", "maximum" or "fmod"."""
    if operation in _MIRRORED:
        operation, left, right = _MIRRORED[operation], right, left
    dtype = promote((type_of(left), type_of(right)))
    if operation in COMPARISONS:
        return number(_compare(builder, operation, left, right, dtype), dtype in WEAK)
    if operation in _BITWISE and KIND[dtype] == FLOAT:
        mixed = KIND[type_of(left)] == KIND[type_of(right)] == INTEGER
        remedy = "No integer type holds both. Cast one of them, such as with np.uint64()."
        raise refuse(operation, (left, right), remedy if mixed else _BITWISE_REMEDY)
    if operation == "divide" and KIND[dtype] != FLOAT:
        dtype = "float" if dtype in WEAK else "float64"
    elif dtype == "bool" and operation in _ON_BOOLS:
        operation = _ON_BOOLS[operation]
    elif dtype == "bool" and operation == "subtract":
        # `(x > 0) - (x < 0)` is the usual way to write a sign in Python and Numba.
        if not all(type(each) is Number and each.node.operation != "input" for each in (left, right)):
            raise refuse(operation, (left, right), "NumPy has no such operation. Use ^, or convert with int().")
        dtype = "int"
    elif KIND[dtype] == BOOLEAN and operation not in _LOGICAL:
        dtype = "int" if dtype in WEAK else "int8"
    if dtype == "int" and operation == "power" and bounds(right)[0] < 0 and bounds(right)[1] <= 0:
        dtype = "float"
    if dtype == "int" and operation in ("add", "subtract", "multiply", *_LOGICAL):
        # Hash functions mix Python integers with constants that only uint64 holds, and keep the low 64 bits.
        if LIMITS["int64"][1] < max(bounds(left)[1], bounds(right)[1]) <= LIMITS["uint64"][1]:
            return number(cast(builder, left, "uint64").apply(operation, cast(builder, right, "uint64")))
    if dtype == "int" and integers.needs_estimate(operation, left, right):
        if operation != "power":
            return integers.binary(builder, operation, left, right)
        wrapped = _integer_power(integers.low_bits(builder, left), integers.low_bits(builder, right))
        return integers.power(builder, left, right, wrapped, _estimate_power(builder, left, right))
    if operation == "remainder" and dtype in UNSIGNED and type(right) is int and right == LIMITS[dtype][1] + 1:
        remedy = f"Write `& 0x{right - 1:X}` in place of the %"
        builder.fail(OverflowError, f"Python integer {right} out of bounds for {dtype}. {remedy}")
    a, b = convert(builder, left, dtype), convert(builder, right, dtype)
    return number(power(builder, a, b) if operation == "power" else a.apply(operation, b), dtype in WEAK)


def _compare(builder: Builder, operation: str, left: Any, right: Any, dtype: str) -> Node:
    if FLOAT in (KIND[type_of(left)], KIND[type_of(right)]):
        return cast(builder, left, dtype).apply(operation, cast(builder, right, dtype))
    # Integers compare exactly, whatever their types.
    if estimate_of(left) or estimate_of(right):
        return integers.compare(builder, operation, left, right)
    (a, b), (c, d) = bounds(left), bounds(right)
    if b < c or a > d:
        return builder.graph.constant(operation != "equal" if b < c else operation == "not_equal", "bool")
    for common in (held_in(dtype), "int64", "uint64"):
        if common not in FLOATS and fits(min(a, c), max(b, d), common):
            return cast(builder, left, common).apply(operation, cast(builder, right, common))
    # One side may be negative, and the other may be too large for int64.
    unsigned = cast(builder, left, "uint64").apply(operation, cast(builder, right, "uint64"))
    negative = cast(builder, left if a < 0 else right, "int64") < 0
    return negative.where(operation != "equal" if a < 0 else operation == "not_equal", unsigned)


def power(builder: Builder, base: Node, exponent: Node) -> Node:
    """`base ** exponent`, as products where they are within about two ULP of it."""
    count = exponent.value if exponent.is_constant else None
    if base.dtype not in FLOATS:
        builder.require(exponent >= 0, ValueError, NEGATIVE_POWER)
        return _integer_power(base, exponent)
    if count == 0.5:
        return base.apply("sqrt")
    if count in (0, 1, 2, 3, 4):
        return _product(base, int(count))
    if count in (-1, -2):
        return _product(base.like(1) / base, -int(count))
    return base.apply("power", exponent)


def _integer_power(base: Node, exponent: Node) -> Node:
    if exponent.is_constant and 0 <= exponent.value <= 64:
        return _product(base, exponent.value)
    return base.apply("power", exponent if exponent.low >= 0 else exponent.apply("maximum", 0))


def _estimate_power(builder: Builder, left: Any, right: Any) -> Node:
    """The power of two Python integers in float64. The usual bases need no call of the general function."""
    base, exponent = cast(builder, left, "float64"), cast(builder, right, "float64")
    if base.is_constant and base.value == -1:
        return (integers.low_bits(builder, right) & 1).equal(0).where(base.like(1), base)
    if base.is_constant and base.value == 2:
        return base.like(1).apply("ldexp", exponent)
    return power(builder, base, exponent)


def _product(base: Node, count: int) -> Node:
    if count <= 1:
        return base if count else base.like(1)
    half = _product(base, count // 2)
    return half * half * base if count % 2 else half * half
