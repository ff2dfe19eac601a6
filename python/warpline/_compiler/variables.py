"""Leaves static single assignment form: gives a variable to each value that crosses blocks, with few stores."""

from __future__ import annotations

from .builder import BasicBlock
from .nodes import Node
from .schedule import Schedule, is_free, roots_of

# Comparing two groups takes quadratic time, and larger ones would gain little.
_MAX_GROUP = 32


class Variables:
    """`stores` maps each block to the value that it gives to each crossing node, and `index` to its variable."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._needed = self._liveness()
        self._live_out = {
            block: set().union(*(self._needed[target] for target in block.successors())) for block in schedule.blocks
        }
        self.stores = {block: self._stores_of(block) for block in schedule.blocks}
        self.index: dict[Node, int] = {}
        self.types: list[str] = []
        self._coalesce()

    def _liveness(self) -> dict[BasicBlock, set[Node]]:
        """The nodes that must be in variables at each block's start."""
        schedule = self._schedule
        computed = {block: set(nodes) for block, nodes in schedule.nodes.items()}
        needed = {}
        for block, nodes in schedule.nodes.items():
            used = {*roots_of(block), *(operand for node in nodes for operand in node.operands)}
            needed[block] = {node for node in used - computed[block] if not is_free(node)}
        changed = True
        while changed:
            changed = False
            for block in reversed(schedule.blocks):
                count = len(needed[block])
                for target in block.successors():
                    needed[block] |= needed[target].difference(target.parameters, computed[block])
                changed |= len(needed[block]) != count
        return needed

    def _stores_of(self, block: BasicBlock) -> dict[Node, Node]:
        nodes = self._schedule.nodes[block]
        stores = {node: node for node in nodes if node in self._live_out[block]}
        for side, edge in enumerate(block.edges):
            for parameter, value in zip(edge.target.parameters, edge.arguments):
                if value is parameter:
                    continue
                if block.value and parameter in self._needed[block.edges[1 - side].target]:
                    # A store happens whichever way the branch goes, and the other way still needs the old value.
                    choices = (parameter, value) if side else (value, parameter)
                    value = Node(value.graph, "where", value.dtype, (block.value, *choices))
                    nodes.append(value)
                stores[parameter] = value
        return stores

    def _coalesce(self) -> None:
        """Lets nodes share a variable when they get the same value and never need to hold different ones."""
        stored_in: dict[Node, list[BasicBlock]] = {}
        for block, stores in self.stores.items():
            for node in stores:
                stored_in.setdefault(node, []).append(block)

        def overwrites(a: Node, b: Node) -> bool:
            return any(
                b in self._live_out[block] and self.stores[block].get(b, b) is not self.stores[block][a]
                for block in stored_in[a]
            )

        groups = {node: [node] for node in stored_in}
        # Stores in inner loops matter most, so they get the first chance.
        for block in sorted(self.stores, key=lambda each: -self._schedule.loop_depth[each]):
            holders: dict[Node, Node] = {}
            for node, value in self.stores[block].items():
                partner = holders.setdefault(value, value if value in groups else node)
                ours, theirs = groups[node], groups[partner]
                if ours is theirs or len(ours) + len(theirs) > _MAX_GROUP:
                    continue
                if not any(overwrites(a, b) or overwrites(b, a) for a in ours for b in theirs):
                    theirs += ours
                    groups.update(dict.fromkeys(ours, theirs))
        for node, group in groups.items():
            if node not in self.index:
                self.index.update(dict.fromkeys(group, len(self.types)))
                self.types.append(node.dtype)
