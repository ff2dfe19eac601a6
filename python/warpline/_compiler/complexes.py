"""Arithmetic of complex numbers, as pairs of floats."""

from __future__ import annotations

from typing import Any

from .arithmetic import refuse
from .builder import Builder
from .dtypes import WEAK, promote
from .nodes import Node
from .values import Complex, all_weak, cast, constant_of, is_complex, number, type_of

_MAX_MULTIPLIED_POWER = 100


def _part_type(*values: Any) -> str:
    return promote(["float", *(type_of(value.real if is_complex(value) else value) for value in values)])


def _parts(builder: Builder, value: Any, dtype: str) -> tuple[Node, Node]:
    real, imag = (value.real, value.imag) if is_complex(value) else (value, 0.0)
    return cast(builder, real, dtype), cast(builder, imag, dtype)


def _pair(parts: tuple[Node, Node], dtype: str) -> Complex:
    return Complex(number(parts[0], dtype in WEAK), number(parts[1], dtype in WEAK))


def with_parts_of(builder: Builder, value: Any, dtype: str) -> Complex:
    """A real or complex number as a complex one whose parts have the type `dtype`."""
    return _pair(_parts(builder, value, dtype), dtype)


def unary(builder: Builder, operation: str, value: Any) -> Any:
    """The value of "negative", "positive", "absolute" or "conjugate"."""
    dtype = _part_type(value)
    a, b = _parts(builder, value, dtype)
    if operation == "absolute":
        return number(a.apply("hypot", b), dtype in WEAK)
    if operation == "invert":
        raise refuse(operation, (value,), "Use .conjugate() for the conjugate.")
    return _pair((-a if operation == "negative" else a, b if operation == "positive" else -b), dtype)


def binary(builder: Builder, operation: str, left: Any, right: Any) -> Any:
    """The value of an operator with at least one complex operand."""
    dtype = _part_type(left, right)
    (a, b), (c, d) = _parts(builder, left, dtype), _parts(builder, right, dtype)
    if operation in ("equal", "not_equal"):
        same = a.equal(c) & b.equal(d)
        weak = all_weak(each.real if is_complex(each) else each for each in (left, right))
        return number(same if operation == "equal" else ~same, weak)
    if operation in ("add", "subtract"):
        result = a.apply(operation, c), b.apply(operation, d)
    elif operation in ("multiply", "divide") and not is_complex(right):
        result = a.apply(operation, c), b.apply(operation, c)
    elif operation == "multiply":
        result = _multiply(a, b, c, d) if is_complex(left) else (a * c, a * d)
    elif operation == "divide":
        result = _divide(a, b, c, d)
    elif operation == "power":
        count = constant_of(right)
        if count is not None and abs(count) <= _MAX_MULTIPLIED_POWER and count == int(count):
            result = _whole_power(a, b, int(count))
        else:
            result = _power(a, b, c, d)
    else:
        raise refuse(operation, (left, right), "Use the .real, .imag or abs() of the complex number.")
    return _pair(result, dtype)


def _multiply(a: Node, b: Node, c: Node, d: Node) -> tuple[Node, Node]:
    return a * c - b * d, a * d + b * c


def _divide(a: Node, b: Node, c: Node, d: Node) -> tuple[Node, Node]:
    """Smith's method, which does not overflow in squaring the divisor."""
    wide = abs(c) >= abs(d)
    large, small = wide.where(c, d), wide.where(d, c)
    ratio = large.equal(0).where(0, small / large)
    scale = large + small * ratio
    return wide.where(a + b * ratio, a * ratio + b) / scale, wide.where(b - a * ratio, b * ratio - a) / scale


def _whole_power(a: Node, b: Node, count: int) -> tuple[Node, Node]:
    if count < 0:
        return _divide(a.like(1), a.like(0), *_whole_power(a, b, -count))
    if count <= 1:
        return (a, b) if count else (a.like(1), a.like(0))
    if count % 2:
        return _multiply(a, b, *_whole_power(a, b, count - 1))
    half = _whole_power(a, b, count // 2)
    return _multiply(*half, *half)


def _power(a: Node, b: Node, c: Node, d: Node) -> tuple[Node, Node]:
    length, angle = a.apply("hypot", b), b.apply("arctan2", a)
    size, phase = length.apply("power", c), angle * c
    if not (d.is_constant and d.value == 0):
        size = size / (angle * d).apply("exp")
        phase = phase + length.equal(0).where(0, d * length.apply("log"))
    return size * phase.apply("cos"), size * phase.apply("sin")
