"""Gives one type to a name that gets different values on different paths.

A template describes all of those values. It is a value in which each number that varies is a `Slot`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from .builder import Builder
from .dtypes import FLOAT, INTEGER, KIND, LIMITS, WEAK, fits, held_in, promote
from .errors import Unsupported
from .nodes import Node
from .values import (
    Complex,
    Estimate,
    Number,
    Symbolic,
    bounds,
    cast,
    convert,
    describe,
    estimate_of,
    is_argument,
    is_complex,
    is_real,
    number,
    size_of,
    type_of,
)

UNBOUND = Symbolic()


class MaybeBound:
    """A name that has `value` only where the bool `flag` is true."""

    def __init__(self, flag: Any, value: Any) -> None:
        self.flag = flag
        self.value = value


class Conflict(Symbolic):
    """Values with no common type. That is an error only if the result is used."""

    def __init__(self, first: str, second: str) -> None:
        self.description = f"a value that is {first} on one path and {second} on another"

    def error(self) -> Unsupported:
        return Unsupported(self.description, "Give it a number on every path, or tuples of one length.")


class Slot:
    """A number of a known type. For an integer, it also has bounds."""

    __slots__ = ("dtype", "has_estimate", "high", "is_argument", "is_from_unsigned", "low")

    def __init__(self, dtype: str, low: int, high: int, is_argument: bool = False) -> None:
        self.dtype = dtype
        self.low = low
        self.high = high
        self.is_argument = is_argument
        # Whether a Python integer has an `Estimate`, which takes a second variable.
        self.has_estimate = self.is_from_unsigned = False

    def stored_as(self) -> str:
        """The type of the variable. Hash functions often start from a Python integer that only uint64 holds."""
        is_large = self.dtype == "int" and self.low >= 0 and self.high > LIMITS["int64"][1]
        return "uint64" if is_large and not self.has_estimate else self.dtype


def loosen(value: Any, in_loop: bool) -> Any:
    """The template in which every number of `value` varies."""
    if is_real(value):
        dtype = type_of(value)
        # A Python integer starts a loop with its own bounds, so that `total = 0` can still take a narrow type.
        if dtype == "int" or (KIND[dtype] == INTEGER and not in_loop):
            slot = Slot(dtype, *bounds(value), is_argument(value))
            if estimate := estimate_of(value):
                slot.has_estimate, slot.is_from_unsigned = True, estimate.is_from_unsigned
            return slot
        return Slot(dtype, *LIMITS.get(held_in(dtype), (0, 0)))
    if is_complex(value):
        return Complex(loosen(value.real, in_loop), loosen(value.imag, in_loop))
    if type(value) is tuple:
        return tuple(loosen(item, in_loop) for item in value)
    if isinstance(value, MaybeBound):
        return MaybeBound(Slot("bool", 0, 1), loosen(value.value, in_loop))
    return value


def template_of(values: Sequence[Any]) -> Any:
    """The template for paths that join without looping. What is the same on all of them stays as it is."""
    first = values[0]
    if all(_same(first, value) for value in values):
        return first
    if all(type(value) is tuple and len(value) == len(first) for value in values):
        return tuple(template_of(items) for items in zip(*values))
    # NumPy's types go first, so that Python integers are measured against the widest of them.
    ordered = sorted(values, key=lambda value: is_real(value) and type_of(value) in WEAK)
    return reduce(lambda a, b: unite(a, b, False), (loosen(value, False) for value in ordered))


def _same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is Number:
        return a.node is b.node and a.dtype == b.dtype and a.estimate == b.estimate
    if type(a) in (float, complex):
        return repr(a) == repr(b)
    return type(a) in (int, str, range) and bool(a == b)


def unite(a: Any, b: Any, in_loop: bool) -> Any:
    """The template that covers two templates. It is the object `a` if that already does."""
    if isinstance(a, Conflict) or _same(a, b):
        return a
    if isinstance(b, Conflict):
        return b
    if a is UNBOUND or b is UNBOUND or isinstance(a, MaybeBound) or isinstance(b, MaybeBound):
        inner = [each.value if isinstance(each, MaybeBound) else each for each in (a, b) if each is not UNBOUND]
        value = unite(inner[0], inner[-1], in_loop)
        return a if isinstance(a, MaybeBound) and value is a.value else MaybeBound(Slot("bool", 0, 1), value)
    if isinstance(a, Slot) and isinstance(b, Slot):
        return _unite_slots(a, b, in_loop)
    if isinstance(a, (Slot, Complex)) and isinstance(b, (Slot, Complex)):
        first, second = (each.real if isinstance(each, Complex) else each for each in (a, b))
        part = _unite_slots(first, second, in_loop)
        return a if isinstance(a, Complex) and part is a.real else Complex(part, part)
    if type(a) is tuple and type(b) is tuple and len(a) == len(b):
        items = tuple(unite(x, y, in_loop) for x, y in zip(a, b))
        return a if all(x is y for x, y in zip(items, a)) else items
    return Conflict(_describe(a), _describe(b))


def _describe(template: Any) -> str:
    if type(template) is tuple:
        return f"a tuple of {len(template)}"
    return "a number" if isinstance(template, Slot) else describe(template)


def _unite_slots(a: Slot, b: Slot, in_loop: bool) -> Slot:
    dtype = promote((a.dtype, b.dtype))
    if KIND[dtype] == FLOAT:
        return a if dtype == a.dtype else Slot(dtype, 0, 0)
    # In `x if x > 0 else -1` the -1 never meets x, so an unsigned x must not make it overflow.
    if dtype not in ("int", "uint64") and any(
        each.dtype == "int" and not each.is_argument and not fits(each.low, each.high, held_in(dtype))
        for each in (a, b)
    ):
        dtype = "int64"
    low, high = min(a.low, b.low), max(a.high, b.high)
    if dtype != "int":
        least, most = LIMITS[held_in(dtype)]
        low, high = max(low, least), min(high, most)
    has_estimate = dtype == "int" and (a.has_estimate or b.has_estimate)
    flags = has_estimate, has_estimate and (a.is_from_unsigned or b.is_from_unsigned)
    if (dtype, low, high) == (a.dtype, a.low, a.high) and (b.is_argument or not a.is_argument):
        if flags == (a.has_estimate, a.is_from_unsigned):
            return a
    if in_loop:
        least, most = LIMITS[held_in(Slot(dtype, low, high).stored_as())]
        low, high = min(low, least), max(high, most)
    slot = Slot(dtype, low, high)
    slot.has_estimate, slot.is_from_unsigned = flags
    return slot


def instantiate(template: Any, make: Callable[[str, int, int], Node]) -> Any:
    """A value of the template's form. `make` gives the node for each slot, from its type and bounds."""
    if isinstance(template, Slot):
        dtype = template.stored_as()
        if template.has_estimate:
            node, size = make("int64", *LIMITS["int64"]), make("float64", 0, 0)
            estimate = Estimate(size, node.graph.constant(True, "bool"), template.is_from_unsigned)
            return Number(node, dtype, estimate=estimate)
        return number(make(held_in(dtype), template.low, template.high), dtype in WEAK)
    if isinstance(template, Complex):
        return Complex(instantiate(template.real, make), instantiate(template.imag, make))
    if isinstance(template, MaybeBound):
        return MaybeBound(instantiate(template.flag, make), instantiate(template.value, make))
    if type(template) is tuple:
        return tuple(instantiate(item, make) for item in template)
    return template


def flatten(builder: Builder, template: Any, value: Any) -> list[Node]:
    """The nodes that `value` puts in the template's slots, in the order of `instantiate`."""
    if isinstance(template, Slot):
        value = False if value is UNBOUND else value
        if template.has_estimate:
            return [cast(builder, value, "int64"), size_of(builder, value)]
        return [convert(builder, value, template.stored_as())]
    if isinstance(template, Complex):
        pairs = zip((template.real, template.imag), (value.real, value.imag) if is_complex(value) else (value, 0.0))
    elif isinstance(template, MaybeBound):
        parts = (value.flag, value.value) if isinstance(value, MaybeBound) else (value is not UNBOUND, value)
        pairs = zip((template.flag, template.value), parts)
    elif type(template) is tuple:
        pairs = zip(template, [UNBOUND] * len(template) if value is UNBOUND else value)
    else:
        return []
    return [node for pair in pairs for node in flatten(builder, *pair)]


def select(builder: Builder, values: Sequence[Any], pick: Callable[[Sequence[Node]], Node]) -> Any:
    """One of `values`, in their common type. `pick` chooses among the nodes that they have for one slot."""
    template = template_of(values)
    if isinstance(template, Conflict):
        raise template.error()
    columns = zip(*[flatten(builder, template, value) for value in values])
    return instantiate(template, lambda *_: pick(next(columns)))


def choose(builder: Builder, condition: Node, if_true: Any, if_false: Any) -> Any:
    """The value of `if_true if condition else if_false`."""
    if condition.is_constant:
        return if_true if condition.value else if_false
    return select(builder, (if_true, if_false), lambda nodes: condition.where(*nodes))
