"""Optimises the finished graph, and writes it as a `Program`."""

from __future__ import annotations

from .branches import remove_branches
from .builder import BasicBlock, Builder
from .nodes import Node, bits_of
from .program import Block, Program
from .schedule import Schedule
from .variables import Variables


def emit(builder: Builder, inputs: list[str], output: str) -> Program:
    schedule = Schedule(builder.entry)
    if len(schedule.blocks) > 1:
        remove_branches(schedule)
        schedule = Schedule(builder.entry)
    variables = Variables(schedule)
    failures = list(dict.fromkeys(block.failure for block in schedule.blocks if block.failure))
    return Program(
        inputs=inputs,
        output=output,
        variables=variables.types,
        blocks=[_write(block, schedule, variables, failures) for block in schedule.blocks],
        failures=failures,
        ranges=builder.ranges,
        loops=", ".join(dict.fromkeys(block.loop for block in schedule.blocks if block in schedule.headers)),
        captures=list(builder.captures.values()),
    )


def _write(block: BasicBlock, schedule: Schedule, variables: Variables, failures: list[tuple[type, str]]) -> Block:
    instructions: list[tuple[str, str, tuple[int, ...]]] = []
    values: dict[Node, int] = {}

    def value_of(node: Node) -> int:
        """The index of a value, which is fetched on its first use if this block does not compute it."""
        if node not in values:
            values[node] = len(instructions)
            if node.is_constant:
                instructions.append(("constant", node.dtype, (bits_of(node.value, node.dtype),)))
            elif node.operation == "input":
                instructions.append(("input", node.dtype, (node.value,)))
            else:
                instructions.append(("load", node.dtype, (variables.index[node],)))
        return values[node]

    computed = set(schedule.nodes[block])
    for node in schedule.nodes[block]:
        operands = tuple(map(value_of, node.operands))
        values[node] = len(instructions)
        instructions.append((node.operation, node.dtype, operands))
    stores = {
        variables.index[node]: value_of(value)
        for node, value in variables.stores[block].items()
        if value in computed or variables.index.get(value) != variables.index[node]
    }
    targets = [schedule.position[target] for target in block.successors()]
    if block.failure:
        terminator = ("fail", failures.index(block.failure), 0, 0)
    elif block.value is None:
        terminator = ("jump", targets[0], 0, 0)
    elif targets:
        terminator = ("branch", value_of(block.value), targets[0], targets[1])
    else:
        terminator = ("return", value_of(block.value), 0, 0)
    return Block(instructions, list(stores.items()), terminator)
