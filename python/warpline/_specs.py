"""Turns Python's values into the text of the specs that the native module parses."""

from __future__ import annotations

import operator
import os
from typing import Any, Mapping

import numpy as np


def path_spec(value: Any, what: str) -> str:
    """Returns a string as it is. A path object names a file even if it is spelled like `demo` or a lens model."""
    if isinstance(value, str):
        return os.path.expanduser(value)
    if isinstance(value, (os.PathLike, bytes)):
        return os.path.join(os.curdir, os.path.expanduser(os.fsdecode(value)))
    raise TypeError(f"{what} must be a string or a path, not {type(value).__name__}")


def size_of(value: Any, what: str) -> tuple[int, int]:
    """Reads a pair of whole numbers, or text such as `1280x720`."""
    try:
        sides = [int(side) for side in value.lower().split("x")] if isinstance(value, str) else list(value)
        width, height = [int(side) if isinstance(side, float) and side.is_integer() else side for side in sides]
        width, height = operator.index(width), operator.index(height)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{what} must be two whole numbers, across and down, not {value!r}") from None
    if not (0 < width < 1 << 32 and 0 < height < 1 << 32):
        raise ValueError(f"{what} cannot be {width}x{height}")
    return width, height


def value_text(key: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if key == "size":
        return "{}x{}".format(*size_of(value, key))
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, (int, np.integer)):
        return str(int(value))
    if hasattr(value, "__float__") and np.ndim(value) == 0 and not isinstance(value, np.complexfloating):
        return repr(float(value))
    raise TypeError(f"{key} must be a number or a string, not {type(value).__name__}")


def view_keys(keys: Any, resets: bool = False) -> list[tuple[str, str]]:
    """Returns a view's keys as text. `None` leaves a key out or, with `resets`, gives it its default back."""
    if not isinstance(keys, Mapping):
        raise TypeError(f"a view must be a dict of keys, such as dict(yaw=30), not {type(keys).__name__}")
    pairs = []
    for key, value in keys.items():
        if key == "param" and isinstance(value, Mapping):
            pairs += view_keys({f"param.{name}": number for name, number in value.items()}, resets)
        elif value is not None or resets:
            pairs.append((key, "" if value is None else value_text(key, value)))
    return pairs


def mount_spec(mount: Any) -> str | None:
    if mount is None or isinstance(mount, str):
        return mount
    raise TypeError(f'mount must be a string, such as "ceiling,height=2.8", not {type(mount).__name__}')
