"""Turns `raise` and a failed `assert` into a failure of the program."""

from __future__ import annotations

from typing import Any, NoReturn

from .builder import Builder
from .errors import Unsupported
from .flow import CodeBlock
from .frame import Frame
from .ordering import post_order
from .values import Symbolic, describe, is_plain


class Raisable(Symbolic):
    """An exception object. Its message cannot include numbers that are known only at run time."""

    description = "an exception"

    def __init__(self, exception: type, arguments: list[Any]) -> None:
        self.exception = exception
        self.message = ", ".join(str(each) if isinstance(each, str) or is_plain(each) else "..." for each in arguments)


def is_exception_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def raise_value(builder: Builder, value: Any) -> NoReturn:
    """Compiles `raise value`."""
    if is_exception_class(value):
        value = Raisable(value, [])
    elif isinstance(value, BaseException):
        value = Raisable(type(value), list(value.args))
    if not isinstance(value, Raisable):
        raise Unsupported(f"`raise` of {describe(value)}", "Raise an exception, such as ValueError('why').")
    default = "assertion failed" if value.exception is AssertionError else f"{value.exception.__name__} raised"
    builder.fail(value.exception, value.message or default)


def guess_exception(frame: Frame, block: CodeBlock) -> Raisable | None:
    """What a path that can only raise will raise, for when the code that builds its message cannot be compiled.

    That code is typically an f-string, or what pytest makes of an `assert`.
    """
    found = None
    for later in post_order([block], lambda each: each.successors)[::-1]:
        for name, argument, _ in later.body:
            if name == "load_global":
                try:
                    argument = frame.read_global(argument)
                except Unsupported:
                    continue
            elif name != "constant":
                continue
            if is_exception_class(argument):
                found = Raisable(argument, [])
            elif found and isinstance(argument, str) and (" " in argument or not found.message):
                found.message += argument + "..."
    return found
