"""Turns the bytecode of CPython 3.8 to 3.15 into one small instruction set. No other file knows Python's version.

An instruction is (name, argument, line). `frame.Frame` has a method for each name, except those that end a block:
"jump" (target), "branch" ((target, the truth that jumps)), "next" ((target, items to pop at the end)), "return"
and "raise" (the number of operands). A target is an index into the list of instructions.
"""

from __future__ import annotations

import dis
import sys
from types import CodeType
from typing import Any

VERSION = sys.version_info[:2]

# Python 3.11 and later keep an empty slot on the stack beside a function that is about to be called.
NULL = object()
_CALL_SLOTS = 2 if VERSION >= (3, 11) else 1

# The operators in the order of BINARY_OP's argument, with their names before Python 3.11.
_BINARY = {
    "ADD": "add",
    "AND": "bitwise_and",
    "FLOOR_DIVIDE": "floor_divide",
    "LSHIFT": "left_shift",
    "MATRIX_MULTIPLY": "matmul",
    "MULTIPLY": "multiply",
    "MODULO": "remainder",
    "OR": "bitwise_or",
    "POWER": "power",
    "RSHIFT": "right_shift",
    "SUBTRACT": "subtract",
    "TRUE_DIVIDE": "divide",
    "XOR": "bitwise_xor",
}
_BINARY_BY_NUMBER = list(_BINARY.values()) * 2
_COMPARISONS: dict[str, tuple[str, Any]] = {
    "<": ("binary", "less"),
    "<=": ("binary", "less_equal"),
    "==": ("binary", "equal"),
    "!=": ("binary", "not_equal"),
    ">": ("binary", "greater"),
    ">=": ("binary", "greater_equal"),
    "in": ("contains", False),
    "not in": ("contains", True),
    "is": ("identical", False),
    "is not": ("identical", True),
}

_IGNORED = """NOP RESUME CACHE PRECALL EXTENDED_ARG NOT_TAKEN MAKE_CELL COPY_FREE_VARS LIST_TO_TUPLE KW_NAMES"""

# Opcodes whose meaning does not depend on their argument.
_FIXED: dict[str, list[tuple[str, Any]]] = {
    **{name: [] for name in _IGNORED.split()},
    **{f"{form}_{name}": [("binary", _BINARY[name])] for name in _BINARY for form in ("BINARY", "INPLACE")},
    "POP_TOP": [("pop", None)],
    "END_FOR": [("pop", None)] if VERSION == (3, 12) else [],
    "PUSH_NULL": [("constant", NULL)],
    "DUP_TOP": [("copy", 1)],
    "DUP_TOP_TWO": [("copy", 2), ("copy", 2)],
    "ROT_TWO": [("rotate", 2)],
    "ROT_THREE": [("rotate", 3)],
    "ROT_FOUR": [("rotate", 4)],
    "UNARY_POSITIVE": [("unary", "positive")],
    "UNARY_NEGATIVE": [("unary", "negative")],
    "UNARY_INVERT": [("unary", "invert")],
    "UNARY_NOT": [("truth", True)],
    "TO_BOOL": [("truth", False)],
    "BINARY_SUBSCR": [("index", None)],
    "BINARY_SLICE": [("slice", 2), ("index", None)],
    "LIST_EXTEND": [("concatenate", 2)],
    "LOAD_ASSERTION_ERROR": [("constant", AssertionError)],
    "RETURN_VALUE": [("return", None)],
}

# Opcodes that only need another name.
_RENAMED = {
    **dict.fromkeys(("LOAD_CONST", "LOAD_SMALL_INT"), "constant"),
    **dict.fromkeys(("STORE_FAST", "STORE_DEREF"), "store"),
    **dict.fromkeys(("DELETE_FAST", "DELETE_DEREF"), "delete"),
    **dict.fromkeys(("BUILD_TUPLE", "BUILD_LIST"), "pack"),
    **dict.fromkeys(("BUILD_TUPLE_UNPACK", "BUILD_TUPLE_UNPACK_WITH_CALL", "BUILD_LIST_UNPACK"), "concatenate"),
    "LOAD_DEREF": "load",
    "LOAD_CLOSURE": "cell",
    "COPY": "copy",
    "SWAP": "swap",
    "ROT_N": "rotate",
    "BUILD_SLICE": "slice",
    "UNPACK_SEQUENCE": "unpack",
    "IMPORT_NAME": "import_module",
    "IMPORT_FROM": "import_from",
    "IS_OP": "identical",
    "CONTAINS_OP": "contains",
    "RAISE_VARARGS": "raise",
}

_PURE = "A vectorized function only returns a value, so keep the value in a local name or return it."
TRY = ("a try statement", "Test for the bad case with `if`. Arithmetic gives inf or NaN here, and does not raise.")
COMPREHENSION = ("a comprehension", "Write a `for` loop that accumulates its result in a local name.")
GENERATOR = ("a generator", COMPREHENSION[1])
_REFUSED = {
    opcode: problem
    for opcodes, problem in (
        ("SETUP_FINALLY", TRY),
        ("SETUP_WITH BEFORE_WITH LOAD_SPECIAL", ("a with statement", "Put it around the call instead.")),
        ("LOAD_FAST_AND_CLEAR", COMPREHENSION),
        ("BUILD_MAP BUILD_CONST_KEY_MAP DICT_UPDATE", ("a dictionary", "Use local names or a tuple.")),
        ("BUILD_MAP_UNPACK BUILD_MAP_UNPACK_WITH_CALL", ("a dictionary", "Use local names or a tuple.")),
        ("BUILD_SET SET_UPDATE", ("a set", "Use a tuple.")),
        (
            "FORMAT_VALUE FORMAT_SIMPLE FORMAT_WITH_SPEC CONVERT_VALUE BUILD_STRING BUILD_INTERPOLATION BUILD_TEMPLATE",
            ("a formatted string", "Return a number, and format it after the call."),
        ),
        ("STORE_GLOBAL DELETE_GLOBAL", ("an assignment to a global name", _PURE)),
        ("STORE_ATTR DELETE_ATTR", ("an assignment to an attribute", _PURE)),
        ("STORE_SUBSCR DELETE_SUBSCR STORE_SLICE", ("an assignment to an item of a list or array", _PURE)),
        ("LOAD_BUILD_CLASS", ("a class definition", "Define the class outside the function.")),
        ("LOAD_SUPER_ATTR", ("a call of super()", "Call the base class's function by its name.")),
        (
            "MATCH_CLASS MATCH_MAPPING MATCH_SEQUENCE MATCH_KEYS GET_LEN",
            ("a match statement with a pattern that is not a number", "Use `if` and `elif`."),
        ),
    )
    for opcode in opcodes.split()
}


def decode(code: CodeType) -> list[tuple[str, Any, int]]:
    """The instructions of `code`. What cannot be compiled becomes "refuse", which matters only if it is reached."""
    bytecode = dis.Bytecode(code)
    originals = [original for original in bytecode]
    handled = [range(entry.start, entry.end) for entry in getattr(bytecode, "exception_entries", ())]
    instructions: list[tuple[str, Any, int]] = []
    index_at = {}
    line = code.co_firstlineno
    for position, original in enumerate(originals):
        previous_line = line
        line = getattr(original, "line_number" if VERSION >= (3, 13) else "starts_line") or line
        index_at[original.offset] = len(instructions)
        if handled and any(original.offset in span for span in handled):
            # From Python 3.11, all that is left of the line `try:` is a NOP.
            after_nop = originals[position - 1].opname == "NOP"
            instructions.append(("refuse", TRY, previous_line if after_nop else line))
        for name, argument in _translate(code, originals, position):
            instructions.append((name, argument, line))
    for index, (name, argument, line) in enumerate(instructions):
        if name == "jump":
            instructions[index] = (name, index_at[argument], line)
        elif name in ("branch", "next"):
            instructions[index] = (name, (index_at[argument[0]], argument[1]), line)
    return instructions


def _translate(code: CodeType, originals: list[dis.Instruction], position: int) -> list[tuple[str, Any]]:
    original = originals[position]
    name, number, value = original.opname, original.arg or 0, original.argval
    if name in _RENAMED:
        return [(_RENAMED[name], value)]
    if name in _FIXED:
        return _FIXED[name]
    if name.startswith(("LOAD_FAST", "STORE_FAST")) and name not in _REFUSED:
        # Python 3.13 fuses pairs of these, and reads a cell itself, rather than its value, with LOAD_FAST.
        verbs = [word.lower() for word in name.split("_") if word in ("LOAD", "STORE")]
        cells = code.co_cellvars + code.co_freevars
        names = value if isinstance(value, tuple) else (value,)
        return [("cell" if verb == "load" and local in cells else verb, local) for verb, local in zip(verbs, names)]
    if name == "BINARY_OP":
        return [("binary", _BINARY_BY_NUMBER[number]) if number < len(_BINARY_BY_NUMBER) else ("index", None)]
    if name == "COMPARE_OP" and value in _COMPARISONS:
        return [_COMPARISONS[value], *([("truth", False)] if VERSION >= (3, 13) and number & 16 else [])]
    if name == "LOAD_GLOBAL":
        pushed = [("load_global", value), *([("constant", NULL)] if VERSION >= (3, 11) and number & 1 else [])]
        return pushed if VERSION >= (3, 13) else pushed[::-1]
    if name in ("LOAD_ATTR", "LOAD_METHOD"):
        for_call = number & 1 if VERSION >= (3, 12) else VERSION == (3, 11) and name == "LOAD_METHOD"
        return [("attribute", value), *([("constant", NULL)] if for_call else [])]
    if name == "RETURN_CONST":
        return [("constant", value), ("return", None)]
    if name == "LOAD_COMMON_CONSTANT":
        return [("constant", vars(sys.modules["opcode"])["_common_constants"][number])]
    if name == "LIST_APPEND":
        return [("pack", 1), ("concatenate", 2)]
    if name == "UNPACK_EX":
        return [("unpack_starred", (number & 255, number >> 8))]
    translated = _control(original)
    if translated is None:
        translated = _call(code, originals, position)
    if translated is not None:
        return translated
    unknown = (
        f"the instruction {name} of Python {VERSION[0]}.{VERSION[1]}",
        "Write this line in a simpler way. If this Python is newer than warpline, upgrade warpline.",
    )
    return [("refuse", _REFUSED.get(name, unknown))]


def _control(original: dis.Instruction) -> list[tuple[str, Any]] | None:
    """Translates jumps and the parts of a `for` loop."""
    name, target = original.opname, original.argval
    if name in ("JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"):
        return [("jump", target)]
    if name.startswith("POP_JUMP_") and name.endswith("_NONE"):
        return [("constant", None), ("identical", False), ("branch", (target, not name.endswith("NOT_NONE")))]
    if name.startswith("POP_JUMP_") and name.endswith(("_TRUE", "_FALSE")):
        return [("branch", (target, name.endswith("_TRUE")))]
    if name in ("JUMP_IF_TRUE_OR_POP", "JUMP_IF_FALSE_OR_POP"):
        return [("copy", 1), ("branch", (target, "TRUE" in name)), ("pop", None)]
    if name == "FOR_ITER":
        return [("next", (target, int(VERSION < (3, 12))))]
    # Python 3.15 keeps an index on the stack above each iterator.
    if name == "GET_ITER":
        return [("iterate", None), *[("constant", NULL)] * dis.stack_effect(original.opcode, original.arg)]
    if name == "POP_ITER":
        return [("pop", None)] * -dis.stack_effect(original.opcode, original.arg)
    return None


def _call(code: CodeType, originals: list[dis.Instruction], position: int) -> list[tuple[str, Any]] | None:
    """Translates calls and the definitions of inner functions."""
    original = originals[position]
    name, number = original.opname, original.arg or 0

    def opcode_at(distance: int) -> str:
        return originals[position + distance].opname if 0 <= position + distance < len(originals) else ""

    if name in ("CALL", "CALL_FUNCTION", "CALL_METHOD"):
        before = position - 1
        while originals[before].opname in ("PRECALL", "EXTENDED_ARG"):
            before -= 1
        names = code.co_consts[originals[before].arg or 0] if originals[before].opname == "KW_NAMES" else ()
        return [("constant", names), ("call", number + _CALL_SLOTS)]
    if name in ("CALL_KW", "CALL_FUNCTION_KW"):
        return [("call", number + _CALL_SLOTS)]
    if name == "CALL_FUNCTION_EX":
        has_keywords = VERSION >= (3, 14) or number & 1
        return [*([] if has_keywords else [("constant", NULL)]), ("call_starred", _CALL_SLOTS)]
    # In `f(**keywords)`, the copy of the dictionary is not needed.
    if name == "BUILD_MAP" and number == 0 and opcode_at(2) == "DICT_MERGE":
        return []
    if name == "DICT_MERGE" and opcode_at(-2) == "BUILD_MAP":
        return []
    if name == "CALL_INTRINSIC_1":
        known = {"INTRINSIC_UNARY_POSITIVE": _FIXED["UNARY_POSITIVE"], "INTRINSIC_LIST_TO_TUPLE": []}
        return known.get(original.argrepr)
    if name == "MAKE_FUNCTION":
        parts = [("function_part", flag) for flag in (8, 4, 2, 1) if number & flag]
        return [*([("pop", None)] if VERSION < (3, 11) else []), ("function", None), *parts]
    if name == "SET_FUNCTION_ATTRIBUTE":
        return [("function_part", number)]
    # An inner function's annotations and keyword defaults come in dictionaries, just before its cells and code.
    if name in ("BUILD_CONST_KEY_MAP", "BUILD_MAP"):
        following = (later.opname for later in originals[position + 1 :])
        if next(later for later in following if not later.startswith(("LOAD_", "BUILD_"))) == "MAKE_FUNCTION":
            return [("keywords", (number, name == "BUILD_MAP"))]
    return None
