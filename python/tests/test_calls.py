"""How a vectorized function takes its arguments and gives its result."""

import copy
import functools
import pickle
import types

import numpy as np
import pytest
from cases import TYPES, random_view

import warpline as wl

SCALE = 2


@wl.vectorize(target="cpu")
def scaled(x, offset=1):
    """Scales and shifts."""
    return x * SCALE + offset


def test_random_layouts_broadcast_as_in_numpy(target):
    random = np.random.RandomState(0)
    function = wl.vectorize(lambda a, b: a * a + b, target=target)
    for _ in range(150):
        shape = [int(length) for length in random.choice([1, 2, 3, 5, 33, 64], random.randint(0, 4))]
        make = np.asarray if random.rand() < 0.4 else lambda array: wl.to_device(array, target)
        dtype = random.choice(["uint8", "int16", "float32", "float64"])
        shapes = [[1 if random.rand() < 0.25 else length for length in shape[random.randint(2) :]] for _ in "ab"]
        (a, our_a), (b, our_b) = (random_view(random, own, dtype, make) for own in shapes)
        expected = a * a + b
        got = np.asarray(function(our_a, our_b))
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_array_equal(got, expected)
        out = random_view(random, shape, dtype, make)[1]
        assert function(our_a, our_b, out=out) is out
        np.testing.assert_array_equal(np.asarray(out), np.broadcast_to(expected, shape))


@pytest.mark.parametrize("dtype", TYPES)
def test_only_the_elements_of_out_are_written(target, dtype):
    identity = wl.vectorize(lambda a: a, target=target)
    for length in [1, 2, 3, 4, 5, 255, 257, 1025]:
        whole = wl.zeros(length + 32, dtype, target)
        identity(np.ones(length, dtype), out=whole[16:-16])
        assert np.asarray(whole).astype(int).tolist() == [0] * 16 + [1] * length + [0] * 16


def test_large_arrays_are_shared_among_threads_or_blocks(target):
    x = np.arange(3_000_017)
    np.testing.assert_array_equal(wl.vectorize(lambda a: a * a, target=target)(x), x * x)
    rows, columns = np.arange(1201)[:, None], np.arange(1003)
    np.testing.assert_array_equal(wl.vectorize(lambda a, b: a ^ b, target=target)(rows, columns), rows ^ columns)


def test_scalars_lists_and_odd_arrays(target):
    add = wl.vectorize(lambda a, b: a + b, target=target)
    assert type(add(1, 2)) is np.int64 and add(1, 2) == 3
    assert type(add(np.float32(1), 2.5)) is np.float32
    assert add(np.float64(1), np.ones(2, "float32")).dtype == "float64"
    assert add([[1], [2]], range(2)).tolist() == [[1, 2], [2, 3]]
    assert add(np.ones((0, 3)), 1).shape == (0, 3)
    assert add(np.array([1, 2], ">i4"), 1).tolist() == [2, 3]
    assert add(np.array([1], "uint64"), 2**63).tolist() == [2**63 + 1]
    assert add(np.broadcast_to(np.arange(2), (3, 2)), 0).tolist() == [[0, 1]] * 3
    packed = np.array([(1, 2.5), (2, 4.5)], [("flag", "u1"), ("value", "f8")])
    assert add(packed["value"], 1, out=packed["value"]).tolist() == [3.5, 5.5]
    assert packed["flag"].tolist() == [1, 2]


@pytest.mark.parametrize("on_device", [False, True])
def test_out_may_overlap_the_inputs(target, on_device):
    add = wl.vectorize(lambda a, b: a + b, target=target)
    expected = np.arange(100_000.0)
    ours = wl.to_device(expected, target) if on_device else expected.copy()
    for array, function in [(expected, np.add), (ours, add)]:
        function(array, array, out=array)
        function(array[:-1], array[1:], out=array[1:])
        function(array[::-1], array[:1], out=array)
    np.testing.assert_array_equal(np.asarray(ours), expected)


def test_out_is_cast_as_in_numpy_and_may_lie_elsewhere(target):
    half = wl.vectorize(lambda a: a / 2, target=target)
    out = np.zeros(3, "float32")
    assert half(wl.to_device(np.arange(3), target), out=(out,)) is out and out.tolist() == [0, 0.5, 1]
    on_device = wl.zeros(3, "float64", target)
    assert half([2, 4, 6], on_device) is on_device and np.asarray(on_device).tolist() == [1, 2, 3]
    with pytest.raises(TypeError, match="int"):
        half(out, out=np.zeros(3, int))


@pytest.mark.parametrize(
    "arguments, options, error, words",
    [
        ((np.ones(2), np.ones(3)), {}, ValueError, r"shapes \(2,\) \(3,\)"),
        ((np.ones(2), 1), {"out": np.ones(1)}, ValueError, r"out has the shape \(1,\)"),
        ((1, 1), {"out": [0]}, TypeError, "not a list"),
        ((1, 1), {"out": np.broadcast_to(0, 2)}, ValueError, "read-only"),
        ((np.ones(2, complex), 1), {}, TypeError, "returns a complex number"),
        ((np.ones(2, "float16"), 1), {}, TypeError, "float16; convert it to float32"),
        (("text", 1), {}, TypeError, "this one holds"),
        ((None, 1), {}, TypeError, "object"),
        ((np.ma.array([1, 2], mask=[0, 1]), 1), {}, TypeError, "mask"),
        ((2**70, 1), {}, OverflowError, "64 bits"),
        ((np.ones(2, "uint8"), 300), {}, OverflowError, "300"),
        ((), {}, TypeError, "lacks the argument 'x'"),
        ((1, 2, 3, 4), {}, TypeError, "takes 2 arguments"),
        ((1,), {"where": True}, TypeError, "'where'"),
    ],
)
def test_a_wrong_call_says_why(arguments, options, error, words):
    with pytest.raises(error, match=words):
        scaled(*arguments, **options)


def test_a_wrong_decoration_says_why():
    with pytest.raises(ValueError, match="auto, cpu, cuda"):
        wl.vectorize(target="opencl")
    with pytest.raises(TypeError, match="no option 'taget'"):
        wl.vectorize(taget="cuda")
    with pytest.raises(TypeError, match="takes a function"):
        wl.vectorize()(3)


def test_any_callable_will_do():
    class Line:
        slope = 3

        def at(self, x):
            return self.slope * x

    for function, expected in [(abs, 2), (np.negative, 2), (functools.partial(pow, 3.0), 1 / 9), (Line().at, -6)]:
        assert wl.vectorize(function, target="cpu")([-2]) == pytest.approx([expected])
    assert wl.vectorize(lambda *terms: sum(terms), target="cpu")([1], 2, 3).tolist() == [6]


def test_numbas_signatures_and_options(target):
    @wl.vectorize(["int32(int32, int32)", "float32(float32, float32)"], target=target, nopython=True, cache=True)
    def add(a, b):
        return a + b

    assert add(np.ones(2, "int8"), np.ones(2, "int16")).dtype == "int32"
    assert add(np.ones(2, "float32"), 1).dtype == "float32"
    with pytest.raises(TypeError, match="float64"):
        add(np.ones(2), np.ones(2))


def test_names_defaults_and_pickling():
    assert (scaled.__name__, scaled.__doc__, scaled.py_func(1)) == ("scaled", "Scales and shifts.", 3)
    assert (scaled(1), scaled(1, 5), scaled(offset=2, x=3)) == (3, 7, 8)
    assert pickle.loads(pickle.dumps(scaled)) is scaled
    assert copy.deepcopy(wl.vectorize(["f4(f4)"], target="cpu")(lambda x: x + 1))(1).dtype == "float32"


def test_a_rebound_global_or_cell_is_noticed(monkeypatch):
    step = 1
    shifted = wl.vectorize(lambda x: scaled(x) + step, target="cpu")
    assert shifted(1) == 4
    step = 10
    assert shifted(1) == 13
    monkeypatch.setitem(globals(), "SCALE", 5)
    assert shifted(1) == 16


@pytest.mark.parametrize(
    "signature, function, arguments, expected",
    [
        ("uint32(uint8, uint8, uint8)", lambda r, g, b: (r << 16) | (g << 8) | b, (1, 2, 3), 66051),
        ("int64(int32, int32)", lambda a, b: a * b, (100_000, 100_000), 10**10),
        ("float32(uint8, uint8)", lambda a, b: (a + b) / 2 + (a - b), (200, 250), 175),
        ("int64(uint32, uint64)", lambda a, b: (a << 32) | b, (1, 2), 2**32 + 2),
        ("uint8(uint8, uint8)", lambda a, b: (a + b) // 2, (200, 250), 97),
    ],
)
def test_integers_are_widened_for_a_wider_result(signature, function, arguments, expected, target):
    vectorized = wl.vectorize([signature], target=target)(function)
    arrays = [np.array([value], dtype) for value, dtype in zip(arguments, vectorized.signatures[0].arguments)]
    assert vectorized(*arrays).tolist() == [expected]
    assert wl.vectorize(lambda *each: vectorized(*each), target=target)(*arrays).tolist() == [expected]


def test_a_jitted_function_keeps_only_a_declared_signature():
    class Dispatcher:
        py_func = staticmethod(lambda x: x * x)
        nopython_signatures = (types.SimpleNamespace(args=("int64",), return_type="int64"),)
        __call__ = None

    declared, lazy = Dispatcher(), Dispatcher()
    declared._can_compile, lazy._can_compile = False, True
    assert wl.vectorize(lambda x: declared(x), target="cpu")(np.uint8(200)) == 40_000
    assert wl.vectorize(lambda x: declared(x), target="cpu")(2.5) == 4
    assert wl.vectorize(lambda x: lazy(x), target="cpu")(2.5) == 6.25


def test_defaults_of_any_kind_and_keyword_only_arguments(target):
    @wl.vectorize(target=target)
    def f(x, c=(1, 2), k=None, g=abs, z=3 + 4j, shift=0, *, scale=1):
        return (g(x) * c[1] + (0 if k is None else k) + abs(z) + shift) * scale

    assert [f(-1), f(-1, k=10), f(-1, shift=10, scale=2), f(scale=2, x=-1), f(-1, z=1j), f(-1)] == [7, 17, 34, 14, 3, 7]
    scale = wl.vectorize(["f4(f4)"], target=target)(lambda x, *, by: x * by)
    assert scale(np.float32(2), by=[1, 2]).tolist() == [2, 4]
    with pytest.raises(TypeError, match="'by'"):
        scale(1)


def test_complex_arguments(target):
    function = wl.vectorize(lambda a, k, b: (a * k * b).imag, target=target)
    grid = np.arange(3)[:, None] + 1j * np.arange(4)
    assert function(grid, 2, 1 - 2j).tolist() == (grid * 2 * (1 - 2j)).imag.tolist()
    assert function(2, grid.T, grid.T).tolist() == (2 * grid * grid).imag.T.tolist()
    assert function(grid.astype("complex64"), 2, 1j).dtype == "float32"


def test_slots_properties_class_attributes_and_hidden_builtins_are_noticed():
    class Settings:
        __slots__ = ("__dict__", "slot")
        shared = 100
        half = property(lambda self: self.hidden / 2)

    settings = Settings()
    settings.slot, settings.hidden = 1, 20
    names = {"s": settings}
    function = wl.vectorize(eval("lambda x: abs(x) + s.slot + s.half + s.shared", names), target="cpu")
    assert function(-1) == 112
    (compiled,) = function._cache.values()
    assert function(-1) == 112 and [*function._cache.values()][0] is compiled
    for owner, name, value, expected in [
        (settings, "slot", 2, 113),
        (settings, "hidden", 40, 123),
        (Settings, "shared", 200, 223),
        (settings, "shared", 300, 323),
    ]:
        setattr(owner, name, value)
        assert function(-1) == expected
    names["abs"] = lambda x: x
    assert function(-1) == 321


def test_errors_of_a_device_array_do_not_quote_the_package(target):
    array = wl.to_device(np.arange(3), target)
    for wrong in (lambda: array.astype("f2"), lambda: array**-1, lambda: array & 1.5):
        with pytest.raises((TypeError, ValueError)) as caught:
            wrong()
        assert "lambda" not in str(caught.value)
