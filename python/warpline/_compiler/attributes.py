"""Attributes of numbers, and of captured modules and objects."""

from __future__ import annotations

from typing import Any

import numpy as np

from .builder import Builder
from .dtypes import WEAK, held_in
from .errors import Unsupported
from .values import Symbolic, adopt, cast, describe, is_complex, is_real, number, type_of

_METHODS = ("astype", "conjugate", "conj", "clip", "round", "item", "is_integer", "bit_count", "bit_length")
# Nobody rebinds the names of these modules, so calls need not check them.
_FIXED_MODULES = ("math", "cmath", "numpy", "operator", "builtins")
_FIXED_TYPES = (np.ndarray, np.dtype, np.finfo, np.iinfo, tuple, range, str)


class Method(Symbolic):
    """A method of a number, such as `x.astype`."""

    def __init__(self, name: str, owner: Any) -> None:
        self.name = name
        self.owner = owner
        self.description = f"the method {name}"


def attribute(builder: Builder, owner: Any, name: str) -> Any:
    """The value of `owner.name`."""
    if is_real(owner) or is_complex(owner):
        return _of_number(builder, owner, name)
    if isinstance(owner, Symbolic) or type(owner) in (tuple, list):
        raise Unsupported(
            f"the attribute .{name} of {describe(owner)}",
            "Lists and tuples cannot change here. Accumulate the result in a local name.",
        )
    try:
        value = getattr(owner, name)
    except AttributeError:
        raise Unsupported(f"the attribute .{name}, which {describe(owner)} does not have", "Check its name.") from None
    namespace = getattr(owner, "__dict__", None)
    if type(namespace) is dict and namespace.get(name, namespace) is value:
        if namespace.get("__name__") not in _FIXED_MODULES:
            builder.capture(namespace, name, value)
    elif not isinstance(owner, _FIXED_TYPES):
        builder.capture_attribute(owner, name, value)
    return adopt(builder, value)


def _of_number(builder: Builder, owner: Any, name: str) -> Any:
    if name in _METHODS:
        return Method(name, owner)
    if is_complex(owner):
        if name in ("real", "imag"):
            return getattr(owner, name)
    elif name == "real":
        return owner
    elif name == "imag":
        return number(cast(builder, 0, type_of(owner)), type_of(owner) in WEAK)
    elif name == "dtype":
        return np.dtype(held_in(type_of(owner)))
    raise Unsupported(
        f"the attribute .{name} of {describe(owner)}",
        "The function sees one element of each argument, not the array. Work on whole arrays outside it.",
    )
