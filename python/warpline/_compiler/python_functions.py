"""The rules for calls of Python's builtins, and of `math` and `operator`. They have the form of NumPy's rules."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from . import arithmetic, complexes, containers, elementary, integers, operators
from .builder import Builder
from .dtypes import FLOAT, FLOATS, KIND, WEAK, promote
from .errors import Unsupported
from .joins import choose, select
from .nodes import Node
from .numpy_functions import fold, integer, operation, round_to, with_arity
from .ranges import Range, make_range
from .values import (
    Complex,
    Symbolic,
    cast,
    describe,
    estimate_of,
    is_complex,
    is_plain,
    is_real,
    number,
    require_whole,
    type_of,
)

_UNARY = "sqrt sin cos tan sinh cosh tanh exp exp2 expm1 log2 log10 log1p cbrt erf erfc gamma lgamma"
_INVERSE = "sin cos tan sinh cosh tanh"


def _float_nodes(builder: Builder, values: tuple[Any, ...]) -> tuple[list[Node], bool]:
    """The operands of a function of `math`, and whether they are weak. Only float32 keeps it from float64."""
    dtype = promote([*map(type_of, values), "float"])
    return [cast(builder, value, dtype) for value in values], dtype in WEAK


def _math(build: Callable[..., Any], builder: Builder, *values: Any) -> Any:
    nodes, weak = _float_nodes(builder, values)
    result = build(*nodes)

    def value_of(node: Node) -> Any:
        if node.dtype in FLOATS:
            return number(node, weak)
        return number(node if node.dtype == "bool" else node.cast("int64"), weak=True)

    return tuple(map(value_of, result)) if isinstance(result, tuple) else value_of(result)


def _log(builder: Builder, x: Any, base: Any = None, /) -> Any:
    if base is None:
        return _math(operation("log"), builder, x)
    return _math(lambda a, b: a.apply("log") / b.apply("log"), builder, x, base)


def _hypot(builder: Builder, first: Any = 0.0, /, *others: Any) -> Any:
    return _math(lambda *nodes: reduce(operation("hypot"), nodes) if others else abs(nodes[0]), builder, first, *others)


def _ldexp(builder: Builder, x: Any, exponent: Any, /) -> Any:
    integer(exponent, "an exponent of 2")
    return _math(lambda node: node.apply("ldexp", cast(builder, exponent, node.dtype)), builder, x)


def _to_integer(rounding: str | None, builder: Builder, x: Any = 0, /) -> Any:
    if type_of(x) == "int":
        require_whole(builder, x)
        return x
    if type_of(x) == "uint64":
        return integers.from_unsigned(x.node)
    if KIND[type_of(x)] == FLOAT and rounding:
        x = number(cast(builder, x, type_of(x)).apply(rounding))
    return number(cast(builder, x, "int64"), weak=True)


def _round(builder: Builder, x: Any, /, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _to_integer("rint", builder, x)
    rounded = round_to(builder, x, ndigits)
    return number(rounded.node, type_of(x) in WEAK and rounded.dtype in ("int64", "float64"))


def _complex(builder: Builder, real: Any = 0.0, imag: Any = None) -> Any:
    if imag is None:
        return complexes.with_parts_of(builder, real, "float")
    return Complex(*(number(cast(builder, part, "float"), weak=True) for part in (real, imag)))


def _extreme(name: str, builder: Builder, first: Any, /, *others: Any) -> Any:
    """Python's `min` or `max`, which keeps the earlier value unless a later one beats it. So NaN's place matters."""

    def better(best: Any, value: Any) -> Any:
        beats = operators.truth(builder, operators.binary(builder, "less" if name == "min" else "greater", value, best))
        is_large = estimate_of(best) or estimate_of(value)
        if beats.is_constant or is_large or KIND[promote(map(type_of, (best, value)))] != KIND["int"]:
            return choose(builder, beats, value, best)
        return select(builder, (best, value), lambda nodes: nodes[0].apply(name + "imum", nodes[1]))

    values = (first, *others) if others else containers.items(builder, first)
    if not values:
        builder.fail(ValueError, f"{name}() of an empty sequence")
    return reduce(better, values)


def _accumulate(name: str, builder: Builder, values: Any, start: Any) -> Any:
    return reduce(partial(operators.binary, builder, name), containers.items(builder, values), start)


def _all_or_any(is_all: bool, builder: Builder, values: Any, /) -> Any:
    truths = (operators.truth(builder, value) for value in containers.items(builder, values))
    combine = operation("bitwise_and" if is_all else "bitwise_or")
    return number(reduce(combine, truths, builder.graph.constant(is_all, "bool")), weak=True)


def _pow(builder: Builder, base: Any, exp: Any, mod: Any = None) -> Any:
    return operators.binary(builder, "power", base, exp) if mod is None else NotImplemented


def _reversed(builder: Builder, values: Any, /) -> Any:
    if isinstance(values, Range):
        if not (values.step.is_constant and abs(values.step.value) == 1):
            raise Unsupported("reversed() of a run-time range with a step", "Write the range with a negative step.")
        start, stop, step = (each.cast("int64") for each in (values.start, values.stop, values.step))
        return Range(builder, number(stop - step), number(start - step), number(-step))
    return values[::-1] if isinstance(values, range) else containers.items(builder, values)[::-1]


def _enumerate(builder: Builder, iterable: Any, start: Any = 0) -> Any:
    values = containers.items(builder, iterable)
    return tuple((operators.binary(builder, "add", start, at), value) for at, value in enumerate(values))


def _type(builder: Builder, value: Any, /) -> type:
    if isinstance(value, Symbolic):
        raise Unsupported(f"the type of {describe(value)}", "Ask only for the type of a number.")
    if not is_real(value):
        return complex if is_complex(value) else type(value)
    return {"pybool": bool, "int": int, "float": float}.get(type_of(value)) or np.dtype(type_of(value)).type


def _math_rules() -> dict[str, Callable[..., Any]]:
    unary: dict[str, Callable[..., Any]] = {
        **{name: operation(name) for name in _UNARY.split()},
        **{f"a{name}": operation(f"arc{name}") for name in _INVERSE.split()},
        **{
            name: getattr(elementary, name)
            for name in ("isnan", "isinf", "isfinite", "signbit", "degrees", "radians", "modf", "frexp", "ulp")
        },
        "fabs": abs,
    }
    binary: dict[str, Callable[..., Any]] = {
        **{name: operation(name) for name in ("copysign", "fmod", "nextafter")},
        "atan2": operation("arctan2"),
        "remainder": elementary.ieee_remainder,
        "fmin": elementary.fmin,
        "fmax": elementary.fmax,
    }
    return {
        **{name: with_arity(1, partial(_math, build)) for name, build in unary.items()},
        **{name: with_arity(2, partial(_math, build)) for name, build in binary.items()},
        "floor": partial(_to_integer, "floor"),
        "ceil": partial(_to_integer, "ceil"),
        "trunc": partial(_to_integer, None),
        "pow": lambda builder, x, y, /: _math(partial(arithmetic.power, builder), builder, x, y),
        "log": _log,
        "hypot": _hypot,
        "ldexp": _ldexp,
        "prod": lambda builder, values, /, *, start=1: _accumulate("multiply", builder, values, start),
    }


def _operator_rule(name: str) -> Callable[..., Any]:
    if name in ("negative", "positive", "invert", "absolute"):
        return lambda builder, x, /: operators.unary(builder, name, x)
    return lambda builder, x, y, /: operators.binary(builder, name, x, y)


RULES: dict[Any, Callable[..., Any]] = {
    **{function: _operator_rule(name) for name, function in operators.PYTHON_OPERATORS.items()},
    **{vars(math)[name]: rule for name, rule in _math_rules().items() if name in vars(math)},
    operator.invert: _operator_rule("invert"),
    operator.abs: _operator_rule("absolute"),
    int: partial(_to_integer, None),
    float: lambda builder, x=0.0, /: number(cast(builder, x, "float"), weak=True),
    bool: lambda builder, x=False, /: number(operators.truth(builder, x), weak=True),
    complex: _complex,
    round: _round,
    pow: _pow,
    min: partial(_extreme, "min"),
    max: partial(_extreme, "max"),
    sum: lambda builder, values, /, start=0: _accumulate("add", builder, values, start),
    all: partial(_all_or_any, True),
    any: partial(_all_or_any, False),
    len: lambda builder, values, /: containers.length(values),
    range: make_range,
    reversed: _reversed,
    enumerate: _enumerate,
    zip: lambda builder, *rows: tuple(zip(*(containers.items(builder, row) for row in rows))),
    tuple: containers.items,
    list: containers.items,
    type: _type,
    isinstance: lambda builder, value, classes, /: fold(issubclass, _type(builder, value), classes),
}

_FOLDED = {id(function) for function in (int, float, complex, round, *filter(callable, vars(math).values()))}
# These take long for large arguments.
_SLOW = (math.factorial, math.comb, math.perm, round)


def fold_call(function: Any, arguments: list[Any]) -> Any:
    """The value of a call on Python's constants, from Python itself. It is NotImplemented if that cannot be had."""
    if id(function) not in _FOLDED:
        return NotImplemented
    if function in (int, float, complex) and arguments and isinstance(arguments[0], str):
        return fold(function, *arguments)
    if not all(map(is_plain, arguments)):
        return NotImplemented
    if function in _SLOW and any(abs(each) > 1000 for each in arguments[function is round :]):
        return NotImplemented
    try:
        return function(*arguments)
    except (ArithmeticError, TypeError, ValueError):
        # `math.sqrt(-1)` must give what it would if the number came at run time.
        return NotImplemented
