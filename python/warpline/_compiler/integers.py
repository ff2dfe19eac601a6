"""Arithmetic of Python integers that may outgrow int64.

Such an integer keeps its low 64 bits, which is all that a hash needs, and an `Estimate` in float64, which is all that
a series needs. Whichever is not used is dropped as dead code. Counters and other plain sums never get an estimate.
"""

from __future__ import annotations

from typing import Any

from .bounds import exact_bounds
from .builder import Builder
from .dtypes import fits
from .nodes import Node
from .values import NEAR, Estimate, Number, bounds, cast, estimate_of, number, require_fit, size_of

_GROWING = ("multiply", "power", "left_shift")
_DIVIDING = ("floor_divide", "remainder", "right_shift")


def from_unsigned(node: Node) -> Any:
    """The Python integer with the value of a uint64."""
    if node.is_constant or fits(node.low, node.high, "int64"):
        return node.value if node.is_constant else number(node.cast("int64"), weak=True)
    return _estimated(node.cast("int64"), node.cast("float64"), node.graph.constant(True, "bool"), True)


def needs_estimate(operation: str, left: Any, right: Any) -> bool:
    """Whether int64 alone may give a wrong result for this operation on two Python integers."""
    if not (fits(*bounds(left), "int64") and fits(*bounds(right), "int64")):
        return False
    if estimate_of(left) or estimate_of(right):
        return operation in (*_GROWING, *_DIVIDING, "add", "subtract") or operation.startswith("bitwise")
    if operation == "power":
        size, (least, most) = max(map(abs, bounds(left))), bounds(right)
        return least < 0 or size ** min(most, 64) >= 1 << 63
    if operation in _GROWING:
        exact = exact_bounds(operation, (bounds(left), bounds(right)))
        return not (exact and fits(*exact, "int64"))
    return False


def unary(operation: str, value: Number, estimate: Estimate) -> Any:
    """The value of "negative", "positive", "invert" or "absolute"."""
    node, size = value.node, estimate.value
    if operation == "absolute":
        node, size = (size < 0).where(-node, node), abs(size)
    elif operation != "positive":
        node, size = node.apply(operation), -size if operation == "negative" else -size - 1
    return _estimated(node, size, estimate.is_whole, estimate.is_from_unsigned)


def power(builder: Builder, left: Any, right: Any, wrapped: Node, size: Node) -> Any:
    """`left ** right`, from its results in int64 and in float64. A negative exponent makes it a fraction."""
    require_fit(builder, right)
    whole = _is_whole(builder, left) & (cast(builder, right, "int64") >= 0)
    return _estimated(wrapped, size, whole, _is_from_unsigned(left))


def binary(builder: Builder, operation: str, left: Any, right: Any) -> Any:
    """The value of any other operation for which `needs_estimate` holds."""
    unsigned = _is_from_unsigned(left) or _is_from_unsigned(right)
    x, y = size_of(builder, left), size_of(builder, right)
    if operation in ("add", "subtract", "multiply"):
        node = low_bits(builder, left).apply(operation, low_bits(builder, right))
        whole = _is_whole(builder, left) & _is_whole(builder, right)
        result = _estimated(node, x.apply(operation, y), whole, unsigned)
        # A sum can cancel, so its estimate is corrected from the exact bits wherever they are complete.
        return (
            result if operation == "multiply" else _estimated(node, cast(builder, result, "float64"), whole, unsigned)
        )
    a, b = cast(builder, left, "int64"), cast(builder, right, "int64")
    node, always = a.apply(operation, b), builder.graph.constant(True, "bool")
    if operation == "left_shift":
        return _estimated(node, (b < 0).where(0, x.apply("ldexp", y)), always, unsigned)
    if operation in _DIVIDING:
        require_fit(builder, right)
        as_unsigned = (a < 0) & (b >= 0) & (abs(x - a.cast("uint64").cast("float64")) < NEAR) & unsigned
        if operation != "right_shift":
            # The remainder by a power of two needs only the low bits.
            is_mask = (b > 0) & (b & (b - 1)).equal(0) & (operation == "remainder")
            require_fit(builder, left, as_unsigned | is_mask)
        node = as_unsigned.where(a.cast("uint64").apply(operation, b.cast("uint64")).cast("int64"), node)
        is_negative = ~as_unsigned
    else:
        is_negative = (x < 0).apply(operation, y < 0)
    if not unsigned or operation == "remainder" or node.low >= 0:
        return number(node, weak=True)
    return _estimated(node, is_negative.where(node.cast("float64"), node.cast("uint64").cast("float64")), always, True)


def compare(builder: Builder, operation: str, left: Any, right: Any) -> Node:
    """Compares by the estimates where they are far apart, and otherwise by the exact difference."""
    x, y = size_of(builder, left), size_of(builder, right)
    difference = cast(builder, left, "int64") - cast(builder, right, "int64")
    return (abs(x - y) < NEAR).where(difference.apply(operation, 0), x.apply(operation, y))


def low_bits(builder: Builder, value: Any) -> Node:
    """The int64 of a Python integer, with no check that it is whole."""
    return value.node if estimate_of(value) else cast(builder, value, "int64")


def _is_whole(builder: Builder, value: Any) -> Node:
    estimate = estimate_of(value)
    return estimate.is_whole if estimate else builder.graph.constant(True, "bool")


def _is_from_unsigned(value: Any) -> bool:
    estimate = estimate_of(value)
    return bool(estimate and estimate.is_from_unsigned)


def _estimated(node: Node, size: Node, is_whole: Node, is_from_unsigned: bool) -> Any:
    if node.is_constant:
        return node.value
    return Number(node, "int", estimate=Estimate(size, is_whole, is_from_unsigned))
