"""Follows every path through a function's bytecode, and builds the graph's branches and loops.

Blocks are visited in reverse post-order, so all paths into a block are known when it is compiled. A loop is
compiled with the types that enter it, and again with wider ones until its back edge brings nothing new.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from .builder import BasicBlock, DeadEnd
from .containers import Iteration
from .errors import Location, TooLarge, Unsupported
from .flow import CodeBlock, flow_of
from .frame import Frame, State
from .joins import instantiate, loosen, unite
from .nodes import Node
from .operators import truth
from .ordering import Loop
from .paths import connect, merge, values_of
from .raising import guess_exception, raise_value
from .ranges import Range
from .values import number

# A loop over a constant range is unrolled if it is this short, and its copies have this few bytecode instructions.
_MAX_UNROLLED_TRIPS = 16
_MAX_UNROLLED_SIZE = 600


class Context:
    """What the frames of one compilation share about the loops and calls that surround the current point."""

    def __init__(self) -> None:
        # The calls and unrolled iterations that lead here.
        self.path: tuple[Any, ...] = ()
        # How many times unrolling copies the current code.
        self.copies = 1
        # The types at which each loop settled. Starting from them keeps nested loops from taking exponential time.
        self.settled: dict[tuple[Any, ...], Any] = {}


class Walker:
    """Compiles one call. `location` is kept at the current line, unless it is None."""

    def __init__(self, frame: Frame, context: Context, location: Location | None) -> None:
        self._frame = frame
        self._builder = frame.builder
        self._context = context
        self._location = location
        self._always_runs = frame.state.block.always_runs
        self._waiting: dict[CodeBlock, list[State]] = {}
        self._returns: list[tuple[State, int]] = []

    def run(self) -> list[tuple[State, int]]:
        """The state and line at each `return`. The result is the only item on that state's stack."""
        flow = flow_of(self._frame.function.code)
        self._send(flow.entry, self._frame.state)
        self._visit(flow.items)
        return self._returns

    def _at(self, line: int) -> None:
        if self._location:
            self._location.line = line

    def _send(self, target: CodeBlock, state: State) -> None:
        self._waiting.setdefault(target, []).append(state)

    def _arrive(self, block: CodeBlock) -> State | None:
        """Joins the paths that wait at `block`, and goes on from there."""
        states = self._waiting.pop(block, None)
        if not states:
            return None
        self._at(block.first_line)
        state = merge(self._builder, states, block.live)
        if len(states) > 1:
            state.block.always_runs = self._always_runs and not self._waiting and not self._returns
        self._builder.block = state.block
        return state

    def _visit(self, items: Sequence[CodeBlock | Loop[CodeBlock]]) -> None:
        for item in items:
            block = item.header if isinstance(item, Loop) else item
            state = self._arrive(block)
            if state is None:
                continue
            if block.ending == "next":
                # A `for` whose body always leaves it has no back edge.
                self._for(item if isinstance(item, Loop) else Loop(block, [], {block}), state)
            elif isinstance(item, Loop):
                self._repeat(item, state, None)
            else:
                self._block(block, state)

    def _block(self, block: CodeBlock, state: State) -> None:
        self._frame.state = state
        self._builder.block = state.block
        self._builder.spend(len(block.body) + 1)
        path = self._context.path
        self._context.path = (*path, block)
        with suppress(DeadEnd):
            self._body(block, state.block)
            self._at(block.line)
            state.block = self._builder.block
            self._end(block, state)
        self._context.path = path

    def _body(self, block: CodeBlock, start: BasicBlock) -> None:
        builder, location = self._builder, self._builder.location
        try:
            for name, argument, line in block.body:
                self._at(line)
                getattr(self._frame, "do_" + name)(argument)
        except Unsupported as problem:
            guess = block.only_raises and not isinstance(problem, TooLarge) and guess_exception(self._frame, block)
            if not guess:
                raise
            builder.block, builder.location = start, location
            start.edges, start.value = [], None
            raise_value(builder, guess)

    def _end(self, block: CodeBlock, state: State) -> None:
        if block.ending == "jump":
            self._send(block.successors[0], state)
        elif block.ending == "return":
            state.stack = state.stack[-1:]
            self._returns.append((state, block.line))
        elif block.ending == "raise":
            raise_value(self._builder, state.stack[-block.argument] if block.argument else None)
        else:
            paths = self._split(state, truth(self._builder, state.stack.pop()))
            for target, path in zip(block.successors, paths[::-1] if block.argument[1] else paths):
                if path:
                    self._send(target, path)

    def _split(self, state: State, condition: Node) -> tuple[State | None, State | None]:
        """The paths on which `condition` is true and false."""
        if condition.is_constant:
            return (state, None) if condition.value else (None, state)
        self._builder.block = state.block
        if_true, if_false = self._builder.branch(condition)
        return state.fork(if_true), state.fork(if_false)

    def _for(self, loop: Loop[CodeBlock], state: State) -> None:
        source = next(value for value in reversed(state.stack) if isinstance(value, Iteration)).source
        if isinstance(source, range) and not self._is_worth_unrolling(loop, source):
            source = Range(self._builder, source.start, source.stop, source.step)
        if isinstance(source, Range):
            # Testing before the loop and at its end, rather than at its start, saves a block in each iteration.
            entry = self._continue_if(loop, state, source.has(source.start))
            if entry:
                self._repeat(loop, entry, source)
        else:
            self._unroll(loop, state, source)

    def _is_worth_unrolling(self, loop: Loop[CodeBlock], source: range) -> bool:
        names = [name for block in loop.members for name, _, _ in block.body]
        # A constant index is free, while one at run time costs an operation for each item of the table.
        allowance = 16 if "index" in names else 1
        trips = len(source[: _MAX_UNROLLED_TRIPS * allowance + 1])
        size = len(names) * trips * self._context.copies
        return trips <= _MAX_UNROLLED_TRIPS * allowance and size <= _MAX_UNROLLED_SIZE * allowance

    def _continue_if(self, loop: Loop[CodeBlock], state: State, condition: Node) -> State | None:
        """Leaves a `for` loop where `condition` is false, and returns the path that stays."""
        stays, leaves = self._split(state, condition)
        if leaves:
            del leaves.stack[len(leaves.stack) - loop.header.argument[1] :]
            self._send(loop.header.successors[1], leaves)
        return stays

    def _iterate(self, loop: Loop[CodeBlock], state: State, item: Any) -> State | None:
        """Compiles the body of a `for` loop once, and returns the path that comes back to its start."""
        state.stack.append(item)
        self._send(loop.header.successors[0], state)
        self._visit(loop.body)
        return self._arrive(loop.header)

    def _unroll(self, loop: Loop[CodeBlock], entry: State, items: Sequence[Any]) -> None:
        context = self._context
        path, copies = context.path, context.copies
        context.copies *= len(items)
        state: State | None = entry
        for position, item in enumerate(items):
            context.path = (*path, loop.header, position)
            state = state and self._iterate(loop, state, item)
        context.path, context.copies = path, copies
        if state:
            self._continue_if(loop, state, self._builder.graph.constant(False, "bool"))

    def _repeat(self, loop: Loop[CodeBlock], entry: State, counted: Range | None) -> None:
        """Compiles a loop that runs at run time: a `for` over the range `counted`, or else a `while`."""
        builder = self._builder
        live = (loop.header.successors[0] if counted else loop.header).live
        names = sorted(live & set().union(*(block.assigned for block in loop.members)))
        key = (*self._context.path, loop.header)
        template = loosen(values_of(entry, names), True)
        template = unite(self._context.settled.get(key, template), template, True)
        waiting, returns, always_runs = self._waiting, self._returns, self._always_runs
        self._always_runs = False
        while True:
            self._waiting = {block: list(states) for block, states in waiting.items()}
            self._returns = list(returns)
            header = BasicBlock()
            state = entry.fork(header)
            state.names.update(zip(names, instantiate(template, partial(builder.parameter, header))))
            if counted:
                counter = builder.parameter(header, counted.start.dtype, counted.low, counted.high)
                back = self._iterate(loop, state, number(counter.cast("int64"), weak=True))
                back = back and self._continue_if(loop, back, counted.has_after(counter))
            else:
                self._block(loop.header, state)
                self._visit(loop.body)
                back = self._arrive(loop.header)
            wider = unite(template, loosen(values_of(back, names), True), True) if back else template
            if wider is template:
                break
            template = wider
        self._always_runs = always_runs
        self._context.settled[key] = template
        # From Python 3.10, the test of a `while` is repeated at the loop's end, and it has the line of the `while`.
        self._at(min(line for block in loop.members for line in (block.first_line, block.line)))
        header.loop = str(builder.location)
        connect(builder, entry.block, header, template, values_of(entry, names), [counted.start] if counted else [])
        if back:
            following = [counter + counted.step] if counted else []
            connect(builder, back.block, header, template, values_of(back, names), following)
