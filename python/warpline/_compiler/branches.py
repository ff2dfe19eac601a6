"""Removes blocks and branches, by computing both sides of a short branch and choosing with `where`.

That is always safe, since no operation traps. It pays because elements run in groups on the CPU and on the GPU,
and a group whose elements disagree runs both sides anyway.
"""

from __future__ import annotations

from itertools import product

from .builder import BasicBlock, Edge
from .dtypes import FLOATS
from .nodes import COMPARISONS, Node
from .ordering import post_order
from .schedule import Schedule, roots_of

# The most work that is done for elements that do not need it, in units of one addition.
_MAX_WASTE = 64
_MAX_REPEATED_WASTE = 2
_CHEAP = {
    *COMPARISONS,
    *"add subtract multiply minimum maximum negative absolute where cast floor ceil rint trunc copysign".split(),
    *"bitwise_and bitwise_or bitwise_xor invert left_shift right_shift".split(),
}


def _cost(node: Node) -> int:
    if node.operation in _CHEAP:
        return 1
    if node.operation in ("divide", "sqrt") or node.dtype not in FLOATS:
        return 6
    return 48 if node.operation in ("power", "gamma", "lgamma") else 20


def remove_branches(schedule: Schedule) -> None:
    """Simplifies the graph in place, after which `schedule` is out of date."""
    _Simplifier(schedule).run()


class _Simplifier:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._cost = {block: sum(map(_cost, nodes)) for block, nodes in schedule.nodes.items()}
        self._entries = {block: len(edges) for block, edges in schedule.incoming.items()}
        # The value of each parameter whose block is gone.
        self._replaced: dict[Node, Node] = {}

    def run(self) -> None:
        entry = self._schedule.blocks[0]
        changed = True
        while changed:
            changed = False
            for block in reversed(self._schedule.blocks):
                while (block is entry or self._entries[block]) and self._improve(block):
                    changed = True
        blocks = post_order([entry], BasicBlock.successors)
        self._substitute(blocks)
        for block in blocks:
            self._return_directly(block)

    def _improve(self, block: BasicBlock) -> bool:
        if len(block.edges) == 1 and self._entries[block.edges[0].target] == 1:
            target = self._absorb(block, block.edges[0])
            block.edges, block.value, block.failure = target.edges, target.value, target.failure
            return True
        if len(block.edges) == 2 and (self._flatten(block) or self._combine_tests(block) or self._close_loop(block)):
            return True
        return any(self._skip_empty(block, edge) for edge in block.edges)

    def _absorb(self, block: BasicBlock, edge: Edge) -> BasicBlock:
        """Moves the work of the edge's target, which has no other entry, into `block`."""
        self._replaced.update(zip(edge.target.parameters, edge.arguments))
        self._cost[block] += self._cost[edge.target]
        self._entries[edge.target] = 0
        return edge.target

    def _is_short(self, edge: Edge, exits: int) -> bool:
        """Whether only this edge enters its target, which is cheap and has that many edges out."""
        target = edge.target
        return self._entries[target] == 1 and len(target.edges) == exits and self._cost[target] <= _MAX_WASTE

    def _join(self, block: BasicBlock, condition: Node, if_true: Edge, if_false: Edge) -> Edge:
        """One edge in place of two to the same block."""
        pairs = list(zip(if_true.arguments, if_false.arguments))
        self._cost[block] += sum(a is not b for a, b in pairs)
        self._entries[if_true.target] -= 1
        return Edge(if_true.target, [condition.where(a, b) for a, b in pairs])

    def _meeting(self, block: BasicBlock, first: Edge, second: Edge) -> list[Edge] | None:
        """Two edges to one block, if these two get there at once or through short blocks, which `block` absorbs."""
        depth = self._schedule.loop_depth

        def ends(edge: Edge) -> list[Edge]:
            # Work that follows a loop would be wasted in every iteration.
            dear = depth[edge.target] < depth[block] and self._cost[edge.target] > _MAX_REPEATED_WASTE
            return [edge, *edge.target.edges] if self._is_short(edge, 1) and not dear else [edge]

        for pair in product(ends(first), ends(second)):
            if pair[0].target is pair[1].target:
                for edge, end in zip((first, second), pair):
                    if end is not edge:
                        self._absorb(block, edge)
                return list(pair)
        return None

    def _flatten(self, block: BasicBlock) -> bool:
        """Turns a branch whose sides meet again at once into a jump."""
        assert block.value
        ends = self._meeting(block, *block.edges)
        if ends:
            block.edges, block.value = [self._join(block, block.value, *ends)], None
        return bool(ends)

    def _combine_tests(self, block: BasicBlock) -> bool:
        """Turns two tests in a row that share a target, as those of `a and b` do, into one."""
        for side, shared in product((0, 1), repeat=2):
            edge = block.edges[side]
            second = edge.target
            ends = self._is_short(edge, 2) and self._meeting(block, second.edges[shared], block.edges[1 - side])
            if ends:
                assert block.value and second.value
                reaches_second = ~block.value if side else block.value
                self._absorb(block, edge)
                block.value = reaches_second & (second.value if shared else ~second.value)
                block.edges = [second.edges[1 - shared], self._join(block, reaches_second, *ends)]
                self._cost[block] += 1
                return True
        return False

    def _close_loop(self, block: BasicBlock) -> bool:
        """Moves a loop's short last block before the test that leaves the loop, which wastes it only once."""
        depth = self._schedule.loop_depth
        for side, edge in enumerate(block.edges):
            if self._is_short(edge, 1) and depth[block.edges[1 - side].target] < depth[block] == depth[edge.target]:
                if self._is_back_edge(edge.target, edge.target.edges[0]):
                    block.edges[side] = self._absorb(block, edge).edges[0]
                    return True
        return False

    def _is_back_edge(self, block: BasicBlock, edge: Edge) -> bool:
        return self._schedule.position[edge.target] <= self._schedule.position[block]

    def _skip_empty(self, block: BasicBlock, edge: Edge) -> bool:
        """Sends an edge past a block that only jumps."""
        empty, schedule = edge.target, self._schedule
        if len(empty.edges) != 1 or self._cost[empty] or empty in schedule.headers:
            return False
        (onward,) = empty.edges
        if not self._is_back_edge(empty, onward) and (
            onward.target in schedule.headers or self._entries[onward.target] == 1
        ):
            # Later blocks may use its parameters, and between two loops it is where invariant values will go.
            if empty.parameters or self._entries[empty] > 1 or schedule.loop_depth[block] > schedule.loop_depth[empty]:
                return False
        passed = dict(zip(empty.parameters, edge.arguments))
        edge.target = onward.target
        edge.arguments = [passed.get(node, node) for node in map(self._current, onward.arguments)]
        self._entries[empty] -= 1
        if self._entries[empty]:
            self._entries[onward.target] += 1
        return True

    def _current(self, node: Node) -> Node:
        while node in self._replaced:
            node = self._replaced[node]
        return node

    def _substitute(self, blocks: list[BasicBlock]) -> None:
        """Rebuilds the values that use a replaced parameter."""
        replaced = self._replaced
        if not replaced:
            return
        rebuilt: dict[Node, Node] = {}
        roots = [node for block in blocks for node in roots_of(block)]
        for node in post_order(roots, lambda each: [replaced[each]] if each in replaced else each.operands):
            if node in replaced:
                rebuilt[node] = rebuilt[replaced[node]]
            elif node.operands:
                rebuilt[node] = node.graph.make(
                    node.operation, node.dtype, tuple(map(rebuilt.__getitem__, node.operands))
                )
            else:
                rebuilt[node] = node
        for block in blocks:
            block.value = block.value and rebuilt[block.value]
            for edge in block.edges:
                edge.arguments = [rebuilt[node] for node in edge.arguments]

    def _return_directly(self, block: BasicBlock) -> None:
        """Turns a jump to a block that only returns its parameter into a return."""
        if len(block.edges) == 1:
            target, arguments = block.edges[0].target, block.edges[0].arguments
            if not target.edges and target.value in target.parameters:
                block.edges, block.value = [], arguments[target.parameters.index(target.value)]
