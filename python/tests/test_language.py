"""Each construct that `@vectorize` understands, against Python running the same function."""

import cmath
import enum
import functools
import math
import operator
import sys
import types
from collections import namedtuple
from math import sqrt as root

import numpy as np
import pytest
import reference
from random_functions import define

import warpline as wl
from warpline._compiler import compile_function, is_current

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = [each.ravel() for each in np.meshgrid(np.arange(-5, 8, dtype=np.int64), np.int64([-3, 0, 1, 2, 6]))]
FLOATS = [each.ravel() for each in np.meshgrid([-2.5, -1.0, -0.3, 0.0, 0.25, 0.5, 1.5, 3.0], [-1.25, 0.1, 0.75, 2.0])]

GAIN = 3
WEIGHTS = (0.5, 0.25, 2.0)
PRIMES = [2, 3, 5, 7, 11]
TABLE = np.array([[1, 2, 3], [4, 5, 6]], np.int64)
OPTIONS = {"mode": "fast", "scale": 4}
SETTINGS = types.SimpleNamespace(offset=np.int64(7))
ORIGIN = namedtuple("Point", "x y")(1, 2)
Level = enum.IntEnum("Level", "LOW HIGH")


def agree(function, arguments, target):
    """Holds the engine and the reference interpreter to Python's results on NumPy scalars."""
    expected = [function(*each) for each in zip(*arguments)]
    for got in (wl.vectorize(function, target=target)(*arguments), reference.call(function, *arguments)):
        np.testing.assert_allclose(got.astype(float), np.array(expected, float), rtol=1e-12, atol=1e-14)


def chosen(function, *types):
    return compile_function(function, types).output


def operations(function, *types):
    """The operations of a function that must compile to one block."""
    (block,) = compile_function(function, types).blocks
    return [name for name, _, _ in block.instructions if name not in ("input", "constant")]


def branches(x, y):
    if x < -2:
        return y
    elif x == 0 or y == 1:
        result = x - y
    elif not 0 < x <= y:
        result = x if y else -x
    else:
        result = 9
    result *= 2
    return result


def assignments(x, y):
    a = b = x + 1
    a, b = b * 2, a
    (c, d), e = (y, a), b
    first, *middle, last = a, b, c, d
    del a
    if (total := first + e) > 3:
        total -= middle[1]
    return total * last + len(middle)


def collatz(x, y):
    n, steps = abs(x) + 1, 0
    while n != 1:
        n = 3 * n + 1 if n & 1 else n // 2
        steps += 1
    return steps


def loop_exits(x, y):
    total = 0
    for i in range(x):
        if i == y:
            break
        if i % 2:
            continue
        total += i
    else:
        total -= 100
    while True:
        total += 7
        if total > y:
            return total


def nested_loops(x, y):
    total = 0
    for i in range(x, y, -1 if x > y else 2):
        for j in reversed(range(i)):
            total = total * 3 + i - j
    return total


def tuple_loops(x, y):
    total = 0
    for index, (prime, weight) in enumerate(zip(PRIMES, WEIGHTS), 1):
        if prime == x:
            break
        total += index * weight
    for function in (abs, operator.neg):
        total += function(y)
    for item in [x, y, 2]:
        total = total * 2 + item
    return total


def name_after_loop(x, y):
    for i in range(40):
        if i > 0:
            y += previous  # noqa: F821
        previous = i * x  # noqa: F841
        if y > 20:
            break
    return i


def sum_and_difference(a, b=2, *, scale=1):
    return (a + b) * scale, a - b


def calls(x, y):
    a, b = sum_and_difference(x, scale=y)
    c, d = sum_and_difference(b=a, a=b)
    return sum_and_difference(*(c, d))[0]


def inner_functions(x, y):
    import math as m
    from operator import mul

    def shifted(a: int, by: int = 2, *, sign=-1) -> int:
        return a + by * y * sign

    y = y + 1
    return mul(shifted(x), (lambda k: m.floor(k / 2) + shifted(k, 1))(y))


def negated(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return -function(*arguments, **keywords)

    return wrapper


class Line:
    slope = 3

    def __call__(self, x):
        return self.at(x) + 1

    def at(self, x):
        return self.slope * x


LINE, MINUS_ABS, TWICE_NEGATED = Line(), negated(abs), negated(negated(branches))
PARTIAL, CACHED = functools.partial(sum_and_difference, 5, scale=2), functools.lru_cache(None)(collatz)

ON_INTEGERS = [
    branches,
    assignments,
    collatz,
    loop_exits,
    nested_loops,
    tuple_loops,
    name_after_loop,
    calls,
    inner_functions,
    lambda x, y: (x and y) + 10 * (x or y) + 100 * ((not x) + (not y)),
    lambda x, y: (x in (1, 3)) + 2 * (x not in PRIMES) + 4 * (y in {0, 6}) + 8 * (x in range(y, 7, 2)),
    lambda x, y: (x, y) == (1, 2) or x in (y, -y) or x in range(6, -4, -3),
    lambda x, y: GAIN * x + SETTINGS.offset + ORIGIN.y + Level.HIGH + OPTIONS["scale"] + len(PRIMES[1:]),
    lambda x, y: x if OPTIONS["mode"] == "fast" and GAIN is not None else print(x),
    lambda x, y: PRIMES[x % 10 - 5] + TABLE[y & 1, x % 3] + TABLE[1][-1] + (x, y)[int(x > y)] + TABLE.shape[0],
    lambda x, y: min(x, y, 2) + max((x, 1)) + abs(x) + sum((x, y)) + any((x, y)) + all([x, y]) + bool(x) + pow(x, 2),
    lambda x, y: (
        divmod(x, 3)[0] * divmod(x, -4)[1] + round(x * 17, -1) + pow(int(x), abs(int(y)), 1_000_000_000_039) % 97
    ),
    lambda x, y: math.gcd(x, y) + math.factorial(abs(x)) + math.comb(abs(x), abs(y)) + math.perm(7, abs(y)),
    lambda x, y: math.isqrt(x * x + 3) + int(x * 9).bit_length() + math.prod((x, y)) + 2 ** -abs(int(y) % 4 + 1),
    lambda x, y: LINE(x) + MINUS_ABS(y) + TWICE_NEGATED(x, y=y) + PARTIAL(x)[0] + CACHED(x, y),
    lambda x, y: x + isinstance(x, np.integer) + (x.dtype == np.int64) + x.dtype.type(2.5) + np.iinfo(x.dtype).bits,
]


def mandelbrot(x, y):
    c = complex(x, y)
    z = 0.0j
    for i in range(50):
        z = z * z + c
        if (z.real * z.real + z.imag * z.imag) >= 4:
            return i
    return 255


def smooth_julia(x, y):
    z, n = x + 1j * y, 0
    while abs(z) <= 2 and n < 20:
        z = z**2 - (0.4 - 0.6j)
        n += 1
    return n + 1 - math.log(math.log2(abs(z))) if n < 20 else 0


def newton(x, y):
    z = 0
    for _ in range(int(y) + 2):
        z = (z + complex(x, y)) / (z * z + 2) - z.conjugate()
    return z.imag


def series(x, y):
    total = 0
    for k in range(30):
        total += (-1) ** k * x ** (2 * k + 1) / math.gamma(2 * k + 2) + 2**-k
    return total


ON_FLOATS = [
    mandelbrot,
    smooth_julia,
    newton,
    series,
    lambda x, y: root(abs(x)) * math.pi + np.e + math.tau + min(x, float("inf")) + np.finfo(np.float32).eps,
    lambda x, y: round(x) + round(y, 1) + int(x) + math.ceil(y) + float(x > 0) + x.is_integer() + x.real + y.item(),
    lambda x, y: np.sinc(x) + np.logaddexp(x, y) + np.logaddexp2(x, y) + np.ldexp(x, int(y)) + np.array([1, 2.5])[1],
    lambda x, y: abs(complex(x, y) ** -3) + (complex(x, y) ** (0.5 + 1j)).real + (2 / complex(x, y) == 1j),
    lambda x, y: (cmath.exp(1j * x) * np.sqrt(complex(x, y)) - cmath.log(complex(x, y)) + np.sin(y - 1j)).imag,
    lambda x, y: np.angle(np.where(x > 0, np.conj(x + y * 1j), -1j)) + cmath.polar(cmath.rect(2, y))[1],
]


@pytest.mark.parametrize("function", ON_INTEGERS)
def test_functions_of_integers(function, target):
    agree(function, INTEGERS, target)


@pytest.mark.parametrize("function", ON_FLOATS)
def test_functions_of_floats(function, target):
    agree(function, FLOATS, target)


def test_the_sign_idiom_works_although_numpy_cannot_subtract_bools(target):
    assert wl.vectorize(lambda x: (x > 0) - (x < 0), target=target)([-2.0, 0.0, 5.0]).tolist() == [-1, 0, 1]


@pytest.mark.skipif(sys.version_info < (3, 10), reason="match is new in Python 3.10")
def test_match_on_numbers(target):
    cases = "  case 0 | 1: return y\n  case n if n < y: return -n\n  case _: return 7"
    agree(define(f"def f(x, y):\n match x:\n{cases}"), INTEGERS, target)


def test_a_function_that_takes_functions_is_typed_afresh_for_each_call(target):
    def repeat(step, value, times):
        for _ in range(times):
            value = step(value)
        return value

    def function(x, y):
        return repeat(lambda a: a / 2, x, y) + (repeat(lambda a: repeat(abs, a - 9, y), x, y) & 7)

    agree(function, INTEGERS, target)


def test_whole_floats_need_not_fit_int64_on_their_way_back_to_floats(target):
    assert wl.vectorize(lambda x: x - math.floor(x), target=target)([1e30, -0.25]).tolist() == [0, 0.75]


def test_ranges_near_the_ends_of_int64(target):
    def count(start, stop, step):
        n = 0
        for _ in range(start, stop, step):
            n += 1
        return n

    top = 2**63 - 1
    cases = [(top - 5, top, 3), (-top - 1, top, top), (top, -top - 1, -top - 1), (-top + 2, -top - 1, -2), (0, 0, 1)]
    got = wl.vectorize(count, target=target)(*np.array(cases, np.int64).T)
    assert got.tolist() == [len(range(*case)) for case in cases]


def test_a_hash_with_constants_that_only_uint64_holds(target):
    def fnv(x, rounds):
        h = 0xCBF29CE484222325
        for i in range(rounds):
            h = ((h ^ ((int(x) >> i) & 255)) * 0x100000001B3) & 0xFFFFFFFFFFFFFFFF
        return h

    assert wl.vectorize(fnv, target=target)([1, 99999], 5).tolist() == [fnv(1, 5), fnv(99999, 5)]


def test_long_functions_whose_jumps_need_extended_arguments(target):
    body = "".join(f"        if x % {k} == 1:\n            y += {k + 1000}\n" for k in range(2, 300))
    agree(define(f"def f(x, y):\n    for i in range(y):\n{body}    return y"), [[5, 301], [1, 2]], target)


def test_vectorized_functions_keep_their_signatures_when_called(target):
    halve = wl.vectorize(["int8(int8)", "float32(float64)"])(lambda x: x / 2)
    twice = wl.vectorize(lambda x: halve(halve(x=x)), target=target)
    assert twice(np.int8([7])).tolist() == [1]
    assert twice(np.float64([7])).tolist() == [1.75] and twice(np.float64([7])).dtype == np.float32


def test_wrappers_and_types_like_numbas_are_understood(target):
    members = {"__module__": "numba.core.types", "cast_python_value": None, "__str__": lambda _: "uint8"}
    uint8 = type("Integer", (), members)()
    jitted = type("Dispatcher", (), {"py_func": staticmethod(lambda x: x * 2), "__call__": None})()
    assert wl.vectorize(lambda x: uint8(jitted(x)), target=target)([200]).tolist() == [144]


def accumulate(x, n):
    total = 0
    for _ in range(n):
        if x > 0:
            total += x
    return total


def iterate(x, n):
    z = 0.0
    while n > 0:
        z, n = z * z + x, n - 1
    return z


@pytest.mark.parametrize(
    ("function", "arguments", "result"),
    [
        (accumulate, ("int8", "int"), "int8"),
        (accumulate, ("float32", "int64"), "float32"),
        (iterate, ("float32", "int"), "float32"),
        (iterate, ("int16", "int"), "float64"),
        (collatz, ("uint8", "int"), "int64"),
        (lambda x: x if x > 0 else 0, ("uint8",), "uint8"),
        (lambda x: x if x > 0 else -1, ("uint8",), "int64"),
        (lambda x: x if x > 0 else 0.5, ("float32",), "float32"),
        (lambda x: x if x > 0 else 0.5, ("int8",), "float64"),
        (lambda x, y: x if x > y else y, ("int8", "uint8"), "int16"),
        (lambda x, y: max(x, y), ("int16", "int"), "int16"),
        (lambda x: x > 0 and x < 5, ("float32",), "bool"),
        (lambda x: math.sin(x) * math.pi, ("float32",), "float32"),
        (lambda x: math.sin(x), ("int8",), "float64"),
        (lambda x: np.sin(x), ("int8",), "float32"),
        (lambda x: x * math.sqrt(2), ("float32",), "float32"),
        (lambda x: x * np.sqrt(2), ("float32",), "float64"),
        (lambda x: x - math.floor(x), ("float32",), "float32"),
        (lambda x: round(x), ("float32",), "int64"),
        (lambda x: abs(x * 1j + 1), ("float32",), "float32"),
        (lambda x, y: x * y, ("int", "float"), "float64"),
        (lambda x: 1, ("float32",), "int64"),
    ],
)
def test_result_types(function, arguments, result):
    assert chosen(function, *arguments) == result


def test_a_signature_and_out_cast_the_arguments_and_the_result():
    program = compile_function(lambda x: x / 2, ["int8"], casts=["float32"], result="int16", out="float64")
    assert (program.inputs, reference.run(program, np.int8([-7])).tolist()) == (["int8"], [-3.0])
    with pytest.raises(TypeError, match="from float64 to out's int32.*same_kind"):
        compile_function(lambda x: x / 2, ["int8"], out="int32")


def test_a_python_integer_argument_is_checked_before_the_launch_where_that_is_enough():
    program = compile_function(lambda x, n: x + n + n, ["uint8", "int"])
    assert [each[:3] for each in program.ranges] == [(1, 0, 255)] and not program.failures
    assert reference.call(lambda x, n: x + n if n < 256 else x, np.uint8([1]), 300).tolist() == [1]


def test_optimisations():
    assert operations(lambda x: (x + 1) * (1 + x) + 2 * 3, "float32") == ["add", "multiply", "add"]
    assert operations(lambda x: x**4 / 8, "float64") == ["multiply"] * 3
    assert operations(lambda x: (math.sin(x), x**0.5)[1], "float64") == ["sqrt"]
    assert operations(lambda x: x // 4 + x % 8, "int32") == ["right_shift", "bitwise_and", "add"]
    assert operations(lambda x: x if GAIN > 2 else math.exp(x), "float64") == []
    assert operations(lambda x: PRIMES[x & 3], "uint8").count("where") == 4
    assert operations(branches, "float32", "float32").count("where") >= 3


@pytest.mark.parametrize("function", [mandelbrot, collatz, iterate, accumulate])
def test_a_simple_loop_is_one_block(function):
    program = compile_function(function, ["int64", "int64"])
    (loop,) = (
        (index, block)
        for index, block in enumerate(program.blocks)
        if block.terminator[0] == "branch" and index in block.terminator[2:]
    )
    assert len(program.blocks) <= 4 and len(loop[1].stores) <= 4
    assert program.loops.endswith(f"of {function.__name__}")


def test_invariant_work_leaves_a_loop():
    def f(x, n):
        total = 0.0
        for i in range(n):
            total += math.exp(x) * i
        return total

    blocks = compile_function(f, ["float64", "int"]).blocks
    (loop,) = (block for index, block in enumerate(blocks) if index and index in block.terminator[2:])
    assert "exp" in str(blocks) and "exp" not in str(loop)


def test_deeply_nested_loops_compile():
    heads = "".join(f"{' ' * depth}for i{depth} in range(n):\n{' ' * depth} k += 1\n" for depth in range(1, 16))
    function = define(f"def f(x, n):\n z = k = 0\n{heads}{' ' * 16}z += x\n return z + k")
    assert reference.call(function, np.float32([0.5]), 1).tolist() == [15.5]


def test_rebinding_a_captured_name_makes_a_program_stale():
    scale, holder = 2, types.SimpleNamespace(shift=1)
    function = define("K = 1\ndef f(x): return x + K")

    def outer(x):
        return function(x) * scale + holder.shift

    def goes_stale(change):
        program = compile_function(outer, ["int64"])
        assert is_current(program)
        change()
        return not is_current(program)

    def rebind_cell():
        nonlocal scale
        scale = 3

    assert goes_stale(rebind_cell)
    assert goes_stale(lambda: function.__globals__.update(K=5))
    assert goes_stale(lambda: setattr(holder, "shift", 4))
    assert not goes_stale(lambda: function.__globals__.update(other=5))
    assert reference.call(outer, 1) == 22


def halves(x, n):
    total = 0
    for k in range(70):
        total += x / 2**k + x / (1 << k)
    return total


def taylor(x, n):
    total, factorial = 1, 1
    for k in range(1, 30):
        factorial *= k
        total += x**k / factorial
    return total


def polynomial_hash(x, n):
    masked = reduced = unmasked = 7
    for k in range(n + 30):
        masked = ((masked * 6364136223846793005 + k) >> 8) & 0xFFFFFFFF
        reduced = (reduced * 31 + k) % 1_000_000_007
        unmasked = unmasked * 31 + k
    return masked + reduced + unmasked % 2**32


def grow(x, n):
    size, steps = 1, 0
    while size < 10**30:
        size, steps = size * 3 + n * n, steps + 1
    return steps


@pytest.mark.parametrize(
    "function",
    [
        halves,
        taylor,
        polynomial_hash,
        grow,
        lambda x, n: x * 10**n,
        lambda x, n: x * 10**-n,
        lambda x, n: x * (1 - 2**-n) * (-1) ** n,
        lambda x, n: x * abs(-(7 ** abs(n))) / max(3 ** abs(n * 3), 5) + min(2 ** abs(n * 4), 5),
        lambda x, n: x * ((n + 2**31) * (n + 2**30) - (n + 2**31 + 1) * (n + 2**30 - 1) + 2**30),
    ],
)
def test_python_integers_that_outgrow_int64(function, target):
    vectorized = wl.vectorize(function, target=target)
    for n in (-3, 0, 2, 20, 40):
        assert vectorized([1.5], n)[0] == pytest.approx(function(1.5, n), rel=1e-13, abs=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: 10**n,
        lambda n: 10**n % 7,
        lambda n: 10**n // 7 + np.int64(1),
        lambda n: np.where(n, 10**n, 0),
        lambda n: math.isqrt(10 ** (n + n // 19)),
    ],
)
def test_an_integer_that_has_outgrown_int64_is_not_used_as_one(function, target):
    vectorized = wl.vectorize(function, target=target)
    assert vectorized(18) == function(18)
    with pytest.raises(OverflowError, match="out of bounds for int64"):
        vectorized(19)
    with pytest.raises(ValueError, match="negative integer powers"):
        vectorized(-1)


def digit_sum(x, y):
    n, total = int(x), 0
    while n > 0:
        n, total = n // 10, total + n % 10
    return total


@pytest.mark.parametrize(
    "function",
    [
        digit_sum,
        lambda x, y: int(x) % 1000,
        lambda x, y: int(x) >> 60,
        lambda x, y: (int(x) ^ (int(y) >> 3)) // 3,
        lambda x, y: int(x) - int(y),
        lambda x, y: (int(x) < int(y)) + 2 * (int(x) > 2**63),
        lambda x, y: float(int(x)),
    ],
)
def test_the_int_of_a_uint64_keeps_its_value(function, target):
    x, y = [5, 2**63 + 1, 2**64 - 2, 2**63 - 1], [9, 2**63, 2**64 - 1, 2**63 + 4]
    assert wl.vectorize(function, target=target)(np.uint64(x), np.uint64(y)).tolist() == list(map(function, x, y))


def test_a_counter_has_no_estimate():
    assert compile_function(iterate, ["float32", "int"]).variables.count("float64") == 0
    assert not compile_function(smooth_julia, ["float32", "float32"]).failures


def test_map(target):
    def function(x, y):
        a, b = map(math.radians, [x, y])
        return a - b + sum(map(lambda p, q: p if p > q else -q, (x, y, 1), (y, 0.5)))

    agree(function, FLOATS, target)
