"""The front end of `@vectorize`: from a Python function and its argument types to a small typed program.

It reads bytecode, so it needs no source. Each stage imports only from those before it:

| Stage | Files |
|---|---|
| Vocabulary | errors, dtypes, program, signatures, ordering, guards |
| Reading bytecode | opcodes, flow |
| The graph in static single assignment form | bounds, nodes, simplify, builder |
| Values and operators | values, joins, integers, arithmetic, complexes, operators, ranges, containers, attributes |
| Known functions | elementary, prelude, numpy_functions, python_functions |
| Running bytecode on symbolic values | frame, paths, raising, control, calls |
| Optimising and writing the program | schedule, branches, variables, emit, entry |
"""

from .entry import compile_function
from .errors import CompileError
from .program import Block, Program, is_current
from .signatures import Signature, choose_signature, parse_signatures

__all__ = [
    "Block",
    "CompileError",
    "Program",
    "Signature",
    "choose_signature",
    "compile_function",
    "is_current",
    "parse_signatures",
]
