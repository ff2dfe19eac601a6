"""Compiles a function for one list of argument types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .builder import BasicBlock, Builder, DeadEnd
from .calls import Inliner, check_result, convert_arguments, is_array_operator
from .dtypes import WEAK, casts_within_kind, held_in
from .emit import emit
from .errors import CompileError, Location, Unsupported, compile_error
from .nodes import Node
from .ordering import post_order
from .program import Program
from .values import Complex, Number, strengthen


def compile_function(
    function: Any,
    argument_types: Sequence[str],
    *,
    casts: Sequence[str] | None = None,
    result: str | None = None,
    out: str | None = None,
    keywords: Sequence[str] = (),
    complexes: Sequence[int] = (),
) -> Program:
    """Compiles `function`. An argument's type is NumPy's name for it, or "int" or "float" for a Python scalar.

    `casts` and `result` are the types of a chosen signature. `out` is the type of the array that takes the result.
    The last arguments are passed by the names in `keywords`. Each argument whose position is in `complexes` has two
    entries in `argument_types`, for its real and imaginary parts.
    """
    builder = Builder()
    inputs = [held_in(dtype) for dtype in argument_types]
    arguments: list[Any] = [
        Number(Node(builder.graph, "input", inputs[index], (), index), dtype, dtype in WEAK)
        for index, dtype in enumerate(argument_types)
    ]
    for position in complexes:
        arguments[position : position + 2] = [Complex(*arguments[position : position + 2])]
    count = len(arguments) - len(keywords)
    arguments, named = arguments[:count], dict(zip(keywords, arguments[count:]))
    code = None if is_array_operator(function) else getattr(function, "__code__", None)
    definition = Location(code, code.co_firstlineno, None) if code else None
    try:
        node = None
        try:
            if casts is not None:
                arguments = convert_arguments(builder, arguments, casts, result)
            value = Inliner(builder).call(function, arguments, named, result)
            check_result(value)
            node = builder.block.value = strengthen(builder, value).node
        except DeadEnd:
            pass
        blocks = post_order([builder.entry], BasicBlock.successors)
        if node is None or builder.block not in blocks:
            raise _why_no_result(blocks)
        if out is not None:
            if not casts_within_kind(node.dtype, out):
                raise TypeError(
                    f"cannot cast the result from {node.dtype} to out's {out} with casting rule 'same_kind'. "
                    f"Cast it in the function, such as with np.{'bool_' if out == 'bool' else out}()."
                )
            node = builder.block.value = node.cast(out)
        return emit(builder, inputs, node.dtype)
    except Unsupported as problem:
        raise compile_error(problem, builder.location or definition) from None
    except RecursionError:
        nested = Unsupported("code or data that is nested this deeply", "Flatten it.")
        raise compile_error(nested, builder.location or definition) from None


def _why_no_result(blocks: list[BasicBlock]) -> Exception:
    """The error for a function that cannot return, which would be the same for every element."""
    for block in blocks:
        if block.failure:
            exception, message = block.failure
            if exception is UnboundLocalError:
                return CompileError(f"cannot compile a function in which {message}. Assign it first.")
            try:
                error: Exception = exception(message)
            except TypeError:
                error = RuntimeError(f"{exception.__name__}: {message}")
            return error
    loops = ", ".join(block.loop for block in blocks if block.loop)
    return CompileError(f"cannot compile an endless loop, at {loops}. Give it a `break` or a `return` that can happen.")
