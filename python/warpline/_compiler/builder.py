"""The control-flow graph under construction, and all else that one compilation collects."""

from __future__ import annotations

from typing import Any, NoReturn

from .errors import Location, TooLarge
from .guards import AttributeGuard, BuiltinsGuard
from .nodes import Graph, Node
from .simplify import simplify

MAX_STEPS = 200_000


class Edge:
    """A jump to a block, with a value for each of its parameters."""

    __slots__ = ("arguments", "target")

    def __init__(self, target: BasicBlock, arguments: list[Node]) -> None:
        self.target = target
        self.arguments = arguments


class BasicBlock:
    """A point of control. It jumps (one edge), branches on `value` (two edges), returns `value`, or fails."""

    __slots__ = ("always_runs", "edges", "failure", "loop", "parameters", "value")

    def __init__(self, always_runs: bool = False) -> None:
        self.parameters: list[Node] = []
        self.edges: list[Edge] = []
        self.value: Node | None = None
        self.failure: tuple[type, str] | None = None
        # Whether every element that has not failed comes here.
        self.always_runs = always_runs
        # Where the loop that starts here is in the user's code.
        self.loop = ""

    def successors(self) -> list[BasicBlock]:
        return [edge.target for edge in self.edges]


class DeadEnd(Exception):
    """The path being compiled always fails at run time, so there is no more of it to compile."""


class Builder:
    """Adds to the graph at the current block."""

    def __init__(self) -> None:
        self.graph = Graph(simplify)
        self.entry = self.block = BasicBlock(always_runs=True)
        self.location: Location | None = None
        self.ranges: list[tuple[int, int, int, str]] = []
        self.captures: dict[tuple[int, str | None], tuple[Any, str | None, Any]] = {}
        self._steps = 0

    def spend(self, steps: int) -> None:
        """Counts work, so that no function takes long to compile or to refuse."""
        self._steps += steps
        if self._steps + self.graph.count > MAX_STEPS:
            raise TooLarge(f"{MAX_STEPS:,} steps of compilation")

    def capture(self, holder: Any, key: str | None, value: Any) -> None:
        """Records that the program is valid only while a dictionary's item or a cell holds `value`."""
        self.captures[id(holder), key] = (holder, key, value)

    def capture_attribute(self, owner: Any, name: str, value: Any) -> None:
        """Records that the program is valid only while `owner.name` is `value`, or equal to it."""
        guard = AttributeGuard(owner, name, value)
        # A property that never gives the same value twice would have every call compile again.
        if guard.cell_contents:
            self.captures[id(owner), "." + name] = (guard, None, True)

    def capture_builtin(self, namespace: dict[str, Any], name: str) -> None:
        """Records that the program is valid only while `namespace` lacks this name."""
        guard = self.captures.setdefault((id(namespace), None), (BuiltinsGuard(namespace), None, True))[0]
        guard.names.add(name)

    def parameter(self, block: BasicBlock, dtype: str, low: int, high: int) -> Node:
        node = Node(self.graph, "phi", dtype, ())
        node.low, node.high = max(low, node.low), min(high, node.high)
        block.parameters.append(node)
        return node

    def branch(self, condition: Node) -> tuple[BasicBlock, BasicBlock]:
        """Ends the current block, and returns the blocks for true and for false."""
        if_true, if_false = BasicBlock(), BasicBlock()
        self.block.value = condition
        self.block.edges = [Edge(if_true, []), Edge(if_false, [])]
        return if_true, if_false

    def located(self, message: str) -> str:
        return f"{message} (at {self.location})" if self.location else message

    def fail(self, exception: type, message: str) -> NoReturn:
        """Ends the current path with an exception at run time."""
        self.block.failure = (exception, self.located(message))
        raise DeadEnd

    def require(self, condition: Node, exception: type, message: str) -> None:
        """Goes on only where `condition` holds. Elsewhere the program fails."""
        if not condition.is_constant:
            passed, failed = self.branch(condition)
            failed.failure = (exception, self.located(message))
            passed.always_runs = self.block.always_runs
            self.block = passed
        elif not condition.value:
            self.fail(exception, message)
