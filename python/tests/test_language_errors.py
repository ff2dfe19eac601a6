"""What `@vectorize` says about code that it cannot compile, and the exceptions that compiled code raises."""

import math
import sys
import types

import numpy as np
import pytest
from random_functions import define

import warpline as wl
from warpline._compiler import CompileError, Signature, choose_signature, compile_function, opcodes, parse_signatures

# Each is the body of `f(x)`, whose first line is line 3 of its source, then the line and the words of the error.
REFUSED = [
    ("print(x)", 3, "a call of print"),
    ("return str(x)", 3, "a call of str"),
    ("return np.sum(x)", 3, "a call of numpy.sum"),
    ("return np.random.rand()", 3, "rand"),
    ("return np.sin(x, out=x)", 3, "numpy.sin with 1 argument(s) and out="),
    ("return math.atan2(x)", 3, "math.atan2 with 1 argument"),
    ("return math.nope(x)", 3, ".nope, which the module math does not have"),
    ("return missing + x", 3, "'missing', which is not defined"),
    ("return x(2)", 3, "a call of float64"),
    ("return x[0]", 3, "indexing of float64"),
    ("return x.shape", 3, "the attribute .shape of float64"),
    ("return len(x)", 3, "the length of float64"),
    ("return x & 1", 3, "the operator & on float64 and int"),
    ("return x @ x", 3, "the operator @"),
    ("return -(x > 0)", 3, "the operator - on bool"),
    ("return x + 'a'", 3, "the operator + on float64 and a string"),
    ("return x + BIG", 3, "a whole array"),
    ("return BIG[int(x)]", 3, "a table of 5,000 items"),
    ("return (1, 2)[x]", 3, "an index of type float64"),
    ("return x is x", 3, "`is` between numbers"),
    ("return np.float16(x)", 3, "a cast to float16"),
    ("return math.sin(x * 1j)", 3, "a complex number where a real number is needed"),
    ("return np.tanh(x * 1j)", 3, "numpy.tanh on a complex number"),
    ("return x * 1j", 3, "returns a complex number"),
    ("return x, x", 3, "returns a tuple"),
    ("return 'a'", 3, "returns a string"),
    ("x += 1", 3, "returns None"),
    ("return f(x - 1) if x > 0 else 0", 3, "the recursive call of f"),
    ("return f(x, 1)", 3, "a call of f with 2 argument(s)"),
    ("return {1: 2}[x]", 3, "a dictionary"),
    ("y = {x, 1}", 3, "a set"),
    ("y = f'{x}'", 3, "a formatted string"),
    ("y = [x * k for k in (1, 2)]", 3, "a comprehension"),
    ("return sum(x * k for k in (1, 2))", 3, "a generator"),
    ("return any(x * k for k in (1, 2))", 3, "a generator"),
    ("yield x", 2, "a generator"),
    ("y = []\ny.append(x)", 4, ".append of a tuple or list"),
    ("BIG[0] = x", 3, "an assignment to an item"),
    ("np.pi = x", 3, "an assignment to an attribute"),
    ("global BIG\nBIG = x", 4, "an assignment to a global name"),
    ("def g():\n    nonlocal x\n    x = 1\ng()", 5, "the nonlocal name 'x'"),
    ("class A: pass", 3, "a class definition"),
    ("x += 1\ntry:\n    x = 1 / x\nexcept ZeroDivisionError:\n    pass\nreturn x", 4, "a try statement"),
    ("with BIG:\n    return x", 3, "a with statement"),
    ("for i in range(x):\n    pass", 3, "a range over float64"),
    ("for i in x:\n    pass", 3, "the items of float64"),
    ("a, b = x, x, x", 3, "3 values to 2 names"),
    ("y = None\nif x > 0:\n    y = x\nreturn y + 1", 6, "None on one path"),
    ("y = ()\nwhile x > 0:\n    y += (x,)\nreturn y[0]", 5, "a tuple of 0 on one path"),
    ("y = y + x\nreturn y", 3, "'y' is read before it is assigned"),
    ("while np.pi:\n    x += 1", 3, "an endless loop"),
    ("n = 10\nreturn x + n ** n ** n", 4, "an integer of more than"),
]


@pytest.mark.parametrize(("body", "line", "words"), REFUSED)
def test_what_cannot_be_compiled_is_named_with_its_line(body, line, words):
    function = define("BIG = np.zeros(5000)\ndef f(x):\n    " + body.replace("\n", "\n    "))
    with pytest.raises(CompileError) as caught:
        compile_function(function, ["float64"])
    message = str(caught.value)
    if "one path" in words and words not in message:
        words = words.replace("one path", "another")
    assert words in message and f"line {line} of " in message


def test_an_error_quotes_its_line_and_the_calls_that_led_there():
    def helper(x):
        return sorted(x)

    with pytest.raises(TypeError) as caught:
        wl.vectorize(lambda x: helper(x) + 1, target="cpu")([1.0])
    first, quoted, caller, _, remedy = str(caught.value).splitlines()
    line = helper.__code__.co_firstlineno + 1
    assert first == f"cannot compile a call of sorted, at line {line} of helper ({__file__}):"
    assert quoted == "    return sorted(x)"
    assert caller.startswith(f"It is called from line {line + 3} of <lambda>") and "can call" in remedy


def test_an_opcode_of_a_future_python_is_named(monkeypatch):
    monkeypatch.delitem(opcodes._FIXED, "UNARY_NEGATIVE")
    with pytest.raises(CompileError, match=f"(?s)UNARY_NEGATIVE of Python 3.{sys.version_info[1]}.*upgrade"):
        compile_function(lambda x: -x, ["int8"])


def test_a_function_that_inlines_to_a_huge_program_is_refused():
    levels = "".join(f"def g{k + 1}(x): return g{k}(g{k}(x))\n" for k in range(30))
    with pytest.raises(CompileError, match="a function this large"):
        compile_function(define(f"def g0(x): return x * x + 1\n{levels}f = g30"), ["float32"])


def checked(x):
    assert 0 <= x < 9 and x != 5, "out of range"
    return x


def formatted(x):
    if x < 0:
        raise ArithmeticError(f"cannot take {x:.2f} here")
    return x


def unbound(x):
    for i in range(x):
        last = i + 1
    return last


def falls_off(x):
    if x > 0:
        return x


def stepped(x):
    for i in range(1, 2, x + 1):
        return i


@pytest.mark.parametrize(
    ("function", "exception", "words"),
    [
        (checked, AssertionError, "of checked"),
        (define("def f(x):\n assert x > 0, 'too low'\n return x"), AssertionError, r"too low \(at line 2 of f\)"),
        (define("def f(x):\n if x < 0: raise KeyError\n return x"), KeyError, "line 2 of f"),
        (formatted, ArithmeticError, r"cannot take \.\.\. here"),
        (unbound, UnboundLocalError, "'last' is read before"),
        (falls_off, TypeError, "without returning a number"),
        (stepped, ValueError, "must not be zero"),
        (lambda x: x**x, ValueError, "negative integer powers"),
        (lambda x: (0, 1)[x * 2 - 1], IndexError, "out of range for 2 items"),
        (lambda x: np.uint8(1) * int(x), OverflowError, "out of bounds for uint8"),
        (lambda x: x if x > 0 else np.int8(x) + 300, OverflowError, "300 out of bounds for int8"),
        (lambda x: math.factorial(x), ValueError, "negative values.*<lambda>"),
        (lambda x: math.factorial(11 - 10 * x), OverflowError, "does not fit int64"),
    ],
)
def test_only_an_element_that_reaches_a_failure_raises_it(function, exception, words, target):
    vectorized = wl.vectorize(function, target=target)
    assert vectorized(np.int64([1, 1])).tolist() == [1, 1]
    with pytest.raises(exception, match=words):
        vectorized(np.int64([1, -1, 1]))


def test_arithmetic_never_raises_even_on_constants():
    function = define("def f(x):\n zero = 0\n return x + 1 / zero + 1 // zero + math.exp(1000)")
    assert wl.vectorize(function, target="cpu")(1.0) == math.inf


@pytest.mark.parametrize(
    ("written", "arguments", "result"),
    [
        ("float32(float32, float64)", ("float32", "float64"), "float32"),
        (["f8(f4,i4)"], ("float32", "int32"), "float64"),
        ("b1(boolean, u1)", ("bool", "uint8"), "bool"),
        ("double(intp, nb.uintp)", ("int64", "uint64"), "float64"),
        ("(int32, int32)", ("int32", "int32"), None),
        ("int8, int16", ("int8", "int16"), None),
        ("fd->?", ("float32", "float64"), "bool"),
        ((np.float32, np.dtype("i2")), ("float32", "int16"), None),
        ([(np.float32, np.int32)], ("float32", "int32"), None),
        (types.SimpleNamespace(args=("int64", "int8"), return_type="float32"), ("int64", "int8"), "float32"),
    ],
)
def test_signatures(written, arguments, result):
    assert parse_signatures(written, 2) == [Signature(arguments, result)]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("f8(f8)", "has 1 argument"),
        ("complex128(f8, f8)", "'complex128', which is not supported"),
        ("void(f8[:], f8)", r"'f8\[:\]', which is not supported"),
        ("f8(f8, f8", "is not a signature"),
        ([3], "is not a signature"),
    ],
)
def test_bad_signatures(written, words):
    with pytest.raises(TypeError, match=words):
        parse_signatures(written, 2)


def test_a_call_that_no_signature_takes_lists_them():
    signatures = parse_signatures(["f4(f4)", "i4(i4)"], 1)
    assert choose_signature(signatures, ["int32"]) == signatures[1]
    assert choose_signature(signatures, ["float"]) == signatures[0]
    with pytest.raises(TypeError, match=r"\(float64\).*float32\(float32\); int32\(int32\)"):
        choose_signature(signatures, ["float64"])


def test_a_modulus_that_its_type_cannot_hold_suggests_a_mask():
    with pytest.raises(OverflowError, match="`& 0xFFFFFFFF`"):
        compile_function(lambda x: x * 3 % 2**32, ["uint32"])
