"""A `range` whose bounds may be known only at run time, and the counter of a loop over it."""

from __future__ import annotations

from typing import Any

from .builder import Builder
from .dtypes import FLOAT, KIND, LIMITS, fits
from .errors import Unsupported
from .nodes import Node
from .values import Symbolic, cast, constant_of, describe, require_fit, type_of

_LEAST, _MOST = LIMITS["int64"]


class Range(Symbolic):
    """The bounds and step of a range, in the narrowest type that can count through it."""

    description = "a range whose bounds are known only at run time"

    def __init__(self, builder: Builder, start: Any, stop: Any, step: Any) -> None:
        nodes = [saturated(builder, each) for each in (start, stop, step)]
        builder.require(nodes[2].not_equal(0), ValueError, "range() arg 3 must not be zero")
        first, end, stride = nodes
        # The bounds of the counter inside the loop.
        if stride.low >= 0:
            self.low, self.high = first.low, max(first.low, end.high - 1)
        elif stride.high <= 0:
            self.low, self.high = min(first.high, end.low + 1), first.high
        else:
            self.low, self.high = min(first.low, end.low + 1), max(first.high, end.high - 1)
        reach = (self.low + min(stride.low, 0), self.high + max(stride.high, 0))
        self._may_wrap = not fits(*reach, "int64")
        narrow = fits(*reach, "int32") and all(fits(each.low, each.high, "int32") for each in nodes)
        self.start, self.stop, self.step = (each.cast("int32" if narrow else "int64") for each in nodes)

    def has(self, counter: Node) -> Node:
        """Whether the counter has not yet reached the end."""
        return (self.step >= 0).where(counter < self.stop, counter > self.stop)

    def has_after(self, counter: Node) -> Node:
        """Whether another item follows `counter`, which is in the range."""
        if not self._may_wrap:
            return self.has(counter + self.step)
        distance = (self.step >= 0).where(self.stop - counter, counter - self.stop)
        return abs(self.step).cast("uint64") < distance.cast("uint64")


def saturated(builder: Builder, value: Any) -> Node:
    """An integer as an int64, or the nearest int64 to it."""
    if type(value) is int:
        value = max(_LEAST, min(_MOST, value))
    if type_of(value) == "uint64":
        return cast(builder, value, "uint64").apply("minimum", _MOST).cast("int64")
    require_fit(builder, value)
    return cast(builder, value, "int64")


def make_range(builder: Builder, first: Any, stop: Any = None, step: Any = 1, /) -> range | Range:
    """The value of a call of `range`."""
    arguments = (0, first, step) if stop is None else (first, stop, step)
    for argument in arguments:
        if KIND[type_of(argument)] == FLOAT:
            raise Unsupported(f"a range over {describe(argument)}", "A range takes integers. Convert with int().")
    known = [constant_of(argument) for argument in arguments]
    if None in known or known[2] == 0 or not fits(min(known), max(known), "int32"):
        return Range(builder, *arguments)
    return range(*known)
