"""Holds every floating-point function of `@vectorize` to its error bound. Run with `-s` to see the worst errors."""

import math

import numpy as np
import pytest

import warpline as wl

MAX_ULP = 4
COUNT = 4000
# These are compared with the same function on NumPy's long double.
ROUNDED = {
    "sin": lambda x: np.sin(x),
    "cos": lambda x: np.cos(x),
    "tan": lambda x: np.tan(x),
    "arcsin": lambda x: np.arcsin(x),
    "arccos": lambda x: np.arccos(x),
    "arctan": lambda x: np.arctan(x),
    "arctan2": lambda x, y: np.arctan2(x, y),
    "sinh": lambda x: np.sinh(x),
    "cosh": lambda x: np.cosh(x),
    "tanh": lambda x: np.tanh(x),
    "arcsinh": lambda x: np.arcsinh(x),
    "arccosh": lambda x: np.arccosh(x),
    "arctanh": lambda x: np.arctanh(x),
    "exp": lambda x: np.exp(x),
    "exp2": lambda x: np.exp2(x),
    "expm1": lambda x: np.expm1(x),
    "log": lambda x: np.log(x),
    "log2": lambda x: np.log2(x),
    "log10": lambda x: np.log10(x),
    "log1p": lambda x: np.log1p(x),
    "logaddexp": lambda x, y: np.logaddexp(x, y),
    "logaddexp2": lambda x, y: np.logaddexp2(x, y),
    "cbrt": lambda x: np.cbrt(x),
    "hypot": lambda x, y: np.hypot(x, y),
    "power": lambda x, y: np.power(x, y),
}
# These are compared with mpmath.
SPECIAL = {
    "erf": lambda x: math.erf(x),
    "erfc": lambda x: math.erfc(x),
    "gamma": lambda x: math.gamma(x),
    "lgamma": lambda x: math.lgamma(x),
}
# These must give the same bits as NumPy.
EXACT = {
    "fmod": lambda x, y: np.fmod(x, y),
    "remainder": lambda x, y: np.remainder(x, y),
    "floor_divide": lambda x, y: np.floor_divide(x, y),
    "nextafter": lambda x, y: np.nextafter(x, y),
    "ldexp": lambda x, y: np.ldexp(x, y),
}
FUNCTIONS = {**ROUNDED, **SPECIAL, **EXACT}

pytestmark = [
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
needs_long_double = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="long double is only a double here")


def edge_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.tiny * info.eps, info.tiny, info.eps, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 2, 2.5, 3, 1000]
    sizes += [1 / info.eps + 1, 1 / info.tiny, info.max, np.inf, np.nan]
    return np.array(sizes + [-size for size in sizes], dtype)


def spread(random, dtype, count):
    """Returns `count` numbers from each of several ranges, which together cover all that the type holds."""
    info = np.finfo(dtype)

    def sized(low, high):
        return random.choice([-1, 1], count) * 2 ** random.uniform(low, high, count)

    groups = [random.uniform(-size, size, count) for size in (1, 3, 12, 40, 180, 1.06 * math.log(info.max))]
    groups += [sized(info.minexp - info.nmant, info.maxexp), sized(-60, 70), sized(-8, 2)]
    groups += [random.randint(-4, 4, count) + sized(-info.nmant, 0), random.randint(-40, 40, count)]
    return np.concatenate(groups).astype(dtype)


def arguments(name, dtype, count, seed=0):
    random, info, edges = np.random.RandomState(seed), np.finfo(dtype), edge_values(dtype)
    x = spread(random, dtype, count)
    if name in ("sin", "cos", "tan"):
        right_angles = np.round(2 ** random.uniform(0, info.nmant, 3 * count)) * np.arccos(np.longdouble(0))
        # No other float32 or float64 is as near to a multiple of π/2 as these two.
        x = np.concatenate([x, right_angles, [16367173 * 2.0**72, 6381956970095103 * 2.0**797]]).astype(dtype)
    if FUNCTIONS[name].__code__.co_argcount == 1:
        return [np.concatenate([x, edges])]
    if name == "power":
        # The last exponents give results all over the range, where an error in the logarithm is magnified most.
        other = random.uniform(info.minexp - info.nmant, info.maxexp, x.size) / np.log2(np.abs(x))
    elif name in EXACT:
        other = x / np.round(2 ** random.uniform(0, info.nmant + 3, x.size))
    else:
        other = x * random.uniform(-2, 2, x.size)
    y = [spread(random, dtype, count), random.permutation(x), other, np.tile(edges, edges.size)]
    x, y = np.concatenate([x, x, x, np.repeat(edges, edges.size)]), np.concatenate(y).astype(dtype)
    return [x, np.clip(np.nan_to_num(y), -5000, 5000).astype(np.int32) if name == "ldexp" else y]


def special_reference(name, x):
    mpmath = pytest.importorskip("mpmath")
    if math.isnan(x):
        return x
    if name in ("erf", "erfc") and (x == 0 or abs(x) > 30):
        return getattr(math, name)(x)
    if name == "lgamma" and (math.isinf(x) or (x <= 0 and x.is_integer())):
        return math.inf
    if name == "gamma" and (x == 0 or x > 200):
        return math.copysign(math.inf, x)
    if name == "gamma" and x < 0 and (math.isinf(x) or x.is_integer()):
        return math.nan
    with mpmath.workprec(80):
        value = mpmath.loggamma(x).real if name == "lgamma" else getattr(mpmath, name)(x)
        fraction, exponent = mpmath.frexp(value)
        significand = np.longdouble(float(fraction)) + float(fraction - float(fraction))
        return np.ldexp(significand, max(int(exponent), -2000))


def errors_in_ulp(name, inputs, got):
    """Returns each result's error, which is infinite for a wrong NaN, infinity or sign of zero."""
    info = np.finfo(got.dtype)
    if name in SPECIAL:
        want = np.array([special_reference(name, float(x)) for x in inputs[0]], np.longdouble)
    else:
        want = ROUNDED[name](*(x.astype(np.longdouble) for x in inputs))
    size, rounded = np.maximum(np.abs(want), info.tiny), want.astype(got.dtype)
    # Where these two subtract nearly equal numbers, the bound is on the error beside those numbers.
    if name == "lgamma":
        size = np.where(inputs[0] < 0, np.maximum(size, 1), size)
    elif name.startswith("logaddexp"):
        size = np.maximum(size, np.abs(np.maximum(*inputs)))
    errors = np.abs(got - want) / np.ldexp(np.longdouble(info.eps), np.frexp(size)[1] - 1)
    errors[np.isnan(errors) | ((want == 0) & ((got != 0) | (np.signbit(got) != np.signbit(want))))] = np.inf
    errors[(np.isnan(got) & np.isnan(want)) | (np.isinf(got) & (got == rounded))] = 0
    return errors


def compute(name, inputs, target):
    got = np.asarray(wl.vectorize(FUNCTIONS[name], target=target)(*inputs))
    assert got.dtype == inputs[0].dtype
    return got


@needs_long_double
@pytest.mark.parametrize("name", [*ROUNDED, *SPECIAL])
def test_the_error_is_within_the_bound(name, dtype, target):
    inputs = arguments(name, dtype, COUNT // 40 if name in SPECIAL else COUNT)
    got = compute(name, inputs, target)
    errors = errors_in_ulp(name, inputs, got)
    worst = np.argmax(errors)
    report = f"{name}{tuple(float(x[worst]) for x in inputs)} = {float(got[worst])}"
    print(f"\n{target} {got.dtype} {name}: {errors[worst]:.2f} ULP", end=" ")
    assert errors[worst] <= MAX_ULP, report


@pytest.mark.parametrize("name", EXACT)
def test_the_bits_are_numpys(name, dtype, target):
    inputs = arguments(name, dtype, COUNT)
    got, want = compute(name, inputs, target), EXACT[name](*inputs)
    is_same = (got == want) & (np.signbit(got) == np.signbit(want))
    if name == "nextafter":
        # Which zero lies after the other depends on NumPy's version.
        is_same |= (inputs[0] == inputs[1]) & (got == want)
    wrong = np.flatnonzero(~is_same & ~(np.isnan(got) & np.isnan(want)))[:5]
    assert wrong.size == 0, f"{name}{[x[wrong] for x in inputs]} gave {got[wrong]}, not {want[wrong]}"


def test_results_that_can_be_represented_are_exact(dtype, target):
    def check(name, want, *inputs):
        got = compute(name, [np.array(x, dtype) for x in inputs], target)
        np.testing.assert_array_equal(got, np.array(want, dtype), name)

    limit, whole = 2 ** (np.finfo(dtype).nmant + 1), np.arange(1, 200)
    tens, twos = range(11 if dtype is np.float32 else 23), np.arange(-149, 128)
    powers = [(base, n, base**n) for base in range(-60, 200) for n in range(54) if abs(base**n) <= limit]
    bases, exponents, results = zip(*powers)
    check("power", results, bases, exponents)
    check("power", whole, whole**2, np.full(whole.size, 0.5))
    check("log10", tens, [float(10**n) for n in tens])
    check("log2", twos, 2.0**twos)
    check("exp2", 2.0**twos, twos)
    check("cbrt", -whole, -(whole**3))
    check("hypot", 5 * whole, 3 * whole, 4 * whole)
    factorials = range(14 if dtype is np.float32 else 23)
    check("gamma", [float(math.factorial(n)) for n in factorials], [n + 1 for n in factorials])
    check("arctan2", np.pi * np.array([0, 0.25, 0.5, 0.75, 1]), [0, 1, 1, 1, 0], [1, 1, 0, -1, -1])
    check("arcsin", [np.pi / 2], [1])
    check("arccos", [0, np.pi / 2, np.pi], [1, 0, -1])
    check("sin", [1], [np.pi / 2])
    for name in ("exp", "cos", "cosh", "erfc"):
        check(name, [1], [0])
