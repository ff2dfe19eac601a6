"""The rules for calls of NumPy's functions. A rule takes the builder and the call's arguments, and gives a value.

A rule that returns NotImplemented leaves the call to the function's replacement in `prelude`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import arithmetic, complexes, containers, elementary, operators, prelude
from .builder import Builder
from .dtypes import FLOAT, FLOATS, INTEGER, KIND, LIMITS, TYPES, held_in, promote_to_float
from .errors import Unsupported
from .nodes import Node
from .signatures import type_name
from .values import (
    NEAR,
    Number,
    all_weak,
    bounds,
    cast,
    common_type,
    constant_of,
    convert,
    describe,
    estimate_of,
    is_complex,
    is_real,
    number,
    require_fit,
    strengthen,
    type_of,
)

_UNARY_FLOAT = """sqrt rint sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh exp exp2 expm1
    log log2 log10 log1p cbrt"""
_BINARY_FLOAT = "arctan2 hypot copysign nextafter logaddexp logaddexp2"
_BINARY = """add subtract multiply divide floor_divide remainder fmod power minimum maximum bitwise_and bitwise_or
    bitwise_xor left_shift right_shift less less_equal greater greater_equal equal not_equal"""


def operation(name: str) -> Callable[..., Node]:
    """The function that applies one of the program's operations to nodes."""
    return lambda first, *others: first.apply(name, *others)


def with_arity(count: int, rule: Callable[..., Any]) -> Callable[..., Any]:
    """`rule`, for exactly one or two positional arguments."""
    if count == 1:
        return lambda builder, x, /: rule(builder, x)
    return lambda builder, x, y, /: rule(builder, x, y)


def _results(nodes: Node | tuple[Node, ...]) -> Any:
    return tuple(map(number, nodes)) if isinstance(nodes, tuple) else number(nodes)


def _on_floats(build: Callable[..., Any], builder: Builder, *values: Any) -> Any:
    if any(map(is_complex, values)):
        return NotImplemented
    dtype = promote_to_float(map(type_of, values))
    return _results(build(*(cast(builder, value, dtype) for value in values)))


def _on_any(build: Callable[..., Any], builder: Builder, *values: Any) -> Any:
    dtype = common_type(values)
    return _results(build(*(convert(builder, value, dtype) for value in values)))


def _on_truths(build: Callable[..., Node], builder: Builder, *values: Any) -> Any:
    return number(build(*(operators.truth(builder, value) for value in values)))


def _unary(name: str, builder: Builder, x: Any) -> Any:
    if is_complex(x):
        return complexes.unary(builder, name, x)
    return x if name == "conjugate" else arithmetic.unary(builder, name, strengthen(builder, x))


def _binary(name: str, builder: Builder, x: Any, y: Any) -> Any:
    if is_real(x) and is_real(y) and all_weak((x, y)):
        x, y = (number(convert(builder, each, common_type((x, y)))) for each in (x, y))
    return operators.binary(builder, name, x, y)


def _without_bool(node: Node) -> Node:
    return node.cast("int8") if node.dtype == "bool" else node


def _whole(name: str, x: Node) -> Node:
    return x.apply(name) if x.dtype in FLOATS else x


def _square(builder: Builder, x: Any) -> Any:
    x = x if is_complex(x) else number(_without_bool(strengthen(builder, x).node))
    return operators.binary(builder, "multiply", x, x)


def _sinc(builder: Builder, x: Any) -> Any:
    return number(elementary.sinc(cast(builder, x, common_type((x, 1.0)))))


def _float_power(builder: Builder, x: Any, y: Any) -> Any:
    return number(arithmetic.power(builder, cast(builder, x, "float64"), cast(builder, y, "float64")))


def integer(value: Any, role: str) -> Any:
    """`value`, which must be an integer or a bool."""
    if KIND[type_of(value)] == FLOAT:
        raise Unsupported(f"{describe(value)} as {role}", "It must be an integer. Convert it with int().")
    return value


def _integer_in_64_bits(builder: Builder, value: Any, role: str) -> Any:
    if estimate := estimate_of(value):
        require_fit(builder, value, abs(estimate.value - value.node.cast("uint64").cast("float64")) < NEAR)
    return integer(value, role)


def _ldexp(builder: Builder, x: Any, exponent: Any) -> Any:
    dtype = promote_to_float([type_of(x)])
    return number(cast(builder, x, dtype).apply("ldexp", cast(builder, integer(exponent, "an exponent of 2"), dtype)))


def _bit_count(builder: Builder, x: Any) -> Any:
    return number(elementary.bit_count(strengthen(builder, integer(x, "the operand of a bit count")).node))


def _where(builder: Builder, condition: Any, x: Any, y: Any, /) -> Any:
    chosen = operators.truth(builder, condition)
    if is_complex(x) or is_complex(y):
        return NotImplemented
    dtype = common_type((x, y))
    if KIND[dtype] == INTEGER:
        wide = "uint64" if dtype == "uint64" else "int64"
        require_fit(builder, x, ~chosen, wide)
        require_fit(builder, y, chosen, wide)
    return number(chosen.where(cast(builder, x, dtype), cast(builder, y, dtype)))


def _clip(builder: Builder, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = strengthen(builder, a)
    limits = {"maximum": min if a_min is None else a_min, "minimum": max if a_max is None else a_max}
    limits = {name: limit for name, limit in limits.items() if limit is not None}
    dtype = common_type((a, *limits.values()))
    result = number(cast(builder, a, dtype))
    for name, limit in limits.items():
        if type_of(limit) == "int" and KIND[dtype] == INTEGER:
            # NumPy ignores a Python integer that is too far out to clip anything.
            edge = LIMITS[dtype][name == "minimum"]
            if type(limit) is int:
                limit = sorted((limit, edge))[name == "maximum"]
            elif bounds(limit)[0] < edge < bounds(limit)[1]:
                limit = arithmetic.binary(builder, name, limit, edge)
        result = arithmetic.binary(builder, name, result, limit)
    return result


def round_to(builder: Builder, a: Any, decimals: Any = 0) -> Any:
    node = strengthen(builder, a).node
    places = cast(builder, integer(decimals, "a number of decimals"), "int64")
    return number(elementary.round_to(node.cast("float32") if node.dtype == "bool" else node, places))


def astype(builder: Builder, x: Any, dtype: Any, *, copy: bool = True) -> Any:
    name = None if is_real(dtype) else type_name(dtype)
    if name is None:
        shown = getattr(dtype, "__name__", dtype if isinstance(dtype, str) else getattr(dtype, "name", describe(dtype)))
        if shown in ("complex64", "complex128"):
            return complexes.with_parts_of(builder, x, "float32" if shown == "complex64" else "float64")
        raise Unsupported(f"a cast to {shown}", f"The types are {', '.join(TYPES)}.")
    return number(cast(builder, x, name))


def _constructor(scalar: type) -> Callable[..., Any]:
    def construct(builder: Builder, x: Any = 0, /) -> Any:
        name = type_name(scalar)
        if isinstance(x, str) and name in FLOATS:
            x = fold(float, x)
        # A Python integer that is known only at run time is held in int64, where a large uint64 looks negative.
        if name is None or (name == "uint64" and type(x) is Number):
            return astype(builder, x, scalar)
        return number(convert(builder, x, name))

    return construct


def fold(function: Any, *arguments: Any) -> Any:
    """Calls a pure function now."""
    try:
        return function(*arguments)
    except (TypeError, ValueError, OverflowError) as error:
        raise Unsupported(f"this call of {function.__name__} ({error})", "Check its arguments.") from None


def _array(builder: Builder, source: Any, dtype: Any = None) -> Any:
    """A single number stays one, and a tuple of numbers becomes a table of one type."""
    if is_real(source):
        return strengthen(builder, source) if dtype is None else astype(builder, source, dtype)
    values = [_array(builder, item, dtype) for item in containers.items(builder, source)]
    if not values or not all(map(is_real, values)):
        raise Unsupported("an array that is not a row of numbers", "Make it outside the function.")
    common = common_type(values)
    known = [constant_of(number(cast(builder, value, common))) for value in values]
    if None in known:
        raise Unsupported("an array of numbers that are known only at run time", "Use a tuple.")
    return np.array(known, common)


def _full_like(builder: Builder, a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return astype(builder, fill_value, type_of(strengthen(builder, a)) if dtype is None else dtype)


def _about_type(function: Any, builder: Builder, x: Any, /) -> Any:
    return fold(function, np.dtype(held_in(type_of(x))) if is_real(x) else x)


def _result_type(builder: Builder, *values: Any) -> Any:
    return np.dtype(held_in(common_type(each if is_real(each) else astype(builder, 0, each) for each in values)))


def _by_name() -> dict[str, Callable[..., Any]]:
    # Each entry is an arity, a rule for types, and what that rule builds for each function's name.
    ufuncs: list[tuple[int, Callable[..., Any], dict[str, Any]]] = [
        (1, _on_floats, {name: operation(name) for name in _UNARY_FLOAT.split()}),
        (2, _on_floats, {name: operation(name) for name in _BINARY_FLOAT.split()}),
        (1, _on_floats, {name: getattr(elementary, name) for name in ("degrees", "radians", "signbit", "spacing")}),
        (1, _on_floats, {"rad2deg": elementary.degrees, "deg2rad": elementary.radians, "fabs": abs}),
        (1, _on_floats, {"modf": elementary.modf, "frexp": elementary.frexp}),
        (2, _on_floats, {"heaviside": elementary.heaviside}),
        (1, _on_any, {name: getattr(elementary, name) for name in ("isnan", "isinf", "isfinite", "sign")}),
        (1, _on_any, {name: partial(_whole, name) for name in ("floor", "ceil", "trunc")}),
        (
            1,
            _on_any,
            {"fix": partial(_whole, "trunc"), "reciprocal": lambda x: elementary.reciprocal(_without_bool(x))},
        ),
        (2, _on_any, {"fmin": elementary.fmin, "fmax": elementary.fmax}),
        (1, _on_truths, {"logical_not": operation("invert")}),
        (2, _on_truths, {f"logical_{name}": operation(f"bitwise_{name}") for name in ("and", "or", "xor")}),
        (1, _unary, {name: name for name in ("negative", "positive", "invert", "absolute", "conjugate")}),
        (2, _binary, {name: name for name in _BINARY.split()}),
    ]
    rules = {
        name: with_arity(arity, partial(rule, build)) for arity, rule, table in ufuncs for name, build in table.items()
    }
    return {
        **rules,
        "square": _square,
        "sinc": _sinc,
        "float_power": _float_power,
        "ldexp": _ldexp,
        "bitwise_count": _bit_count,
        "where": _where,
        "clip": _clip,
        "round": round_to,
        "around": round_to,
        "astype": astype,
        "array": _array,
        "asarray": _array,
        "full_like": _full_like,
        "zeros_like": lambda builder, a, dtype=None: _full_like(builder, a, 0, dtype),
        "ones_like": lambda builder, a, dtype=None: _full_like(builder, a, 1, dtype),
        "result_type": _result_type,
        **{name: partial(_about_type, getattr(np, name)) for name in ("dtype", "finfo", "iinfo")},
    }


RULES: dict[Any, Callable[..., Any]] = {
    **{vars(np)[name]: rule for name, rule in _by_name().items() if name in vars(np)},
    **{np.dtype(code).type: _constructor(np.dtype(code).type) for code in "?bBhHiIlLqQefdFD"},
    prelude.astype: astype,
    prelude.bit_count: _bit_count,
    prelude.integer: _integer_in_64_bits,
}
