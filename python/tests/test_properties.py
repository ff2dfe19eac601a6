"""Seeded random functions of every type and operator, on awkward values, against NumPy itself."""

import itertools
import math
import random

import numpy as np
import pytest
import reference
from random_functions import TYPES, Statements, define, edge_values, sample

import warpline as wl
from warpline._compiler import Signature, choose_signature, compile_function

NUMPY = tuple(map(int, np.__version__.split(".")[:2]))
needs_numpy_2 = pytest.mark.skipif(NUMPY < (2, 1), reason="Older NumPy promotes by other rules")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")

OPERATORS = "+ - * / // % ** & | ^ << >> < <= > >= == !=".split()
EXACT_UNARY = """negative positive absolute fabs invert sign signbit square reciprocal sqrt floor ceil trunc rint
    fix round isnan isinf isfinite isposinf isneginf logical_not degrees radians deg2rad rad2deg spacing nan_to_num
    real imag bitwise_count zeros_like ones_like""".split()
EXACT_BINARY = """minimum maximum fmin fmax fmod copysign nextafter heaviside gcd lcm logical_and logical_or logical_xor
    add true_divide mod greater isclose""".split()
ROUNDED_UNARY = """sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh exp exp2 expm1 log log2 log10
    log1p cbrt""".split()
ROUNDED_BINARY = "arctan2 hypot float_power".split()
SCALARS = [0, 1, 2, 3, -1, -2, 8, 127, 128, 255, 300, -129, 2**31, 2**63 - 1, -(2**63), 0.1, 0.5, -1.0, 2.0, 4.0, 1e300]


def some(cases, target, on_cpu, on_gpu):
    """A seeded choice of the cases. A GPU gets fewer, since its driver takes about 30 ms to load each function."""
    cases = list(cases)
    return random.Random(1).sample(cases, min(len(cases), on_cpu if target == "cpu" else on_gpu))


def assert_same(got, expected, label, ulps=0, signed_zeros=True):
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.dtype == expected.dtype, label
    same = got == expected
    if got.dtype.kind == "f":
        if ulps:
            step = np.spacing(np.minimum(np.abs(expected), np.finfo(got.dtype).max / 2))
            same |= np.abs(got - expected) <= ulps * step
        elif signed_zeros:
            same &= np.signbit(got) == np.signbit(expected)
        same |= np.isnan(got) & np.isnan(expected)
    assert same.all(), f"{label}: at {np.argwhere(~same)[0]}, {got[~same][0]!r} is not {expected[~same][0]!r}"


def check(expression, arguments, target, **tolerance):
    """Holds an expression of x, y and z to NumPy's type, values and exceptions."""
    function = define(f"def f({', '.join('xyz'[: len(arguments)])}): return {expression}")
    label = f"{expression} of {[getattr(each, 'dtype', each) for each in arguments]}"
    vectorized = wl.vectorize(function, target=target)
    try:
        expected = np.asarray(function(*arguments))
        if expected.dtype == np.float16:
            expected = function(*(each.astype("f4") if isinstance(each, np.ndarray) else each for each in arguments))
    except (TypeError, OverflowError, ValueError) as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else type(error)):
            vectorized(*arguments)
            pytest.fail(f"{label} did not raise {error!r}")
    else:
        assert_same(vectorized(*arguments), expected, label, **tolerance)


def all_pairs(left, right):
    return [each.ravel() for each in np.meshgrid(edge_values(left), edge_values(right))]


@needs_numpy_2
def test_operators_on_every_pair_of_types(target):
    for symbol, left, right in some(itertools.product(OPERATORS, TYPES, TYPES), target, 2200, 90):
        x, y = all_pairs(left, right)
        check(f"x {symbol} y", (x, y), target, ulps=4 * (symbol == "**"))
        if symbol == "**":
            check("x ** y", (x[y >= 0], y[y >= 0]), target, ulps=4)


@needs_numpy_2
def test_python_numbers_are_weak_as_literals_and_as_arguments(target):
    for symbol, dtype, scalar, swap in some(itertools.product(OPERATORS, TYPES, SCALARS, (0, 1)), target, 900, 30):
        x = edge_values(dtype)
        if symbol == "**":
            # NumPy's arrays take short cuts for these, with other types or other results at -0.0 and -inf.
            if dtype == "bool" or scalar == 0.5:
                continue
        form = f"{{1}} {symbol} {{0}}" if swap else f"{{0}} {symbol} {{1}}"
        check(form.format("x", f"({scalar})"), (x,), target, ulps=4 * (symbol == "**"))
        check(form.format("x", "y"), (x, scalar), target, ulps=4 * (symbol == "**"))


@needs_numpy_2
def test_integers_compare_exactly_with_any_python_integer(target):
    cases = itertools.product(("<", "<=", "==", "!=", ">"), TYPES[1:9], (-1, 2**63, 2**64 - 1, 2**64, -(2**70)))
    for symbol, dtype, scalar in some(cases, target, 200, 10):
        check(f"x {symbol} {scalar}", (edge_values(dtype),), target)


@needs_numpy_2
def test_numpy_functions_of_one_argument(target):
    for name, dtype in some(itertools.product(EXACT_UNARY + ROUNDED_UNARY, TYPES), target, 600, 50):
        x = edge_values(dtype)
        if name == "reciprocal" and not dtype.startswith("float"):
            # NumPy's answer for 0 depends on the processor.
            x = x[x != 0]
        # Some releases of NumPy refuse these for bools.
        if dtype != "bool" or name not in ("sign", "fix", "positive"):
            check(f"np.{name}(x)", (x,), target, ulps=8 * (name in ROUNDED_UNARY))


@needs_numpy_2
def test_numpy_functions_of_two_arguments(target):
    for name, left, right in some(itertools.product(EXACT_BINARY + ROUNDED_BINARY, TYPES, TYPES), target, 700, 40):
        if name not in ("gcd", "lcm") or (left, right) != ("bool", "bool"):
            # NumPy does not say which of two zeros is the smaller.
            tolerance = {"ulps": 8 * (name in ROUNDED_BINARY), "signed_zeros": "m" not in name[:2]}
            check(f"np.{name}(x, y)", all_pairs(left, right), target, **tolerance)


@needs_numpy_2
def test_numpy_functions_with_options(target):
    expressions = [
        "np.clip(x, 1, 100)",
        "np.clip(x, -1000, 1000)",
        "np.clip(x, None, 2.5)",
        "x.clip(min=3)",
        "np.round(x, 1)",
        "np.round(x % 100, decimals=-1)",
        "np.where(x > 2, x, 0)",
        "np.where(x, 1, 2.5)",
        "np.select([x < 1, x < 3], [x, x * 2], 9)",
        "np.frexp(x)[0]",
        "np.frexp(x)[1] * np.isfinite(x)",
        "np.modf(x)[0]",
        "np.divmod(x, 3)[1]",
        "np.interp(x, (-1, 0, 2.5, 8), [4, 1, 2, -3], right=9)",
        "np.polyval([2, 0, 1], x)",
        "np.nan_to_num(x, nan=1, posinf=2)",
    ]
    for expression, dtype in some(itertools.product(expressions, TYPES[1:]), target, 150, 15):
        check(expression, (edge_values(dtype),), target)


def test_casts(target):
    for source, dtype in some(itertools.product(TYPES, TYPES), target, 121, 15):
        x = edge_values(source)
        if source.startswith("float") and "int" in dtype:
            # NumPy's answer for a float out of range depends on the processor.
            x = x[(x > -1) & (x <= 100)]
        check(f"x.astype(np.{dtype}{'_' * (dtype == 'bool')})", (x,), target)


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice("xyz")
    a, b, kind = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth)), rng.randrange(10)
    if kind == 0:
        return f"np.where({random_expression(rng, depth - 1)}, {a}, {b})"
    if kind == 1:
        return f"{rng.choice(['-', '~', 'abs', 'np.floor', 'np.isnan'])}({a})"
    if kind == 2:
        return f"({a}).astype('{rng.choice(['bool', 'float32', 'float64'])}')"
    if kind == 3:
        b = f"({rng.choice([0, 1, 2, 4, 7, -1, 0.5, 0.1])})"
    # The compiler allows the difference of two comparisons, which NumPy does not.
    return f"({a} {rng.choice([symbol for symbol in OPERATORS if symbol not in ('**', '-')])} {b})"


@needs_numpy_2
def test_random_expressions(target):
    for seed in some(range(600), target, 600, 40):
        rng = random.Random(seed)
        arguments = [sample(rng, rng.choice(TYPES), 200) for _ in range(3)]
        expression = random_expression(rng, 3)
        check(expression, arguments, target)


def test_random_branches_and_loops(target):
    for seed in some(range(80), target, 80, 30):
        rng = random.Random(seed)
        source = Statements(rng).function()
        function = define(source)
        a, b = (np.array([rng.randint(-9, 9) for _ in range(70)], np.int64) for _ in range(2))
        expected = np.array([function(x, y) for x, y in zip(a, b)], np.int64)
        assert_same(reference.call(function, a[:5], b[:5]), expected[:5], source)
        assert_same(wl.vectorize(function, target=target)(a, b), expected, source)


def test_the_engine_agrees_with_the_reference_where_numpy_is_undefined(target):
    pairs = itertools.product(("float32", "float64"), TYPES[1:9])
    for source, dtype in some(pairs, target, 16, 6):
        function, x = define(f"def f(x): return x.astype('{dtype}')"), edge_values(source)
        assert_same(wl.vectorize(function, target=target)(x), reference.call(function, x), (source, dtype))


def test_constants_fold_to_what_the_program_would_compute():
    rng = random.Random(2)
    for _ in range(400):
        left, right, symbol = rng.choice(TYPES[1:]), rng.choice(TYPES[1:]), rng.choice(OPERATORS)
        x, y = sample(rng, left, 1)[0], sample(rng, right, 1)[0]
        function = define(f"def f(x, y): return (x {symbol} y).astype('{rng.choice(TYPES)}')")
        if symbol != "**" and (symbol not in "& | ^ << >>".split() or np.promote_types(left, right).kind != "f"):
            folded = compile_function(lambda f=function, x=x, y=y: f(x, y), [])
            assert [instruction[0] for instruction in folded.blocks[0][0]] == ["constant"]
            assert_same(reference.run(folded), reference.call(function, x, y), (x, symbol, y))


def test_math_functions_match_python(target):
    unary = "sqrt sin acos asinh exp log log1p erf gamma fabs floor ceil trunc degrees radians isnan isinf"
    unary += " isfinite ulp cbrt exp2"
    expressions = [f"math.{name}(x)" for name in unary.split() if hasattr(math, name)]
    expressions += [f"math.{name}(x, y)" for name in "atan2 copysign fmod remainder pow hypot log isclose".split()]
    expressions += ["math.hypot(x, y, 2)", "math.dist((x, 1), (y, 3))", "math.frexp(x)[0]", "math.frexp(x)[1]"]
    expressions += ["math.modf(x)[0]", "math.ldexp(x, 3)", "round(x)", "int(x)", "min(x, y)", "max(x, y, 2.0)"]
    # Python's own lgamma is not accurate near its zeros.
    expressions.append("math.lgamma(abs(x) + 8)")
    for expression in some(expressions, target, 50, 15):
        function = define(f"def f(x, y): return {expression}")
        rows = []
        for x, y in zip(*(each.tolist() for each in all_pairs("float64", "float64"))):
            try:
                result = function(x, y)
            except (ArithmeticError, ValueError):
                continue
            if not isinstance(result, int) or abs(result) < 2**63:
                rows.append((x, y, result))
        x, y, expected = map(np.array, zip(*rows))
        got = wl.vectorize(function, target=target)(x, y)
        assert_same(got, expected.astype("i8") if expected.dtype.kind == "i" else expected, expression, ulps=16)


@needs_numpy_2
def test_signatures_are_chosen_as_numpy_chooses_a_loop():
    loops = [Signature((dtype, dtype), dtype) for dtype in sorted(TYPES, key=lambda name: np.dtype(name).num)]
    python = {"int": 1, "float": 1.0}
    for pair in itertools.product([*TYPES, *python], repeat=2):
        expected = np.maximum(*(python.get(dtype) or np.ones(1, dtype) for dtype in pair)).dtype
        assert choose_signature(loops, pair).result == expected.name, pair
