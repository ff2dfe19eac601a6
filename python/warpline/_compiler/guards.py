"""Checks, at each call, of captured values that are not simply an item of a dictionary or the contents of a cell.

The native module takes each as a cell, and compiles again unless its `cell_contents` is True.
"""

from __future__ import annotations

from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np


class AttributeGuard:
    """Holds while a slot, a property or an inherited attribute has the value that was compiled in."""

    __slots__ = ("_name", "_owner", "_value")

    def __init__(self, owner: Any, name: str, value: Any) -> None:
        self._owner, self._name, self._value = owner, name, value

    @property
    def cell_contents(self) -> bool:
        now = getattr(self._owner, self._name, self)
        return now is self._value or _is_equal(now, self._value)


class BuiltinsGuard:
    """Holds while no global hides one of the builtins in `names`."""

    __slots__ = ("_globals", "names")

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._globals = namespace.keys()
        self.names: set[str] = set()

    @property
    def cell_contents(self) -> bool:
        return self._globals.isdisjoint(self.names)


def _is_equal(a: Any, b: Any) -> bool:
    """Whether two objects compile alike. A property or a method gives a new object each time that it is read."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, (float, complex)):
        # NaN must equal itself, and -0.0 must differ from 0.0.
        return bool(a == b != 0) or repr(a) == repr(b)
    if isinstance(a, (tuple, list)):
        return len(a) == len(b) and all(map(_is_equal, a, b))
    if isinstance(a, (np.ndarray, np.generic)):
        return bool((a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes()))
    return isinstance(a, (int, str, range, MethodType, BuiltinMethodType)) and bool(a == b)
