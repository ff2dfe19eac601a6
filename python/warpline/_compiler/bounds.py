"""Interval arithmetic on integers. Known bounds remove checks for overflow, negative exponents and bad indices."""

from __future__ import annotations

from collections.abc import Sequence

from .dtypes import LIMITS, fits


def bounds_of(operation: str, dtype: str, operands: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The least and greatest result of an operation on integers, given those of its operands."""
    exact = exact_bounds(operation, operands)
    return exact if exact and fits(*exact, dtype) else LIMITS[dtype]


def exact_bounds(operation: str, operands: Sequence[tuple[int, int]]) -> tuple[int, int] | None:
    """The bounds of the result if nothing wraps, or None if they are not known."""
    if len(operands) == 1:
        low, high = operands[0]
        if operation == "cast":
            return low, high
        if operation == "negative":
            return -high, -low
        if operation == "absolute":
            return max(0, low, -high), max(-low, high)
        return None
    (a, b), (c, d) = operands[-2:]
    if operation == "add":
        return a + c, b + d
    if operation == "subtract":
        return a - d, b - c
    if operation == "multiply":
        corners = (a * c, a * d, b * c, b * d)
        return min(corners), max(corners)
    if operation == "where":
        return min(a, c), max(b, d)
    if operation == "minimum":
        return min(a, c), min(b, d)
    if operation == "maximum":
        return max(a, c), max(b, d)
    if operation == "remainder" and c >= 0:
        return 0, max(0, d - 1)
    if operation == "floor_divide" and c > 0:
        return min(a // c, a // d), max(b // c, b // d)
    if operation == "right_shift" and c >= 0:
        return min(a >> min(c, 64), a >> min(d, 64)), max(b >> min(c, 64), b >> min(d, 64))
    if operation == "left_shift" and a >= 0 and c >= 0 and d < 64:
        return a << c, b << d
    if operation == "bitwise_and" and (a >= 0 or c >= 0):
        return 0, min(high for low, high in operands if low >= 0)
    if operation in ("bitwise_or", "bitwise_xor") and a >= 0 and c >= 0:
        return 0, (1 << max(b, d).bit_length()) - 1
    return None
