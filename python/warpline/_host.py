"""Turns what a user passes into a NumPy array that the native module can read."""

from __future__ import annotations

from typing import Any

import numpy as np


def host_array(value: Any) -> Any:
    """Returns `value` as a NumPy array in this machine's byte order, with no copy if it already is one."""
    if isinstance(value, np.ndarray) and hasattr(value, "filled"):
        raise TypeError("a masked array's mask would be ignored; pass array.filled(value)")
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
