"""Python's operators on any values. Constants are folded with Python's own arithmetic."""

from __future__ import annotations

import operator
from enum import Enum
from typing import Any

import numpy as np

from . import arithmetic, complexes
from .builder import Builder
from .errors import Unsupported
from .joins import Conflict
from .nodes import Node
from .values import Number, Symbolic, adopt, cast, describe, is_complex, is_plain, is_real, number

PYTHON_OPERATORS: dict[str, Any] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "negative": operator.neg,
    "positive": operator.pos,
    "invert": lambda value: ~(int(value) if type(value) is bool else value),
    "absolute": abs,
}
_MAX_FOLDED_BITS = 1 << 14


def unary(builder: Builder, operation: str, value: Any) -> Any:
    if is_plain(value) and (operation != "invert" or isinstance(value, int)):
        return PYTHON_OPERATORS[operation](value)
    return (complexes if is_complex(value) else arithmetic).unary(builder, operation, value)


def binary(builder: Builder, operation: str, left: Any, right: Any) -> Any:
    if operation == "matmul":
        raise arithmetic.refuse(operation, (left, right), "The function sees single numbers, so use *.")
    if is_plain(left) and is_plain(right) and operation in PYTHON_OPERATORS:
        if type(left) is int and type(right) is int and _bits(operation, left, right) > _MAX_FOLDED_BITS:
            raise Unsupported(f"an integer of more than {_MAX_FOLDED_BITS:,} bits", "Use a float.")
        try:
            return PYTHON_OPERATORS[operation](left, right)
        except (ArithmeticError, TypeError, ValueError):
            # `1 / 0` must give what it would if the zero came at run time.
            pass
    if is_real(left) and is_real(right):
        return arithmetic.binary(builder, operation, left, right)
    if all(is_real(each) or is_complex(each) for each in (left, right)):
        return complexes.binary(builder, operation, left, right)
    if operation in ("equal", "not_equal"):
        same = _equal_objects(builder, left, right)
        return number(same if operation == "equal" else ~same, weak=True)
    if operation == "add" and isinstance(left, tuple) and isinstance(right, tuple):
        builder.spend(len(left) + len(right))
        return (*left, *right)
    remedy = "A vectorized function computes with single numbers."
    if hasattr(left, "shape") or hasattr(right, "shape"):
        remedy = "Pass the array as an argument, so that the function gets one element at a time."
    raise arithmetic.refuse(operation, (left, right), remedy)


def _bits(operation: str, left: int, right: int) -> int:
    """About how many bits the result has, for the operators that can make an integer grow quickly."""
    if operation == "power":
        return (abs(left).bit_length() - 1) * max(right, 0)
    if operation == "left_shift":
        return left.bit_length() + right
    return left.bit_length() + right.bit_length() if operation == "multiply" else 0


def _equal_objects(builder: Builder, left: Any, right: Any) -> Node:
    """Compares values that are not both numbers, such as tuples, or a captured option and a string."""
    if isinstance(left, (tuple, list)) and isinstance(right, (tuple, list)):
        same = builder.graph.constant(len(left) == len(right), "bool")
        for a, b in zip(left, right):
            same &= truth(builder, binary(builder, "equal", adopt(builder, a), adopt(builder, b)))
        return same
    for each in (left, right):
        if not (is_real(each) or each is None or isinstance(each, (str, tuple, type, Enum, np.dtype))):
            raise arithmetic.refuse("equal", (left, right), "Compare single numbers.")
    return builder.graph.constant(Number not in (type(left), type(right)) and left == right, "bool")


def identical(left: Any, right: Any) -> bool:
    """The value of `left is right`, which must be known now."""
    for each in (left, right):
        if isinstance(each, Conflict):
            raise each.error()
    if all(is_real(each) or is_complex(each) for each in (left, right)) and not (is_plain(left) and is_plain(right)):
        raise Unsupported("`is` between numbers", "Use ==.")
    return left is right


def truth(builder: Builder, value: Any) -> Node:
    """The bool that `if value:` tests."""
    if is_real(value):
        return cast(builder, value, "bool")
    if is_complex(value):
        return truth(builder, value.real) | truth(builder, value.imag)
    if isinstance(value, Symbolic) or hasattr(value, "shape"):
        raise Unsupported(f"{describe(value)} as a condition", "Test a single number.")
    return builder.graph.constant(bool(value), "bool")
