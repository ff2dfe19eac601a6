"""The compiler's errors, and the places in the user's code that they name."""

from __future__ import annotations

from types import CodeType


class CompileError(TypeError):
    """A function uses something that `@vectorize` cannot compile."""

    __module__ = "warpline"


class Unsupported(Exception):
    """Raised by code that knows what is wrong but not where. It becomes a `CompileError`."""

    def __init__(self, construct: str, remedy: str) -> None:
        super().__init__(construct, remedy)
        self.construct = construct
        self.remedy = remedy


class TooLarge(Unsupported):
    """The function is past one of the limits on a program's size."""

    def __init__(self, limit: str) -> None:
        super().__init__(
            f"a function this large (the limit is {limit})",
            "Calls are inlined and loops over tuples are unrolled, so loop over a range, or split the function.",
        )


class Location:
    """A line of a function, and the line that called that function."""

    __slots__ = ("caller", "code", "line")

    def __init__(self, code: CodeType, line: int, caller: Location | None) -> None:
        self.code = code
        self.line = line
        self.caller = caller

    def __str__(self) -> str:
        return f"line {self.line} of {self.code.co_name}"

    def quote(self) -> str:
        """The place with its file, and below it the line's text if Python still has it."""
        import linecache

        text = linecache.getline(self.code.co_filename, self.line).strip()
        return f"{self} ({self.code.co_filename})" + (f":\n    {text}" if text else ".")


def compile_error(problem: Unsupported, location: Location | None) -> CompileError:
    """The error that the user sees."""
    lines = [f"cannot compile {problem.construct}" + (f", at {location.quote()}" if location else ".")]
    while location and location.caller:
        location = location.caller
        lines.append(f"It is called from {location.quote()}")
    return CompileError("\n".join([*lines, problem.remedy]))
