"""Runs straight-line bytecode on symbolic values."""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType
from typing import Any

from . import containers, operators
from .attributes import attribute
from .builder import BasicBlock, Builder
from .errors import Unsupported
from .joins import UNBOUND, Conflict, MaybeBound
from .opcodes import COMPREHENSION, GENERATOR, NULL
from .values import Symbolic, adopt, constant_of, describe, number

_UNBOUND = "the local name {!r} is read before it is assigned"


class State:
    """One path's position in the graph, with its names and its stack."""

    __slots__ = ("block", "names", "stack")

    def __init__(self, block: BasicBlock, names: dict[str, Any], stack: list[Any]) -> None:
        self.block = block
        self.names = names
        self.stack = stack

    def fork(self, block: BasicBlock) -> State:
        return State(block, dict(self.names), list(self.stack))


class Function(Symbolic):
    """A Python function to inline. Each of its cells is a real one, or the `Frame` that has the name."""

    def __init__(self, code: CodeType, namespace: dict[str, Any]) -> None:
        self.code = code
        self.namespace = namespace
        self.defaults: tuple[Any, ...] = ()
        self.keyword_defaults: dict[str, Any] = {}
        self.cells: tuple[Any, ...] = ()
        self.description = f"the function {code.co_name}"


class Frame:
    """One call of a function. Each instruction of `opcodes` is the method of its name, with `do_` before it."""

    def __init__(
        self, builder: Builder, function: Function, state: State, call: Callable[[Any, list[Any], dict[str, Any]], Any]
    ) -> None:
        self.builder = builder
        self.function = function
        self.state = state
        self._call = call
        self._cells = dict(zip(function.code.co_freevars, function.cells))

    def take(self, count: int) -> list[Any]:
        """Pops `count` values, and returns them in the order in which they were pushed."""
        stack = self.state.stack
        taken = stack[len(stack) - count :]
        del stack[len(stack) - count :]
        return taken

    def push(self, value: Any) -> None:
        self.state.stack.append(value)

    def pop(self) -> Any:
        return self.state.stack.pop()

    def read(self, name: str) -> Any:
        """The value of a local or enclosed name."""
        cell = self._cells.get(name)
        if isinstance(cell, Frame):
            return cell.read(name)
        if cell is not None:
            try:
                value = cell.cell_contents
            except ValueError:
                raise _undefined(name) from None
            self.builder.capture(cell, None, value)
            return adopt(self.builder, value)
        value = self.state.names.get(name, UNBOUND)
        if value is UNBOUND:
            self.builder.fail(UnboundLocalError, _UNBOUND.format(name))
        if isinstance(value, MaybeBound):
            self.builder.require(value.flag.node, UnboundLocalError, _UNBOUND.format(name))
            value = value.value
        if isinstance(value, Conflict):
            raise Unsupported(f"the name {name!r}, {value.description}", value.error().remedy)
        return value

    def read_global(self, name: str) -> Any:
        namespace = self.function.namespace
        if name in namespace:
            self.builder.capture(namespace, name, namespace[name])
            return adopt(self.builder, namespace[name])
        if not str(namespace.get("__name__")).startswith("warpline."):
            self.builder.capture_builtin(namespace, name)
        builtins = namespace.get("__builtins__", __builtins__)
        try:
            return (builtins if isinstance(builtins, dict) else vars(builtins))[name]
        except KeyError:
            raise _undefined(name) from None

    def do_refuse(self, problem: tuple[str, str]) -> None:
        raise Unsupported(*problem)

    def do_constant(self, value: Any) -> None:
        self.push(value)

    def do_load(self, name: str) -> None:
        self.push(self.read(name))

    def do_load_global(self, name: str) -> None:
        self.push(self.read_global(name))

    def do_store(self, name: str) -> None:
        if name in self._cells:
            raise Unsupported(f"an assignment to the nonlocal name {name!r}", "Return the value instead.")
        self.state.names[name] = self.pop()

    def do_delete(self, name: str) -> None:
        self.push(UNBOUND)
        self.do_store(name)

    def do_pop(self, _: None) -> None:
        self.pop()

    def do_copy(self, depth: int) -> None:
        self.push(self.state.stack[-depth])

    def do_swap(self, depth: int) -> None:
        stack = self.state.stack
        stack[-1], stack[-depth] = stack[-depth], stack[-1]

    def do_rotate(self, depth: int) -> None:
        self.state.stack.insert(1 - depth, self.pop())

    def do_attribute(self, name: str) -> None:
        self.push(attribute(self.builder, self.pop(), name))

    def do_unary(self, operation: str) -> None:
        self.push(operators.unary(self.builder, operation, self.pop()))

    def do_binary(self, operation: str) -> None:
        self.push(operators.binary(self.builder, operation, *self.take(2)))

    def do_truth(self, inverted: bool) -> None:
        node = operators.truth(self.builder, self.pop())
        self.push(number(~node if inverted else node, weak=True))

    def do_identical(self, inverted: bool) -> None:
        self.push(operators.identical(*self.take(2)) != bool(inverted))

    def do_contains(self, inverted: bool) -> None:
        node = containers.contains(self.builder, self.pop(), self.pop())
        self.push(number(~node if inverted else node, weak=True))

    def do_index(self, _: None) -> None:
        self.push(containers.index(self.builder, *self.take(2)))

    def do_slice(self, count: int) -> None:
        parts = self.take(count)
        known = [constant_of(part) for part in parts]
        if known[2:] == [0] or any(part is not None and not isinstance(at, int) for part, at in zip(parts, known)):
            raise Unsupported("a slice whose bounds are not constant integers", "Loop over a range, and index.")
        self.push(slice(*known))

    def do_pack(self, count: int) -> None:
        self.push(tuple(self.take(count)))

    def do_concatenate(self, count: int) -> None:
        self.push(tuple(item for part in self.take(count) for item in containers.items(self.builder, part)))

    def do_unpack(self, count: int) -> None:
        values = containers.items(self.builder, self.pop())
        if len(values) != count:
            raise Unsupported(f"an assignment of {len(values)} values to {count} names", "Make the counts equal.")
        self.state.stack.extend(values[::-1])

    def do_unpack_starred(self, counts: tuple[int, int]) -> None:
        values = containers.items(self.builder, self.pop())
        start, end = counts[0], len(values) - counts[1]
        if end < start:
            raise Unsupported(f"an assignment of {len(values)} values to {sum(counts)} names", "Use fewer names.")
        self.state.stack.extend((*values[:start], values[start:end], *values[end:])[::-1])

    def do_iterate(self, _: None) -> None:
        self.push(containers.Iteration(self.builder, self.pop()))

    def do_call(self, count: int) -> None:
        names = self.pop()
        callee, *arguments = (value for value in self.take(count) if value is not NULL)
        split = len(arguments) - len(names)
        self.push(self._call(callee, arguments[:split], dict(zip(names, arguments[split:]))))

    def do_call_starred(self, slots: int) -> None:
        arguments, keywords = self.take(2)
        (callee,) = (value for value in self.take(slots) if value is not NULL)
        if keywords is not NULL and not isinstance(keywords, dict):
            raise Unsupported(f"** before {describe(keywords)}", "Name each argument.")
        names = keywords if isinstance(keywords, dict) else ()
        named = {name: containers.index(self.builder, keywords, name) for name in names}
        self.push(self._call(callee, list(containers.items(self.builder, arguments)), named))

    def do_import_module(self, name: str) -> None:
        level, names = self.take(2)
        try:
            self.push(__import__(name, self.function.namespace, None, names, level))
        except ImportError as error:
            raise Unsupported(f"the import of {name} ({error})", "Check its name, or install it.") from None

    def do_import_from(self, name: str) -> None:
        self.push(attribute(self.builder, self.state.stack[-1], name))

    def do_cell(self, name: str) -> None:
        self.push(self._cells.get(name, self))

    def do_function(self, _: None) -> None:
        code = self.pop()
        if code.co_name in ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"):
            raise Unsupported(*(GENERATOR if code.co_name == "<genexpr>" else COMPREHENSION))
        self.push(Function(code, self.function.namespace))

    def do_function_part(self, flag: int) -> None:
        part, function = self.take(2)
        field = {1: "defaults", 2: "keyword_defaults", 8: "cells"}.get(flag)
        if field:
            setattr(function, field, part)
        self.push(function)

    def do_keywords(self, form: tuple[int, bool]) -> None:
        count, interleaved = form
        if interleaved:
            parts = self.take(2 * count)
            self.push(dict(zip(parts[::2], parts[1::2])))
        else:
            self.push(dict(zip(self.pop(), self.take(count))))


def _undefined(name: str) -> Unsupported:
    return Unsupported(f"the name {name!r}, which is not defined", "Define or import it before the first call.")
