"""Tuples, and captured lists, arrays and dictionaries: their items, indexing and `in`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import operators
from .builder import Builder
from .dtypes import FLOAT, KIND
from .errors import Unsupported
from .joins import select
from .nodes import Node
from .ranges import Range, saturated
from .values import Symbolic, adopt, constant_of, describe, is_real, type_of

MAX_ITEMS = 1024
_SEQUENCES = (tuple, list, range, bytes, np.ndarray)


def length(value: Any) -> int:
    if not isinstance(value, (*_SEQUENCES, str, dict, set, frozenset)):
        raise Unsupported(f"the length of {describe(value)}", "The function sees one element of each argument.")
    return len(value)


def items(builder: Builder, value: Any) -> tuple[Any, ...]:
    """The values in a sequence whose length is known now."""
    if not isinstance(value, (*_SEQUENCES, set, frozenset)):
        remedy = "Use a tuple, a captured list or array, or a `for` loop directly over a range."
        if is_real(value):
            remedy = "The function sees one element of each argument. " + remedy
        raise Unsupported(f"the items of {describe(value)}", remedy)
    if len(value) > MAX_ITEMS:
        raise Unsupported(
            f"a table of {len(value):,} items (the limit is {MAX_ITEMS:,})",
            "Look the items up before the call, and pass the result as an argument.",
        )
    builder.spend(len(value))
    return tuple(adopt(builder, item) for item in value)


def index(builder: Builder, container: Any, key: Any) -> Any:
    """The value of `container[key]`."""
    if isinstance(container, dict):
        return _look_up(builder, container, key)
    if not isinstance(container, _SEQUENCES):
        remedy = "The function sees one element of each argument, and can index only tuples and captured tables."
        raise Unsupported(f"indexing of {describe(container)}", remedy)
    if isinstance(key, slice):
        return container[key]
    if type(key) is tuple:
        for part in key:
            if isinstance(part, slice):
                raise Unsupported("a slice in more than one dimension", "Index with one integer for each dimension.")
            container = index(builder, container, part)
        return container
    if KIND[type_of(key)] == FLOAT:
        raise Unsupported(f"an index of type {describe(key)}", "Convert it with int().")
    count = len(container)
    position = saturated(builder, key)
    builder.require((position >= -count) & (position < count), IndexError, f"index out of range for {count} items")
    if position.is_constant:
        return adopt(builder, container[position.value])
    if not count:
        builder.fail(IndexError, "index out of range for 0 items")
    position = (position < 0).where(position + count, position).cast("int32")
    return select(builder, _nested(builder, container), lambda nodes: _pick(nodes, position))


def _nested(builder: Builder, value: Any) -> Any:
    """A table as tuples of tuples, so that a row can be chosen at run time."""
    return tuple(_nested(builder, item) for item in items(builder, value)) if isinstance(value, _SEQUENCES) else value


def _pick(nodes: Sequence[Node], position: Node) -> Node:
    """Chooses by a tree with one level for each bit of the position."""
    bit = 1
    while len(nodes) > 1:
        odd = (position & bit).not_equal(0)
        nodes = [odd.where(nodes[min(at + 1, len(nodes) - 1)], nodes[at]) for at in range(0, len(nodes), 2)]
        bit *= 2
    return nodes[0]


def _look_up(builder: Builder, table: dict[Any, Any], key: Any) -> Any:
    if is_real(key):
        key = constant_of(key)
    if not isinstance(key, (str, int, float)):
        raise Unsupported("a dictionary lookup whose key is not a constant", "Index a tuple with an integer.")
    if key not in table:
        builder.fail(KeyError, repr(key))
    if type(table) is dict and isinstance(key, str):
        builder.capture(table, key, table[key])
    return adopt(builder, table[key])


def contains(builder: Builder, container: Any, value: Any) -> Node:
    """The bool of `value in container`."""
    if isinstance(container, range) and is_real(value) and KIND[type_of(value)] != FLOAT:
        container = Range(builder, container.start, container.stop, container.step)
    if isinstance(container, Range) and KIND[type_of(value)] != FLOAT:
        item = saturated(builder, value)
        start, stop, step = (each.cast("int64") for each in (container.start, container.stop, container.step))
        between = (step >= 0).where((start <= item) & (item < stop), (stop < item) & (item <= start))
        return between & item.apply("remainder", step).equal(start.apply("remainder", step))
    found = builder.graph.constant(False, "bool")
    for candidate in items(builder, list(container) if isinstance(container, dict) else container):
        found |= operators.truth(builder, operators.binary(builder, "equal", value, candidate))
    return found


class Iteration(Symbolic):
    """What a `for` loop goes through."""

    description = "an iterator"

    def __init__(self, builder: Builder, source: Any) -> None:
        self.source = source if isinstance(source, (range, Range)) else items(builder, source)
