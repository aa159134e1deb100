"""Array type aliases and split identifiers."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

type BoolArray = NDArray[np.bool_]
type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.integer[Any]]
type Amount = float | FloatArray  # a constant, or one value per case


class Split(IntEnum):
    """The split that a row belongs to, as stored in `splits` arrays."""

    UNUSED = -1
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
