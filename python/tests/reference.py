"""A plain interpreter of the compiler's programs, one element at a time. The engines are tested against it."""

import math

import numpy as np

from warpline._compiler import compile_function

COMPARISONS = ("less", "less_equal", "equal", "not_equal")
NUMERIC = "add subtract multiply floor_divide remainder fmod power minimum maximum negative absolute".split()
LOGICAL = "bitwise_and bitwise_or bitwise_xor invert".split()
SHIFTS = ("left_shift", "right_shift")
FLOATING = """divide sqrt floor ceil rint trunc copysign sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh
    arccosh arctanh exp exp2 expm1 log log2 log10 log1p cbrt hypot erf erfc gamma lgamma nextafter ldexp logaddexp
    logaddexp2""".split()
KINDS = {
    **dict.fromkeys(NUMERIC, "iuf"),
    **dict.fromkeys(LOGICAL, "iub"),
    **dict.fromkeys(SHIFTS, "iu"),
    **dict.fromkeys(FLOATING, "f"),
}


def check(program):
    """Asserts that a program keeps the rules that the engines rely on."""
    for index, (instructions, stores, (ending, first, second, third)) in enumerate(program.blocks):
        types = []
        for operation, dtype, operands in instructions:
            if operation == "input":
                assert program.inputs[operands[0]] == dtype
            elif operation == "load":
                assert program.variables[operands[0]] == dtype
            elif operation == "constant":
                assert 0 <= operands[0] < 256 ** np.dtype(dtype).itemsize
            elif operation == "where":
                assert [types[operand] for operand in operands] == ["bool", dtype, dtype]
            elif operation in COMPARISONS:
                assert dtype == "bool" and types[operands[0]] == types[operands[1]]
            elif operation != "cast":
                assert np.dtype(dtype).kind in KINDS[operation], (operation, dtype)
                assert all(types[operand] == dtype for operand in operands)
            types.append(dtype)
        assert len(dict(stores)) == len(stores)
        assert all(program.variables[variable] == types[value] for variable, value in stores)
        if ending == "branch":
            assert types[first] == "bool" and second > 0 and third > 0
        elif ending == "return":
            assert types[first] == program.output
        else:
            assert first > 0 if ending == "jump" else first < len(program.failures), index


def run(program, *arguments, max_blocks=1_000_000):
    """The program's result for arrays or scalars, which are broadcast."""
    check(program)
    for argument, low, high, message in program.ranges:
        if not low <= arguments[argument] <= high:
            raise OverflowError(message)
    arrays = np.broadcast_arrays(*(np.asarray(value, dtype) for value, dtype in zip(arguments, program.inputs)))
    result = np.empty(arrays[0].shape if arrays else (), program.output)
    with np.errstate(all="ignore"):
        for index in np.ndindex(result.shape):
            result[index] = run_element(program, [array[index] for array in arrays], max_blocks)
    return result


def run_element(program, inputs, max_blocks):
    # Loading a variable that was never stored is a KeyError.
    variables = {}
    block = 0
    for _ in range(max_blocks):
        instructions, stores, (ending, first, second, third) = program.blocks[block]
        values = []
        for operation, dtype, operands in instructions:
            if operation == "input":
                values.append(inputs[operands[0]])
            elif operation == "load":
                values.append(variables[operands[0]])
            elif operation == "constant":
                values.append(np.array(operands[0], f"u{np.dtype(dtype).itemsize}").view(dtype)[()])
            else:
                values.append(evaluate(operation, np.dtype(dtype), [values[operand] for operand in operands]))
        variables.update((variable, values[value]) for variable, value in stores)
        if ending == "return":
            return values[first]
        if ending == "fail":
            exception, message = program.failures[first]
            raise exception(message)
        block = first if ending == "jump" else second if values[first] else third
    raise TimeoutError(f"the loop at {program.loops} did not end")


def evaluate(operation, dtype, operands):
    first, last = operands[0], operands[-1]
    if operation == "cast":
        if first.dtype.kind == "f" and dtype.kind in "iu":
            limits = np.iinfo(np.uint64 if dtype == np.uint64 else np.int64)
            return wrapped(0 if math.isnan(first) else int(max(limits.min, min(limits.max, float(first)))), dtype)
        return first.astype(dtype)
    if operation == "where":
        return operands[1] if first else last
    if operation == "power" and dtype.kind != "f":
        modulus = 256**dtype.itemsize
        return wrapped(pow(int(first), int(last) % modulus, modulus), dtype)
    if operation == "power":
        # For a scalar exponent, NumPy takes short cuts that differ at -0.0 and -inf.
        return np.power(np.full(2, first), np.full(2, last))[0]
    if operation == "ldexp":
        return np.ldexp(first, np.int32(np.clip(np.nan_to_num(last), -5000, 5000)))
    if operation in ("erf", "erfc", "gamma", "lgamma"):
        return dtype.type(special(operation, float(first)))
    return getattr(np, operation)(*operands)


def wrapped(value, dtype):
    return np.array(value % 256**dtype.itemsize, f"u{dtype.itemsize}").view(dtype)[()]


def special(name, x):
    """A function that only `math` has, with C's results where Python raises."""
    try:
        return getattr(math, name)(x)
    except (OverflowError, ValueError):
        if name == "lgamma":
            return math.inf
        return math.copysign(math.inf, x) if x > -1 else math.nan


def call(function, *arguments):
    """Compiles `function` for these arrays or Python scalars, and interprets it."""
    types = [{int: "int", float: "float"}.get(type(value)) or np.asarray(value).dtype.name for value in arguments]
    return run(compile_function(function, types), *arguments)
