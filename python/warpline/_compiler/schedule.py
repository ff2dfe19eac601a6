"""Drops dead values, and gives each live one a block: as late as it can be, but outside as many loops as it can be.

This is the global code motion of Cliff Click's "Global Code Motion, Global Value Numbering" (1995).
"""

from __future__ import annotations

from collections.abc import Sequence

from .builder import BasicBlock, Edge
from .errors import TooLarge
from .nodes import Node
from .ordering import Loop, nest, post_order

MAX_OPERATIONS = 20_000
MAX_BLOCKS = 4_000


def is_free(node: Node) -> bool:
    """Whether every block can have this value without computing or loading it."""
    return node.operation in ("constant", "input")


class Schedule:
    """The order of the blocks, and the nodes that each computes."""

    def __init__(self, entry: BasicBlock) -> None:
        self.blocks: list[BasicBlock] = []
        self.headers: set[BasicBlock] = set()
        self.loop_depth: dict[BasicBlock, int] = {}
        self._lay_out(nest(entry, lambda block: block.successors()[::-1]), 0)
        if len(self.blocks) > MAX_BLOCKS:
            raise TooLarge(f"{MAX_BLOCKS:,} blocks")
        self.position = {block: index for index, block in enumerate(self.blocks)}
        self.incoming: dict[BasicBlock, list[Edge]] = {block: [] for block in self.blocks}
        self._dominator: dict[BasicBlock, BasicBlock] = {}
        for block in self.blocks:
            for edge in block.edges:
                self.incoming[edge.target].append(edge)
                if self.position[edge.target] > self.position[block]:
                    self._dominator[edge.target] = self._above_both(block, self._dominator.get(edge.target))
        self.nodes: dict[BasicBlock, list[Node]] = {block: [] for block in self.blocks}
        self._place(self._live_nodes())

    def _lay_out(self, items: Sequence[BasicBlock | Loop[BasicBlock]], depth: int) -> None:
        for item in items:
            if isinstance(item, Loop):
                self.headers.add(item.header)
                self._lay_out([item.header, *item.body], depth + 1)
            else:
                self.blocks.append(item)
                self.loop_depth[item] = depth

    def _above_both(self, a: BasicBlock, b: BasicBlock | None) -> BasicBlock:
        """The last block through which every path to `a` and to `b` passes."""
        while b is not None and a is not b:
            if self.position[a] > self.position[b]:
                a = self._dominator[a]
            else:
                b = self._dominator[b]
        return a

    def _live_nodes(self) -> list[Node]:
        """The operations that a branch or a result needs, oldest first. Unneeded parameters are removed."""
        sources = {
            parameter: [edge.arguments[index] for edge in self.incoming[block]]
            for block in self.blocks
            for index, parameter in enumerate(block.parameters)
        }
        roots = [block.value for block in self.blocks if block.value]
        live = set(post_order(roots, lambda node: node.operands or sources.get(node, ())))
        for block in self.blocks:
            kept = [index for index, parameter in enumerate(block.parameters) if parameter in live]
            block.parameters = [block.parameters[index] for index in kept]
            for edge in self.incoming[block]:
                edge.arguments = [edge.arguments[index] for index in kept]
        operations = sorted((node for node in live if node.operands), key=lambda node: node.number)
        if len(operations) > MAX_OPERATIONS:
            raise TooLarge(f"{MAX_OPERATIONS:,} operations")
        return operations

    def _place(self, operations: list[Node]) -> None:
        if len(self.blocks) == 1:
            self.nodes[self.blocks[0]] = operations
            return
        # The position of the first block that has all that a node needs.
        earliest = {parameter: self.position[block] for block in self.blocks for parameter in block.parameters}
        for node in operations:
            earliest[node] = max([earliest.get(operand, 0) for operand in node.operands])
        latest: dict[Node, BasicBlock] = {}

        def use(node: Node, block: BasicBlock) -> None:
            if node.operands:
                latest[node] = self._above_both(block, latest.get(node))

        for block in self.blocks:
            for node in roots_of(block):
                use(node, block)
        for node in reversed(operations):
            best = block = latest[node]
            while self.loop_depth[best] and self.position[block] > earliest[node]:
                block = self._dominator[block]
                if self.loop_depth[block] < self.loop_depth[best]:
                    best = block
            self.nodes[best].append(node)
            for operand in node.operands:
                use(operand, best)
        for nodes in self.nodes.values():
            nodes.reverse()


def roots_of(block: BasicBlock) -> list[Node]:
    """The values that a block needs at its end."""
    return [*([block.value] if block.value else []), *(node for edge in block.edges for node in edge.arguments)]
