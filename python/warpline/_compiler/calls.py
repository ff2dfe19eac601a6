"""Compiles calls: of known functions by their rules, and of Python functions by inlining them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from . import containers, numpy_functions, prelude, python_functions
from .attributes import Method
from .builder import Builder, DeadEnd
from .control import Context, Walker
from .errors import CompileError, Location, Unsupported
from .frame import Frame, Function, State
from .opcodes import GENERATOR
from .paths import merge
from .raising import Raisable, is_exception_class
from .signatures import choose_signature, declared_signatures, is_numba_type, working_types
from .values import Symbolic, adopt, cast, convert, describe, is_complex, is_real, number, type_of

MAX_CALL_DEPTH = 40
_ARRAY_MODULE = "warpline._array"
_VARIADIC, _VARIADIC_KEYWORDS, _GENERATOR_OR_COROUTINE = 0x04, 0x08, 0x2A0

# Keys are identities, since a callee need not be hashable.
_RULES = {id(known): rule for module in (numpy_functions, python_functions) for known, rule in module.RULES.items()}
_REPLACEMENTS = {id(known): replacement for known, replacement in prelude.REPLACEMENTS.items()}
# Looking inside these packages' functions would only give an error about code that the user did not write.
_OPAQUE_PACKAGES = ("numpy", "scipy", "torch", "cupy", "numba", "warpline", "random", "statistics", "logging")


class Inliner:
    """Compiles the calls of one compilation."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._context = Context()
        # The code of each call being inlined, and the objects that it was given.
        self._active: list[list[int]] = []

    def call(self, callee: Any, arguments: list[Any], keywords: dict[str, Any], result: str | None = None) -> Any:
        """The value of a call. If `result` is given, the value is cast to that type."""
        builder = self._builder
        value = self._dispatch(callee, arguments, keywords, result)
        return number(cast(builder, value, result)) if result and is_real(value) else value

    def _dispatch(self, callee: Any, arguments: list[Any], keywords: dict[str, Any], result: str | None) -> Any:
        builder = self._builder
        if isinstance(callee, Method):
            callee, arguments = prelude.METHODS[callee.name], [callee.owner, *arguments]
        name = _name_of(callee)
        value = NotImplemented if keywords else python_functions.fold_call(callee, arguments)
        if value is NotImplemented and id(callee) in _RULES:
            value = self._apply(_RULES[id(callee)], name, arguments, keywords)
        if value is not NotImplemented:
            return value
        if id(callee) in _REPLACEMENTS:
            return self._inline(_function_of(_REPLACEMENTS[id(callee)]), name, arguments, keywords, result)
        if isinstance(callee, Function):
            return self._inline(callee, name, arguments, keywords, result)
        if callee is map and len(arguments) > 1 and not keywords:
            rows = zip(*(containers.items(builder, each) for each in arguments[1:]))
            return tuple(self.call(arguments[0], list(row), {}) for row in rows)
        if is_exception_class(callee):
            return Raisable(callee, arguments)
        if is_numba_type(callee) and len(arguments) == 1:
            return numpy_functions.astype(builder, arguments[0], callee)
        if isinstance(callee, partial):
            named = {key: adopt(builder, value) for key, value in callee.keywords.items()}
            fixed = [adopt(builder, value) for value in callee.args]
            return self.call(callee.func, fixed + arguments, {**named, **keywords}, result)
        if isinstance(callee, Symbolic) or is_real(callee) or is_complex(callee) or not callable(callee):
            raise Unsupported(f"a call of {describe(callee)}", "Only functions can be called. Is an operator missing?")
        inner = _wrapped_by(callee)
        if not _is_opaque(inner):
            if isinstance(callee, MethodType):
                return self.call(callee.__func__, [callee.__self__, *arguments], keywords, result)
            if isinstance(callee, FunctionType):
                return self._inline(_function_of(callee), name, arguments, keywords, result)
            if inner is not callee:
                return self._call_wrapped(callee, inner, arguments, keywords)
            if isinstance(type(callee).__call__, FunctionType):
                return self.call(type(callee).__call__, [callee, *arguments], keywords, result)
        raise Unsupported(
            f"a call of {name}" + (" on a complex number" if any(map(is_complex, arguments)) else ""),
            "A vectorized function can call the element-wise functions of math and NumPy, numeric builtins such as "
            "abs and min, and other plain Python functions. Do the rest before or after the call.",
        )

    def _apply(self, rule: Callable[..., Any], name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        try:
            return rule(self._builder, *arguments, **keywords)
        except TypeError as error:
            # An error with no deeper frame comes from matching the arguments to the rule's parameters.
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
        given = f"{len(arguments)} argument(s)" + "".join(f" and {keyword}=" for keyword in keywords)
        raise Unsupported(f"a call of {name} with {given}", "Pass only the numbers that it works on.")

    def _call_wrapped(self, wrapper: Any, inner: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """Calls the function inside a wrapper, through the signatures that a vectorized one may have."""
        signatures = declared_signatures(wrapper)
        if not signatures:
            return self.call(inner, arguments, keywords)
        if keywords and isinstance(inner, FunctionType):
            names = self._bind(_function_of(inner), _name_of(inner), arguments, keywords)
            arguments, keywords = [names[name] for name in inner.__code__.co_varnames[: inner.__code__.co_argcount]], {}
        try:
            signature = choose_signature(signatures, [type_of(argument) for argument in arguments])
        except TypeError as error:
            # Unlike a ufunc, a function that Numba has jitted also takes arguments that lose precision.
            signature, text = signatures[0], str(error)
            if not hasattr(wrapper, "nopython_signatures") or len(signature.arguments) != len(arguments):
                raise Unsupported(f"this call of {_name_of(inner)}", text[0].upper() + text[1:]) from None
        converted = convert_arguments(self._builder, arguments, signature.arguments, signature.result)
        return self.call(inner, converted, keywords, signature.result)

    def _bind(self, function: Function, name: str, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        """Matches a call's arguments to the function's parameters."""
        code = function.code
        count, named = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
        parameters, rest = code.co_varnames[:named], iter(code.co_varnames[named:])
        names = dict(zip(parameters[:count], arguments))
        problem = None
        if code.co_flags & _VARIADIC:
            names[next(rest)] = tuple(arguments[count:])
        elif len(arguments) > count:
            problem = f"with {len(arguments)} argument(s)"
        # This is not a plain dictionary, so that it is not recorded as a captured one.
        spare: dict[str, Any] = OrderedDict()
        if code.co_flags & _VARIADIC_KEYWORDS:
            names[next(rest)] = spare
        for keyword, value in keywords.items():
            if keyword in parameters[code.co_posonlyargcount :] and keyword not in names:
                names[keyword] = value
            elif code.co_flags & _VARIADIC_KEYWORDS and keyword not in parameters:
                spare[keyword] = value
            else:
                problem = f"with an unknown or repeated argument {keyword!r}"
        defaults = {**dict(zip(parameters[:count][::-1], function.defaults[::-1])), **function.keyword_defaults}
        for parameter in parameters:
            if parameter not in names and parameter in defaults:
                names[parameter] = adopt(self._builder, defaults[parameter])
            elif parameter not in names:
                problem = problem or f"without its argument {parameter!r}"
        if problem:
            raise Unsupported(f"a call of {name} {problem}", f"Its parameters are ({', '.join(parameters)}).")
        return names

    def _inline(
        self, function: Function, name: str, arguments: list[Any], keywords: dict[str, Any], result: str | None
    ) -> Any:
        builder, context, code = self._builder, self._context, function.code
        names = self._bind(function, name, arguments, keywords)
        # Errors inside our own replacements name the user's line.
        is_ours = function.namespace is vars(prelude) or function.namespace.get("__name__") == _ARRAY_MODULE
        # One piece of code may be entered again without recursion, as a closure or with another function to call.
        objects = (value for value in names.values() if callable(value) or isinstance(value, Function))
        identity = [id(each) for each in (code, *function.cells, *objects)]
        if identity in self._active and not is_ours:
            raise Unsupported(f"the recursive call of {name}", "Write the recursion as a loop.")
        if len(self._active) >= MAX_CALL_DEPTH:
            raise Unsupported(f"calls that nest more than {MAX_CALL_DEPTH} deep", "Write any recursion as a loop.")
        caller, path, always_runs = builder.location, context.path, builder.block.always_runs
        location = None if is_ours else Location(code, code.co_firstlineno, caller)
        builder.location = location or caller
        if code.co_flags & _GENERATOR_OR_COROUTINE:
            raise Unsupported("a generator or coroutine (a function with `yield` or `async`)", GENERATOR[1])
        frame = Frame(builder, function, State(builder.block, names, []), self.call)
        self._active.append(identity)
        context.path = (*path, "in a call")
        try:
            returns = Walker(frame, context, location).run()
        finally:
            self._active.pop()
            context.path = (*path, "after a call")
        states = self._checked(returns, location, result, is_outermost=not self._active)
        if states:
            frame.state = merge(builder, states, code.co_cellvars)
        builder.location = caller
        if not states:
            raise DeadEnd
        builder.block = frame.state.block
        builder.block.always_runs = always_runs
        return frame.state.stack[0]

    def _checked(
        self, returns: list[tuple[State, int]], location: Location | None, result: str | None, is_outermost: bool
    ) -> list[State]:
        """The paths that return a usable value. One that returns None while others do not fails at run time."""
        builder = self._builder
        some_value = any(state.stack[0] is not None for state, _ in returns)
        states = []
        for state, line in returns:
            value = state.stack[0]
            builder.block = state.block
            if location:
                location.line = line
            try:
                if value is None and some_value:
                    builder.fail(CompileError, "the function ended without returning a number. Add a `return`")
                if is_outermost or result:
                    check_result(value)
                if result:
                    state.stack[0] = number(cast(builder, value, result))
                states.append(state)
            except DeadEnd:
                pass
        return states


def convert_arguments(builder: Builder, values: Sequence[Any], types: Sequence[str], result: str | None) -> list[Any]:
    """The arguments of a function with this signature."""
    columns = zip(values, types, working_types(types, result))
    return [number(convert(builder, value, dtype).cast(working)) for value, dtype, working in columns]


def is_array_operator(function: Any) -> bool:
    """Whether this is one of the lambdas behind a device array's operators, which errors must not name."""
    return getattr(function, "__module__", "") == _ARRAY_MODULE and getattr(function, "__name__", "") == "<lambda>"


def check_result(value: Any) -> None:
    """Refuses a result that is not one real number."""
    if not is_real(value):
        remedy = "Return one real number."
        if is_complex(value):
            remedy = "Return its .real, its .imag or its abs()."
        elif isinstance(value, tuple):
            remedy = "Return one number, and write one vectorized function for each result."
        raise Unsupported(f"a function that returns {describe(value)}", remedy)


def _function_of(source: Any) -> Function:
    function = Function(source.__code__, source.__globals__)
    function.defaults = source.__defaults__ or ()
    function.keyword_defaults = source.__kwdefaults__ or {}
    function.cells = source.__closure__ or ()
    return function


def _wrapped_by(callee: Any) -> Any:
    """The function inside a wrapper object. A plain function is compiled as it is, whatever it claims to wrap."""
    if not isinstance(callee, (FunctionType, MethodType)):
        for name in ("py_func", "__wrapped__", "pyfunc"):
            inner = getattr(callee, name, None)
            if callable(inner):
                return inner
    return callee


def _is_opaque(callee: Any) -> bool:
    module = str(getattr(callee, "__module__", ""))
    is_meant = is_array_operator(callee) or module == prelude.__name__
    return module.partition(".")[0] in _OPAQUE_PACKAGES and not is_meant


def _name_of(callee: Any) -> str:
    if isinstance(callee, Function):
        return callee.code.co_name
    name = getattr(callee, "__name__", None)
    if not isinstance(name, str):
        return describe(callee)
    if isinstance(callee, BuiltinMethodType):
        name = callee.__qualname__
    package = "numpy" if type(callee).__name__ == "ufunc" else str(getattr(callee, "__module__", "")).partition(".")[0]
    return f"{package}.{name}" if package in (*_OPAQUE_PACKAGES, "math", "cmath", "time") else name
