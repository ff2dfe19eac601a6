"""The compiler's output, which the native module runs on the CPU or turns into PTX."""

from __future__ import annotations

from typing import Any, NamedTuple


class Block(NamedTuple):
    """Straight-line code. Values do not cross blocks; variables do."""

    # Each is (operation, result type, operands), and its value is its index here. None traps or has an effect.
    # The operand of "input" is an argument, that of "load" a variable, and that of "constant" the value's bits.
    instructions: list[tuple[str, str, tuple[int, ...]]]
    # Each is (variable, value). They happen together at the block's end.
    stores: list[tuple[int, int]]
    # ("jump", block, 0, 0), ("branch", value, block if true, block if false), ("return", value, 0, 0)
    # or ("fail", index into the failures, 0, 0).
    terminator: tuple[str, int, int, int]


class Program(NamedTuple):
    """A function of one element, compiled for one list of argument types."""

    # The type in which each argument is passed.
    inputs: list[str]
    output: str
    variables: list[str]
    # The entry comes first and has no predecessors. The order is a reverse post-order that keeps each loop
    # together, so a jump to the same or an earlier block is a loop's back edge.
    blocks: list[Block]
    # The exception and message of each "fail".
    failures: list[tuple[type, str]]
    # Each is (argument, low, high, message): a Python integer outside these bounds is an OverflowError.
    ranges: list[tuple[int, int, int, str]]
    # Where the loops are, such as "line 7 of mandel".
    loops: str
    # Each is (dictionary, key, value) or (cell, None, value): a value that is frozen into the program.
    captures: list[tuple[Any, str | None, Any]]


def is_current(program: Program) -> bool:
    """Whether every captured name is still bound to the object that was compiled in."""
    try:
        return all(
            (holder.cell_contents if key is None else holder[key]) is value for holder, key, value in program.captures
        )
    except (KeyError, ValueError):
        return False
