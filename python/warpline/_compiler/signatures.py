"""Signatures as Numba and NumPy write them, and the choice of one for a call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .dtypes import FLOATS, INTEGER, KIND, TYPES, UNSIGNED, WEAK, casts_safely, held_in


class Signature(NamedTuple):
    """The types of a function's arguments, and of its result unless that is left to the compiler."""

    arguments: tuple[str, ...]
    result: str | None

    def __str__(self) -> str:
        return f"{self.result or ''}({', '.join(self.arguments)})"


# Numba's names that NumPy lacks, or reads in a way that depends on its version or the system.
_ALIASES = {
    **{name: name for name in TYPES},
    **dict.fromkeys(("boolean", "bool_"), "bool"),
    **dict.fromkeys(("int", "int_", "intp"), "int64"),
    **dict.fromkeys(("uint", "uintp"), "uint64"),
    "byte": "uint8",
    "char": "int8",
    "uchar": "uint8",
    "long_": "long",
    "float_": "float32",
}
_EXAMPLE = 'Write one like "float32(float32, float32)".'


def is_numba_type(value: Any) -> bool:
    """Whether `value` is an object such as `numba.float32`."""
    return type(value).__module__.startswith("numba") and hasattr(value, "cast_python_value")


def type_name(spelling: Any) -> str | None:
    """The supported type that a string, a NumPy type or one of Numba's stands for."""
    if is_numba_type(spelling):
        spelling = str(spelling)
    if spelling is int:
        return "int64"
    if not isinstance(spelling, (str, type, np.dtype)):
        return None
    if isinstance(spelling, str):
        spelling = spelling.strip().lstrip("<=|").rpartition(".")[2]
        spelling = _ALIASES.get(spelling, spelling)
        if spelling in TYPES:
            return str(spelling)
        if not spelling.isidentifier() and spelling != "?":
            return None
    try:
        name = np.dtype(spelling).name
    except (TypeError, ValueError):
        return None
    return name if name in TYPES else None


def parse_signatures(signatures: Any, arity: int | None) -> list[Signature]:
    """Reads one signature or a list of them, for a function of `arity` arguments."""
    if signatures is None:
        return []
    several = isinstance(signatures, (list, tuple)) and not isinstance(signatures, Signature)
    if several and signatures and all(type_name(item) for item in signatures):
        # A list of types is one signature, unless each of them can be one.
        several = arity == 1 and isinstance(signatures, list)
    parsed = [_parse(signature) for signature in (signatures if several else [signatures])]
    for signature in parsed:
        if arity is not None and len(signature.arguments) != arity:
            raise TypeError(
                f"the signature {signature} has {len(signature.arguments)} argument(s), but the function takes {arity}"
            )
    return parsed


def _parse(signature: Any) -> Signature:
    arguments, result = _split(signature)

    def read(spelling: Any) -> str:
        name = type_name(spelling)
        if name is None:
            raise TypeError(
                f"the signature {signature!r} has the type {str(spelling).strip()!r}, which is not supported. "
                f"The types are {', '.join(TYPES)}."
            )
        return name

    return Signature(tuple(map(read, arguments)), None if result is None else read(result))


def _split(signature: Any) -> tuple[Sequence[Any], Any]:
    """The spellings of a signature's argument types and result type."""
    if isinstance(signature, Signature):
        return signature
    if hasattr(signature, "args") and hasattr(signature, "return_type"):
        return signature.args, signature.return_type
    if isinstance(signature, (tuple, list)):
        return signature, None
    if type_name(signature):
        return [signature], None
    if isinstance(signature, str):
        text = signature.strip()
        if "->" in text:
            codes, _, result = text.partition("->")
            return list(codes.strip()), result
        result, bracket, rest = text.partition("(")
        if not bracket:
            return text.rstrip(",").split(","), None
        if rest.endswith(")"):
            inside = rest[:-1].strip().rstrip(",")
            return inside.split(",") if inside else [], result.strip() or None
    raise TypeError(f"{signature!r} is not a signature. {_EXAMPLE}")


def choose_signature(signatures: Sequence[Signature], argument_types: Sequence[str]) -> Signature:
    """The signature that matches exactly, or else the first to which every argument casts safely."""
    given = tuple(argument_types)
    candidates = [signature for signature in signatures if len(signature.arguments) == len(given)]
    # As in NumPy, a Python scalar is weak only beside an array of its own kind or a higher one.
    highest = max((KIND[dtype] for dtype in given if dtype not in WEAK), default=-1)
    settled = tuple(held_in(dtype) if KIND[dtype] > highest else dtype for dtype in given)
    for signature in candidates:
        if signature.arguments == settled:
            return signature
    # The second round lets `f(1.5)` use a float32 signature when there is no wider one.
    for dtypes in (settled, given):
        for signature in candidates:
            if all(map(_accepts, signature.arguments, dtypes)):
                return signature
    raise TypeError(
        f"no signature takes ({', '.join(given)}) without losing precision. "
        f"The signatures are {'; '.join(map(str, signatures))}. Cast the arguments with astype, or add a signature."
    )


def working_types(arguments: Sequence[str], result: str | None) -> list[str]:
    """The types in which a function gets its arguments. Integers are widened for a wider result, as Numba's are."""

    def widened(dtype: str) -> str:
        wide = "int64" if result in FLOATS else result
        if wide is None or KIND[dtype] != INTEGER or not casts_safely(dtype, wide):
            return dtype
        # A signed type would meet the uint64 in float64.
        return "uint64" if dtype in UNSIGNED and "uint64" in arguments else wide

    return [widened(dtype) for dtype in arguments]


def declared_signatures(wrapper: Any) -> list[Signature]:
    """The signatures of a vectorized function, or those that were given to Numba's `jit`."""
    own = getattr(wrapper, "signatures", None)
    if isinstance(own, (list, tuple)) and own and isinstance(own[0], Signature):
        return list(own)
    # A function that Numba may still compile lists only the types that it has met so far.
    if getattr(wrapper, "_can_compile", True):
        return []
    try:
        return [_parse(signature) for signature in getattr(wrapper, "nopython_signatures", ())]
    except TypeError:
        return []


def _accepts(parameter: str, argument: str) -> bool:
    return KIND[argument] <= KIND[parameter] if argument in WEAK else casts_safely(argument, parameter)
