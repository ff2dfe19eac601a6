"""Orders the blocks of a control-flow graph, and finds its loops. Python's graphs are always reducible."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class Loop(Generic[T]):
    """A natural loop. `body` lists its other blocks and its inner loops; `members` has all of its blocks."""

    def __init__(self, header: T, body: list[T | Loop[T]], members: set[T]) -> None:
        self.header = header
        self.body = body
        self.members = members


def post_order(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """All that the roots reach, each after its successors unless they form a cycle."""
    order: list[T] = []
    seen: set[T] = set()
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        path = [(root, iter(successors(root)))]
        while path:
            for successor in path[-1][1]:
                if successor not in seen:
                    seen.add(successor)
                    path.append((successor, iter(successors(successor))))
                    break
            else:
                order.append(path.pop()[0])
    return order


def nest(entry: T, successors: Callable[[T], Iterable[T]]) -> list[T | Loop[T]]:
    """The reachable blocks in reverse post-order, with each loop gathered into one item."""
    order = post_order([entry], successors)[::-1]
    position = {block: index for index, block in enumerate(order)}
    predecessors: dict[T, list[T]] = {block: [] for block in order}
    latches: dict[T, list[T]] = {}
    for block in order:
        for successor in successors(block):
            predecessors[successor].append(block)
            if position[successor] <= position[block]:
                latches.setdefault(successor, []).append(block)

    def members_of(header: T) -> set[T]:
        return set(post_order(latches[header], lambda block: () if block == header else predecessors[block]))

    def gather(blocks: list[T]) -> list[T | Loop[T]]:
        items: list[T | Loop[T]] = []
        taken: set[T] = set()
        for block in blocks:
            if block in taken:
                continue
            if block in latches:
                members = members_of(block)
                taken |= members
                items.append(Loop(block, gather(sorted(members, key=position.__getitem__)[1:]), members))
            else:
                items.append(block)
        return items

    return gather(order)
