"""A function's bytecode as basic blocks, with its loops and the names that are live at each block."""

from __future__ import annotations

from functools import lru_cache
from types import CodeType
from typing import Any

from .opcodes import decode
from .ordering import nest, post_order

_ENDINGS = ("jump", "branch", "next", "return", "raise")


class CodeBlock:
    """Instructions that run in a row, and the one that ends them."""

    def __init__(self, body: list[tuple[str, Any, int]], ending: tuple[str, Any, int]) -> None:
        self.body = body
        self.ending, self.argument, self.line = ending
        self.first_line = body[0][2] if body else self.line
        # For "branch" and "next", the block that follows comes first, and the jump's target second.
        self.successors: list[CodeBlock] = []
        self.assigned: set[str] = set()
        # The names that may be read, from this block's start on, before they are assigned.
        self.live: set[str] = set()
        # Whether every path from here ends in `raise`.
        self.only_raises = False
        for name, local, _ in body:
            if name in ("store", "delete"):
                self.assigned.add(local)
            elif name == "load" and local not in self.assigned:
                self.live.add(local)


class Flow:
    """The control-flow graph of one code object."""

    def __init__(self, code: CodeType) -> None:
        self.entry = _split(decode(code))
        self.items = nest(self.entry, lambda block: block.successors[::-1])
        blocks = post_order([self.entry], lambda block: block.successors)
        for block in blocks:
            # An inner function may read a cell at any time.
            block.live.update(code.co_cellvars)
            block.only_raises = block.ending != "return" and all(after.only_raises for after in block.successors)
        changed = True
        while changed:
            changed = False
            for block in blocks:
                count = len(block.live)
                for successor in block.successors:
                    block.live |= successor.live - block.assigned
                changed |= len(block.live) != count


def flow_of(code: CodeType) -> Flow:
    """The graph of `code`, which is kept for its next compilation."""
    # Code objects that differ only in their lines can be equal, so the key has the identity too.
    return _cached(code, id(code))


@lru_cache(maxsize=256)
def _cached(code: CodeType, _identity: int) -> Flow:
    return Flow(code)


def _split(instructions: list[tuple[str, Any, int]]) -> CodeBlock:
    """Cuts the instructions into linked blocks, and returns the first."""
    cuts = {0, len(instructions)}
    for index, (name, argument, _) in enumerate(instructions):
        if name in _ENDINGS:
            cuts.add(index + 1)
        if name == "jump":
            cuts.add(argument)
        elif name == "branch":
            cuts.add(argument[0])
        elif name == "next":
            cuts.update((index, argument[0]))
    starts = sorted(cuts)
    blocks = {}
    for start, end in zip(starts, starts[1:]):
        body = instructions[start:end]
        if body[-1][0] in _ENDINGS:
            blocks[start] = CodeBlock(body[:-1], body[-1])
        elif end < len(instructions):
            blocks[start] = CodeBlock(body, ("jump", end, body[-1][2]))
        else:
            blocks[start] = CodeBlock(body, ("return", None, body[-1][2]))
    for block, end in zip(blocks.values(), starts[1:]):
        if block.ending == "jump":
            block.successors = [blocks[block.argument]]
        elif block.ending in ("branch", "next"):
            block.successors = [blocks[end], blocks[block.argument[0]]]
    return blocks[0]
