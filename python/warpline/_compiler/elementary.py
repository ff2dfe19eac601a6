"""Element-wise functions that are built from the program's operations. Operands already have one type."""

from __future__ import annotations

import math

from .dtypes import BITS, FLOATS
from .nodes import Node


def isnan(x: Node) -> Node:
    return x.not_equal(x)


def isinf(x: Node) -> Node:
    return abs(x).equal(math.inf) if x.dtype in FLOATS else x.graph.constant(False, "bool")


def isfinite(x: Node) -> Node:
    return abs(x) < math.inf if x.dtype in FLOATS else x.graph.constant(True, "bool")


def signbit(x: Node) -> Node:
    return x.like(1).apply("copysign", x) < 0


def sign(x: Node) -> Node:
    return (x > 0).where(1, (x < 0).where(-1, x.equal(0).where(0, x)))


def fmin(x: Node, y: Node) -> Node:
    return ((x <= y) | isnan(y)).where(x, y)


def fmax(x: Node, y: Node) -> Node:
    return ((x >= y) | isnan(y)).where(x, y)


def reciprocal(x: Node) -> Node:
    return x.like(1) / x if x.dtype in FLOATS else abs(x).equal(1).where(x, 0)


def heaviside(x: Node, at_zero: Node) -> Node:
    return x.equal(0).where(at_zero, (x > 0).where(1, (x < 0).where(0, x)))


def degrees(x: Node) -> Node:
    return x * (x.like(180) / math.pi)


def radians(x: Node) -> Node:
    return x * (x.like(math.pi) / 180)


def sinc(x: Node) -> Node:
    angle = x * math.pi
    return x.equal(0).where(1, angle.apply("sin") / angle)


def modf(x: Node) -> tuple[Node, Node]:
    whole = x.apply("trunc")
    return isinf(x).where(0, x - whole).apply("copysign", x), whole


def frexp(x: Node) -> tuple[Node, Node]:
    # The logarithm may be off by one next to a power of two, which the size of the scaled value shows.
    guess = (isfinite(x) & x.not_equal(0)).where(abs(x).apply("log2").apply("floor") + 1, 0)
    size = abs(x.apply("ldexp", -guess))
    exponent = ((size >= 1) & isfinite(x)).where(guess + 1, ((size < 0.5) & (size > 0)).where(guess - 1, guess))
    return x.apply("ldexp", -exponent), exponent.cast("int32")


def spacing(x: Node) -> Node:
    away = (x < 0).where(x.like(-math.inf), math.inf)
    return x.apply("nextafter", away) - x


def ulp(x: Node) -> Node:
    size = abs(x)
    above = size.apply("nextafter", math.inf)
    return isinf(above).where(size - size.apply("nextafter", 0), above - size)


def ieee_remainder(x: Node, y: Node) -> Node:
    """`x` less the nearest multiple of `y`, and the even multiple in a tie."""
    size, period = abs(x), abs(y)
    below = size.apply("fmod", period)
    above = period - below
    tie = below - ((size - below) * 0.5).apply("fmod", period) * 2
    return x.like(1).apply("copysign", x) * (below < above).where(below, (below > above).where(-above, tie))


def bit_count(x: Node) -> Node:
    """The number of ones in the absolute value, by adding neighbouring fields of 1, 2 and 4 bits and then bytes."""
    bits = BITS[x.dtype]
    ones = (1 << bits) // 255
    n = abs(x).cast(f"uint{bits}")
    n = n - ((n >> 1) & 0x55 * ones)
    n = (n & 0x33 * ones) + ((n >> 2) & 0x33 * ones)
    return ((((n + (n >> 4)) & 0x0F * ones) * ones) >> (bits - 8)).cast("uint8")


def round_to(x: Node, decimals: Node) -> Node:
    """NumPy's rounding to a number of decimals, which scales, rounds and scales back."""
    if x.dtype not in FLOATS:
        return (decimals >= 0).where(x, round_to(x.cast("float64"), decimals).cast(x.dtype))
    count = abs(decimals)
    # The power of integers is exact, which that of floats need not be.
    exact = count.like(10).apply("power", count).cast("float64")
    scale = (count <= 18).where(exact, exact.like(10).apply("power", count.cast("float64"))).cast(x.dtype)
    return (decimals >= 0).where((x * scale).apply("rint") / scale, (x / scale).apply("rint") * scale)
