"""Known functions that are simplest to write in Python. The compiler inlines these in their place."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np


def astype(x: Any, dtype: Any) -> Any:
    """`x.astype(dtype)`. This function and the next two have rules in `numpy_functions`."""


def bit_count(x: Any) -> Any:
    """`np.bitwise_count`, which older NumPy lacks."""


def integer(value: Any, role: str) -> Any:
    """`value`, or a compile error that names its `role` if it is a float."""


def _euclid(a: Any, b: Any) -> Any:
    """The greatest common divisor of two integers, as a uint64."""
    a, b = _size(a), _size(b)
    while b != 0:
        a, b = b, a % b
    return a


def _numpy_gcd(a: Any, b: Any) -> Any:
    dtype = np.result_type(a, b)
    return astype(_euclid(integer(dtype.type(a), "the type of gcd's operands"), dtype.type(b)), dtype)


def _numpy_lcm(a: Any, b: Any) -> Any:
    dtype = np.result_type(a, b)
    divisor = _euclid(integer(dtype.type(a), "the type of lcm's operands"), dtype.type(b))
    return astype(_size(a) // divisor * _size(b), dtype)


def _size(x: Any) -> Any:
    """The absolute value of an integer as a uint64, which holds even that of the least int64."""
    return np.where(x < 0, -astype(x, np.uint64), astype(x, np.uint64))


def _gcd(*values: Any) -> Any:
    result = 0
    for value in values:
        result = int(_euclid(result, integer(value, "an operand of gcd")))
    return result


def _lcm(*values: Any) -> Any:
    result = 1
    for value in values:
        result = int(_size(result) // _euclid(result, integer(value, "an operand of lcm")) * _size(value))
    return result


def _factorial(n: Any) -> Any:
    if integer(n, "the operand of factorial") < 0:
        raise ValueError("factorial() not defined for negative values")
    return _perm(n, n)


def _perm(n: Any, k: Any = None) -> Any:
    n = int(integer(n, "an operand of perm"))
    k = n if k is None else int(integer(k, "an operand of perm"))
    if n < 0 or k < 0:
        raise ValueError("perm() takes non-negative integers")
    if k > n:
        return 0
    result = 1
    for factor in range(n, n - k, -1):
        if result > 0x7FFF_FFFF_FFFF_FFFF // factor:
            raise OverflowError("the factorial does not fit int64. Use math.gamma for a float")
        result *= factor
    return result


def _comb(n: Any, k: Any) -> Any:
    n, k = int(integer(n, "an operand of comb")), int(integer(k, "an operand of comb"))
    if n < 0 or k < 0:
        raise ValueError("comb() takes non-negative integers")
    result = int(k <= n)
    for i in range(min(k, n - k)):
        # Dividing first keeps every step within the size of the result.
        shared = _gcd(result, i + 1)
        result, factor = result // shared, (n - i) // ((i + 1) // shared)
        if result > 0x7FFF_FFFF_FFFF_FFFF // factor:
            raise OverflowError("the result of comb() does not fit int64. Use math.lgamma for a float")
        result *= factor
    return result


def _isqrt(n: Any) -> Any:
    if integer(n, "the operand of isqrt") < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    n = astype(n, np.uint64)
    # The rounded root is never too small, and at most one too large.
    root = np.minimum(astype(math.sqrt(n), np.uint64), 0xFFFF_FFFF)
    return int(root - (root * root > n))


def _multiply_modulo(a: Any, b: Any, modulus: Any) -> Any:
    if modulus <= 1 << 32:
        return a * b % modulus
    product = np.uint64(0)
    while b != 0:
        product, a, b = (product + a * (b & 1)) % modulus, (a + a) % modulus, b >> 1
    return product


def _modular_power(base: Any, exp: Any, mod: Any) -> Any:
    mod = int(integer(mod, "a modulus"))
    if mod == 0 or integer(exp, "the exponent of a modular power") < 0:
        raise ValueError("pow() with a modulus needs a modulus that is not 0, and an exponent that is not negative")
    modulus, count = _size(mod), _size(exp)
    factor = _size(integer(base, "the base of a modular power")) % modulus
    factor = (modulus - factor) % modulus if base < 0 else factor
    result = np.uint64(1)
    while count != 0:
        if count & 1:
            result = _multiply_modulo(result, factor, modulus)
        factor, count = _multiply_modulo(factor, factor, modulus), count >> 1
    return int(result) % mod


def _bit_length(x: Any) -> Any:
    size = _size(integer(x, "the operand of bit_length"))
    for shift in (1, 2, 4, 8, 16, 32):
        size |= size >> shift
    return int(bit_count(size))


def _math_isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = float(a), float(b)
    gap = abs(a - b)
    return a == b or (math.isfinite(gap) and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def _numpy_isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    b = b * 1.0
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return close | (np.isnan(a) & np.isnan(b) & bool(equal_nan))


def _dist(p: Any, q: Any) -> Any:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    gaps: Any = ()
    for a, b in zip(p, q):
        gaps += (a * 1.0 - b,)
    return math.hypot(*gaps)


def _nan_to_num(x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = np.asarray(x)
    if not isinstance(x, np.floating):
        return x
    largest = np.finfo(x.dtype).max
    x, was = np.where(np.isnan(x), astype(nan, x.dtype), x), x
    x = np.where(was == math.inf, astype(largest if posinf is None else posinf, x.dtype), x)
    return np.where(was == -math.inf, astype(-largest if neginf is None else neginf, x.dtype), x)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    dtype = np.result_type(default, *choicelist)
    result = astype(default, dtype)
    for condition, choice in reversed(tuple(zip(condlist, choicelist))):
        result = np.where(condition, astype(choice, dtype), result)
    return result


def _polyval(p: Any, x: Any) -> Any:
    result = np.zeros_like(x)
    for coefficient in np.asarray(p):
        result = result * x + coefficient
    return result


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    if len(xp) != len(fp):
        raise ValueError("fp and xp are not of the same length")
    x = astype(x, np.float64)
    start, height, slope = x, float(fp[0] if left is None else left), 0.0
    for x0, x1, y0, y1 in zip(xp, xp[1:], fp, fp[1:]):
        if x >= x0:
            start, height, slope = float(x0), float(y0), (float(y1) - float(y0)) / (float(x1) - float(x0))
    if x >= xp[-1]:
        return np.float64(fp[-1] if right is None or x == xp[-1] else right)
    return np.float64(height) if x < xp[0] else slope * (x - start) + height


def _like(z: Any, real: Any, imag: Any) -> Any:
    """A complex number with the precision of `z`."""
    result = complex(real, imag)
    return np.complex64(result) if isinstance(z.real, np.float32) else result


def _exp(z: Any) -> Any:
    size = math.exp(z.real)
    return _like(z, size * math.cos(z.imag), z.imag if z.imag == 0 else size * math.sin(z.imag))


def _log(z: Any) -> Any:
    return _like(z, math.log(abs(z)), _phase(z))


def _sqrt(z: Any) -> Any:
    large = math.sqrt(abs(z.real) / 2 + abs(z) / 2)
    small = 0.0 if large == 0 else abs(z.imag) / (2 * large)
    return _like(z, large if z.real >= 0 else small, math.copysign(small if z.real >= 0 else large, z.imag))


def _sin(z: Any) -> Any:
    return _like(z, math.sin(z.real) * math.cosh(z.imag), math.cos(z.real) * math.sinh(z.imag))


def _cos(z: Any) -> Any:
    return _like(z, math.cos(z.real) * math.cosh(z.imag), -math.sin(z.real) * math.sinh(z.imag))


def _phase(z: Any) -> Any:
    return math.atan2(z.imag, z.real)


def _angle(z: Any, deg: Any = False) -> Any:
    angle = np.arctan2(z.imag, z.real)
    return np.degrees(angle) if deg else angle


REPLACEMENTS: dict[Any, Any] = {
    divmod: lambda a, b: (a // b, a % b),
    pow: _modular_power,
    math.gcd: _gcd,
    getattr(math, "lcm", _lcm): _lcm,
    math.factorial: _factorial,
    math.perm: _perm,
    math.comb: _comb,
    math.isqrt: _isqrt,
    math.isclose: _math_isclose,
    math.dist: _dist,
    np.divmod: lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)),
    np.gcd: _numpy_gcd,
    np.lcm: _numpy_lcm,
    np.isclose: _numpy_isclose,
    np.isposinf: lambda x: np.equal(x, math.inf),
    np.isneginf: lambda x: np.equal(x, -math.inf),
    np.nan_to_num: _nan_to_num,
    np.select: _select,
    np.polyval: _polyval,
    np.interp: _interp,
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.angle: _angle,
    # The rules of these leave complex operands to this file.
    np.where: lambda condition, x, y: x if condition else y,
    **dict.fromkeys((np.exp, cmath.exp), _exp),
    **dict.fromkeys((np.log, cmath.log), _log),
    **dict.fromkeys((np.sqrt, cmath.sqrt), _sqrt),
    **dict.fromkeys((np.sin, cmath.sin), _sin),
    **dict.fromkeys((np.cos, cmath.cos), _cos),
    cmath.phase: _phase,
    cmath.polar: lambda z: (abs(z), _phase(z)),
    cmath.rect: lambda r, phi: complex(r * math.cos(phi), r * math.sin(phi)),
}

# The function behind each method of a number.
METHODS: dict[str, Any] = {
    "astype": astype,
    "conjugate": np.conjugate,
    "conj": np.conjugate,
    "clip": np.clip,
    "round": np.round,
    "item": lambda x: float(x) if isinstance(x, (float, np.floating)) else int(x) if x.dtype != bool else bool(x),
    "is_integer": lambda x: bool(np.isfinite(x) and np.floor(x) == x),
    "bit_count": lambda x: int(bit_count(x)),
    "bit_length": _bit_length,
}
