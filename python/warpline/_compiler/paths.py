"""Joins the paths that reach one point of a function."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from .builder import BasicBlock, Builder, DeadEnd, Edge
from .frame import State
from .joins import UNBOUND, flatten, instantiate, template_of
from .nodes import Node


def values_of(state: State, names: Iterable[str]) -> tuple[Any, ...]:
    return tuple(state.names.get(name, UNBOUND) for name in names)


def connect(
    builder: Builder, source: BasicBlock, target: BasicBlock, template: Any, value: Any, extra: Sequence[Node] = ()
) -> None:
    """Ends `source` with a jump that passes `value`, and then `extra`, to the parameters of `target`."""
    builder.block = source
    try:
        arguments = flatten(builder, template, value)
    except DeadEnd:
        return
    builder.block.edges = [Edge(target, [*arguments, *extra])]


def merge(builder: Builder, states: Sequence[State], live: Iterable[str]) -> State:
    """One state for all of `states`. It keeps only the `live` names, since the others' types need not agree."""
    if len(states) == 1:
        return states[0]
    names = sorted(live)
    builder.spend(len(states) * len(names))
    values = [(*values_of(state, names), *state.stack) for state in states]
    template = template_of(values)
    block = BasicBlock()
    merged = instantiate(template, partial(builder.parameter, block))
    for state, value in zip(states, values):
        connect(builder, state.block, block, template, value)
    return State(block, dict(zip(names, merged)), list(merged[len(names) :]))
