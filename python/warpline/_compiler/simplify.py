"""Local rewrites of nodes. Each keeps the exact result, including infinities, NaN and the sign of zero."""

from __future__ import annotations

import math

import numpy as np

from .dtypes import FLOATS, LIMITS, UNSIGNED, fits
from .nodes import COMPARISONS, Node

_COMMUTATIVE = ("add", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor", "equal", "not_equal")
# NumPy lacks these, or gives them other operands than the program does.
_NOT_FOLDED = ("erf", "erfc", "gamma", "lgamma", "ldexp")


def simplify(operation: str, dtype: str, operands: tuple[Node, ...]) -> Node | None:
    """A simpler node for this operation, if there is one."""
    if operation == "cast":
        return _cast(operands[0], dtype)
    if operation == "where":
        return _where(*operands)
    first, last = operands[0], operands[-1]
    if first.is_constant and last.is_constant:
        return _fold(operation, dtype, operands)
    if len(operands) == 1:
        return _unary(operation, first)
    if operation in _COMMUTATIVE and not last.is_constant and (first.is_constant or first.number > last.number):
        return last.apply(operation, first)
    if first.dtype in FLOATS:
        return _float_by_constant(operation, first, last.value) if last.is_constant else None
    if operation in COMPARISONS:
        return _compare_integers(operation, first, last)
    return _integer_by_constant(operation, first, last.value) if last.is_constant else None


def _fold(operation: str, dtype: str, operands: tuple[Node, ...]) -> Node | None:
    if operation in _NOT_FOLDED or (operation == "power" and operands[1].low < 0):
        return None
    with np.errstate(all="ignore"):
        result = getattr(np, operation)(*(np.dtype(each.dtype).type(each.value) for each in operands))
    return operands[0].graph.constant(result.item(), dtype)


def _cast(source: Node, dtype: str) -> Node | None:
    if source.is_constant:
        value = source.value
        if source.dtype in FLOATS and dtype not in FLOATS and dtype != "bool":
            low, high = LIMITS["uint64" if dtype == "uint64" else "int64"]
            value = 0 if math.isnan(value) else max(low, min(high, value))
        elif dtype == "float32" and source.dtype not in FLOATS:
            # Going through a Python float would round twice.
            value = np.array(value, source.dtype).astype(dtype).item()
        return source.graph.constant(value, dtype)
    if source.operation == "cast" and _keeps_value(source.operands[0], source.dtype):
        return source.operands[0].cast(dtype)
    if source.operation == "where" and source.operands[1].is_constant and source.operands[2].is_constant:
        condition, if_true, if_false = source.operands
        return condition.where(if_true.cast(dtype), if_false.cast(dtype))
    return source.not_equal(0) if dtype == "bool" else None


def _keeps_value(source: Node, dtype: str) -> bool:
    if source.dtype in FLOATS:
        return dtype == "float64"
    return dtype not in FLOATS and fits(source.low, source.high, dtype)


def _where(condition: Node, if_true: Node, if_false: Node) -> Node | None:
    if condition.is_constant:
        return if_true if condition.value else if_false
    if if_true is if_false:
        return if_true
    if condition.operation == "invert":
        return condition.operands[0].where(if_false, if_true)
    if if_true.dtype == "bool":
        if if_true is condition or if_true.low == 1:
            return condition | if_false
        if if_false is condition or if_false.high == 0:
            return condition & if_true
        if if_true.high == 0:
            return ~condition & if_false
        if if_false.low == 1:
            return ~condition | if_true
    return None


def _unary(operation: str, operand: Node) -> Node | None:
    if operation in ("invert", "negative") and operand.operation == operation:
        return operand.operands[0]
    if operation == "absolute" and operand.dtype not in FLOATS and operand.low >= 0:
        return operand
    if operation == "invert" and operand.operation in COMPARISONS:
        left, right = operand.operands
        if operand.operation in ("equal", "not_equal"):
            return left.not_equal(right) if operand.operation == "equal" else left.equal(right)
        if left.dtype not in FLOATS:
            return right <= left if operand.operation == "less" else right < left
    return None


def _float_by_constant(operation: str, left: Node, right: float) -> Node | None:
    if operation in ("multiply", "divide") and right == 1:
        return left
    if operation == "divide" and abs(math.frexp(right)[0]) == 0.5 and 2.0**-126 <= abs(right) <= 2.0**126:
        return left * (1 / right)
    # Adding +0.0 is not a no-op, since it turns -0.0 into +0.0.
    if right == 0 and operation == ("add" if math.copysign(1, right) < 0 else "subtract"):
        return left
    return None


def _compare_integers(operation: str, left: Node, right: Node) -> Node | None:
    answer = None
    if left is right:
        answer = operation in ("less_equal", "equal")
    elif left.high < right.low or (left.high == right.low and operation == "less_equal"):
        answer = operation != "equal"
    elif left.low > right.high or (left.low == right.high and operation == "less"):
        answer = operation == "not_equal"
    return None if answer is None else left.graph.constant(answer, "bool")


def _integer_by_constant(operation: str, left: Node, right: int) -> Node | None:
    if right == 0:
        if operation in ("add", "subtract", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"):
            return left
        if operation in ("multiply", "bitwise_and"):
            return left.like(0)
    if right == (LIMITS[left.dtype][1] if left.dtype in UNSIGNED or left.dtype == "bool" else -1):
        if operation in ("bitwise_and", "bitwise_or"):
            return left if operation == "bitwise_and" else left.like(right)
    if right == 1 and operation == "multiply":
        return left
    if right > 0 and right & (right - 1) == 0:
        if operation == "floor_divide":
            return left >> (right.bit_length() - 1)
        if operation == "remainder":
            return left & (right - 1)
    if (operation == "minimum" and left.high <= right) or (operation == "maximum" and left.low >= right):
        return left
    return None
