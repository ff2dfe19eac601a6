"""The types of numbers, and NumPy 2's rules for mixing them (NEP 50), whichever NumPy is installed."""

from __future__ import annotations

from collections.abc import Iterable

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
FLOATS = ("float32", "float64")
TYPES = ("bool", *SIGNED, *UNSIGNED, *FLOATS)

# Python's own numbers are weak: they take the type of the NumPy number that they meet.
# Each is held in the type given here.
WEAK = {"pybool": "bool", "int": "int64", "float": "float64"}
WEAK_OF = {held: weak for weak, held in WEAK.items()}

BITS = {"bool": 8, "float32": 32, "float64": 64, **dict(zip(SIGNED + UNSIGNED, (8, 16, 32, 64) * 2))}
LIMITS = {
    "bool": (0, 1),
    **{name: (-(1 << BITS[name] - 1), (1 << BITS[name] - 1) - 1) for name in SIGNED},
    **{name: (0, (1 << BITS[name]) - 1) for name in UNSIGNED},
}

BOOLEAN, INTEGER, FLOAT = range(3)
KIND = {
    **dict.fromkeys(("bool", "pybool"), BOOLEAN),
    **dict.fromkeys((*SIGNED, *UNSIGNED, "int"), INTEGER),
    **dict.fromkeys((*FLOATS, "float"), FLOAT),
}


def held_in(dtype: str) -> str:
    """The type that holds values of `dtype`, which may be weak."""
    return WEAK.get(dtype, dtype)


def fits(low: int, high: int, dtype: str) -> bool:
    """Whether an integer type has every value from `low` to `high`."""
    least, most = LIMITS[dtype]
    return least <= low and high <= most


def wrap(value: int, dtype: str) -> int:
    """The value that an integer type keeps of `value`."""
    least, most = LIMITS[dtype]
    return (value - least) % (most - least + 1) + least


def casts_safely(source: str, target: str) -> bool:
    """NumPy's `safe` rule."""
    if target in FLOATS:
        return target == "float64" or source == "float32" or BITS[source] <= 16
    return source not in FLOATS and fits(*LIMITS[source], target)


def casts_within_kind(source: str, target: str) -> bool:
    """NumPy's `same_kind` rule."""
    return KIND[source] <= KIND[target] and not (source in SIGNED and target in UNSIGNED)


_BY_SIZE = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", *FLOATS)


def promote(dtypes: Iterable[str]) -> str:
    """The type in which these types meet. It is weak only if they all are."""
    distinct = set(dtypes)
    if len(distinct) == 1:
        return distinct.pop()
    strong = distinct.difference(WEAK)
    highest = max(distinct, key=KIND.__getitem__)
    if not strong:
        return highest
    if all(KIND[dtype] < KIND[highest] for dtype in strong):
        strong.add(WEAK[highest])
    if len(strong) == 1:
        return strong.pop()
    return next(target for target in _BY_SIZE if all(casts_safely(source, target) for source in strong))


def promote_to_float(dtypes: Iterable[str]) -> str:
    """The type in which a ufunc such as `arctan2` works. Where NumPy would use float16, it is float32."""
    distinct = set(dtypes)
    common = promote(distinct)
    if common in WEAK:
        return "float"
    if KIND[common] > max(KIND[dtype] for dtype in distinct.difference(WEAK)):
        return "float64"
    return "float32" if all(dtype in WEAK or casts_safely(dtype, "float32") for dtype in distinct) else "float64"
