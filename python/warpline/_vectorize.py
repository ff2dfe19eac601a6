"""The `vectorize` decorator, which compiles a function of numbers for each list of argument types that it meets."""

from __future__ import annotations

import functools
import operator
from types import FunctionType
from typing import Any, Callable, overload

import numpy as np

from . import _native
from ._compiler import choose_signature, compile_function, parse_signatures

DEFAULT_MAX_ITERATIONS = 1 << 22
HIGHEST_MAX_ITERATIONS = 1 << 31
# This is `inspect.CO_VARARGS`, whose module is slow to import.
TAKES_STAR_ARGUMENTS = 0x04
REAL_NUMBERS = (int, float, np.bool_, np.integer, np.floating)

# Code that was written for Numba may pass these, and none of them changes a result here.
NUMBA_OPTIONS = frozenset({"nopython", "cache", "fastmath", "identity", "nogil"})


class Vectorized:
    """A function of numbers that applies to whole arrays, and broadcasts them as a NumPy ufunc does."""

    __name__: str
    __qualname__: str

    def __init__(self, function: Any, signatures: Any, target: str | None, max_iterations: int) -> None:
        function = getattr(function, "py_func", function)
        if not callable(function):
            raise TypeError(f"vectorize takes a function, not {function!r}")
        self.__name__ = self.__qualname__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        #: The function as it was written.
        self.py_func = function
        is_plain = isinstance(function, FunctionType) and not function.__code__.co_flags & TAKES_STAR_ARGUMENTS
        #: The number of arguments, or `None` for a function with `*args`, or any other kind of callable.
        self.nin: int | None = function.__code__.co_argcount if is_plain else None
        self.signatures = [] if signatures is None else parse_signatures(signatures, self.nin)
        self.target = target
        self._max_iterations = max_iterations
        self._cache: dict[bytes, Any] = {}
        # There is one for each pattern of named and complex arguments.
        self._other_caches: dict[tuple[tuple[str, ...], tuple[int, ...]], dict[bytes, Any]] = {}

    def __call__(self, *arguments: Any, out: Any = None, **keywords: Any) -> Any:
        """Returns the result for each element, or writes it into `out` and returns that.

        The result is a `DeviceArray` if any argument is a device array, and otherwise a NumPy array or scalar.
        """
        names: tuple[str, ...] = ()
        if keywords or len(arguments) != self.nin or type(out) is tuple:
            arguments, names, out = self._bind(arguments, keywords, out)
        if not names:
            try:
                return _native.call(self._cache, self._specialise, self.target, arguments, out)
            except TypeError:
                # Looking for complex arguments only now keeps the plain call fast.
                if self.signatures or not any(map(_is_complex, arguments)):
                    raise
        return self._call_in_parts(arguments, names, out)

    def _call_in_parts(self, arguments: tuple[Any, ...], names: tuple[str, ...], out: Any) -> Any:
        """Makes a call whose last arguments have these names, and passes each complex argument as two real ones."""
        complexes = () if self.signatures else tuple(at for at, value in enumerate(arguments) if _is_complex(value))
        parts = list(arguments)
        for at in reversed(complexes):
            parts[at : at + 1] = parts[at].real, parts[at].imag
        cache = self._other_caches.setdefault((names, complexes), {})
        specialise = functools.partial(self._specialise, names=names, complexes=complexes)
        return _native.call(cache, specialise, self.target, tuple(parts), out)

    def _bind(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any], out: Any
    ) -> tuple[tuple[Any, ...], tuple[str, ...], Any]:
        """Fills in named and default arguments. As for a ufunc, `out` may come last, or in a tuple of one.

        It returns the arguments, the names of the last ones if those cannot go by position, and `out`.
        """
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        if self.nin is None:
            return (*arguments, *keywords.values()), tuple(keywords), out
        if len(arguments) == self.nin + 1 and out is None:
            arguments, out = arguments[:-1], arguments[-1]
        if len(arguments) > self.nin:
            raise TypeError(f"{self.__name__}() takes {self.nin} arguments, and was given {len(arguments)}")
        code = self.py_func.__code__
        rest = code.co_varnames[len(arguments) : self.nin]
        for name in keywords:
            if name not in code.co_varnames[len(arguments) : self.nin + code.co_kwonlyargcount]:
                raise TypeError(f"{self.__name__}() was given an unknown or repeated argument {name!r}")
        defaults = dict(zip(reversed(rest), reversed(self.py_func.__defaults__ or ())))
        for name in rest:
            if name not in keywords and name not in defaults:
                raise TypeError(f"{self.__name__}() lacks the argument {name!r}")
        for name in rest:
            if name not in keywords and not isinstance(defaults[name], REAL_NUMBERS):
                # The compiler takes this default, and any later ones, as constants.
                break
            arguments += (keywords.pop(name) if name in keywords else defaults[name],)
        return (*arguments, *keywords.values()), tuple(keywords), out

    def _specialise(
        self, types: list[str], out: str | None, names: tuple[str, ...] = (), complexes: tuple[int, ...] = ()
    ) -> tuple[_native.Specialisation, tuple[Any, ...]]:
        """Compiles the function for these types. It also returns the globals and cells that were read for that."""
        positional = types[: len(types) - len(names)]
        casts, result = choose_signature(self.signatures, positional) if self.signatures else (None, None)
        program = compile_function(
            self.py_func, types, casts=casts, result=result, out=out, keywords=names, complexes=complexes
        )
        endless = (
            f"the loops at {program.loops} went round more than {self._max_iterations:,} times; "
            "if they do end, raise max_iterations in vectorize()"
        )
        code = (program.inputs, program.output, program.variables, program.blocks)
        compiled = _native.Specialisation(code, program.failures, program.ranges, self._max_iterations, endless)
        return compiled, tuple(program.captures)

    def __repr__(self) -> str:
        return f"<vectorized function {self.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickles by name if the decorator has replaced the function in its module, and otherwise by its parts."""
        if getattr(self.py_func, "__globals__", {}).get(self.__qualname__) is self:
            return str(self.__qualname__)
        return _restore, (self.py_func, self.signatures, self.target, self._max_iterations)


def _is_complex(value: Any) -> bool:
    return isinstance(value, complex) or (isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind == "c")


def _restore(function: Any, signatures: Any, target: str | None, max_iterations: int) -> Vectorized:
    restored = Vectorized(function, None, target, max_iterations)
    restored.signatures = signatures
    return restored


@overload
def vectorize(
    function: Callable[..., Any],
    /,
    signatures: Any = ...,
    *,
    target: str | None = ...,
    max_iterations: int = ...,
    **numba_options: Any,
) -> Vectorized: ...


@overload
def vectorize(
    signatures: Any = ..., *, target: str | None = ..., max_iterations: int = ..., **numba_options: Any
) -> Callable[[Callable[..., Any]], Vectorized]: ...


def vectorize(  # type: ignore[misc]
    first: Any = None,
    /,
    signatures: Any = None,
    *,
    target: str | None = None,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
    **numba_options: Any,
) -> Any:
    """Makes a function of numbers apply to whole arrays, on the GPU if there is one.

    `signatures` are Numba's, such as `["float32(float32, float32)"]`. Without them the types follow NumPy's rules.
    `target` is `"cuda"`, `"cuda:N"` or `"cpu"`. The loops of one element may go round `max_iterations` times in all.
    """
    if unknown := numba_options.keys() - NUMBA_OPTIONS:
        raise TypeError(f"vectorize() has no option {min(unknown)!r}; it takes signatures, target and max_iterations")
    if not 0 <= operator.index(max_iterations) <= HIGHEST_MAX_ITERATIONS:
        raise ValueError(f"max_iterations must be from 0 to {HIGHEST_MAX_ITERATIONS:,}, not {max_iterations}")
    _native.check_target(target)
    # Numba's signature objects are not callable, so anything callable is meant as the function.
    if callable(first):
        return Vectorized(first, signatures, target, max_iterations)
    chosen = signatures if first is None else first
    return lambda function: Vectorized(function, chosen, target, max_iterations)
