"""The graph of values. Operations are pure, so equal ones are one node, and a node has no block until the end."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any

from .bounds import bounds_of
from .dtypes import BITS, FLOATS, LIMITS, wrap

COMPARISONS = ("less", "less_equal", "equal", "not_equal")


class Node:
    """One value of one type. Its operators build more nodes, and take plain numbers as constants of that type."""

    __slots__ = ("dtype", "graph", "high", "low", "number", "operands", "operation", "value")

    def __init__(self, graph: Graph, operation: str, dtype: str, operands: tuple[Node, ...], value: Any = None) -> None:
        self.graph = graph
        # One of the program's operations, or "phi" for a block's parameter.
        self.operation = operation
        self.dtype = dtype
        self.operands = operands
        # A constant's number, or an input's position.
        self.value = value
        # An integer's bounds.
        self.low, self.high = LIMITS.get(dtype, (0, 0))
        # Operands are always older than their users, so this numbers the nodes in a valid order of evaluation.
        self.number = graph.count = graph.count + 1

    @property
    def is_constant(self) -> bool:
        return self.operation == "constant"

    def like(self, other: Node | float) -> Node:
        """`other` if it is a node, or else a constant of this node's type."""
        return other if isinstance(other, Node) else self.graph.constant(other, self.dtype)

    def apply(self, operation: str, *others: Node | float) -> Node:
        dtype = "bool" if operation in COMPARISONS else self.dtype
        return self.graph.make(operation, dtype, (self, *map(self.like, others)))

    def cast(self, dtype: str) -> Node:
        return self if dtype == self.dtype else self.graph.make("cast", dtype, (self,))

    def where(self, if_true: Node | float, if_false: Node | float) -> Node:
        """Chooses by this bool. At least one choice must be a node, which gives the type."""
        model = if_true if isinstance(if_true, Node) else if_false
        assert isinstance(model, Node)
        return self.graph.make("where", model.dtype, (self, model.like(if_true), model.like(if_false)))

    def equal(self, other: Node | float) -> Node:
        return self.apply("equal", other)

    def not_equal(self, other: Node | float) -> Node:
        return self.apply("not_equal", other)

    def __add__(self, other: Node | float) -> Node:
        return self.apply("add", other)

    def __sub__(self, other: Node | float) -> Node:
        return self.apply("subtract", other)

    def __mul__(self, other: Node | float) -> Node:
        return self.apply("multiply", other)

    def __truediv__(self, other: Node | float) -> Node:
        return self.apply("divide", other)

    def __and__(self, other: Node | int) -> Node:
        return self.apply("bitwise_and", other)

    def __or__(self, other: Node | int) -> Node:
        return self.apply("bitwise_or", other)

    def __xor__(self, other: Node | int) -> Node:
        return self.apply("bitwise_xor", other)

    def __rshift__(self, other: Node | int) -> Node:
        return self.apply("right_shift", other)

    def __lt__(self, other: Node | float) -> Node:
        return self.apply("less", other)

    def __le__(self, other: Node | float) -> Node:
        return self.apply("less_equal", other)

    def __gt__(self, other: Node | float) -> Node:
        return self.like(other) < self

    def __ge__(self, other: Node | float) -> Node:
        return self.like(other) <= self

    def __neg__(self) -> Node:
        return self.apply("negative")

    def __abs__(self) -> Node:
        return self.apply("absolute")

    def __invert__(self) -> Node:
        return self.apply("invert")


class Graph:
    """Makes nodes. `simplify` may answer a request with a simpler node of the same value."""

    def __init__(self, simplify: Callable[[str, str, tuple[Node, ...]], Node | None]) -> None:
        self.count = 0
        self._simplify = simplify
        self._known: dict[tuple[str, str, Any], Node] = {}

    def make(self, operation: str, dtype: str, operands: tuple[Node, ...]) -> Node:
        key = (operation, dtype, operands)
        node = self._known.get(key) or self._simplify(operation, dtype, operands)
        if node is None:
            node = Node(self, operation, dtype, operands)
            if dtype not in FLOATS and dtype != "bool" and operands[-1].dtype not in FLOATS:
                node.low, node.high = bounds_of(operation, dtype, [(each.low, each.high) for each in operands])
        self._known[key] = node
        return node

    def constant(self, value: float, dtype: str) -> Node:
        """A constant, rounded or wrapped to its type."""
        if dtype in FLOATS:
            value = _to_float32(float(value)) if dtype == "float32" else float(value)
        else:
            value = bool(value) if dtype == "bool" else wrap(int(value), dtype)
        key = ("constant", dtype, bits_of(value, dtype))
        node = self._known.get(key)
        if node is None:
            node = self._known[key] = Node(self, "constant", dtype, (), value)
            if dtype not in FLOATS:
                node.low = node.high = int(value)
        return node


def bits_of(value: float, dtype: str) -> int:
    """A constant's bytes, as an unsigned integer."""
    if dtype in FLOATS:
        return int.from_bytes(struct.pack("<f" if dtype == "float32" else "<d", value), "little")
    return int(value) % (1 << BITS[dtype])


def _to_float32(value: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)
