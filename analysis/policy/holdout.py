"""Assignment of cases to a control group by a salted hash, to measure the action's effect."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from ..arrays import BoolArray


@dataclass(frozen=True)
class Holdout:
    """The `share` of units to leave untreated.

    Membership depends only on `salt` and the unit's key, so it is equal in every list, and a
    larger `share` contains a smaller one. Changing the hash would reassign running experiments.
    """

    share: float
    salt: str

    def compute_mask(self, unit_keys: Iterable[str]) -> BoolArray:
        """Return whether each of `unit_keys` is in the control group."""
        digests = b"".join(sha256(f"{self.salt}:{key}".encode()).digest()[:4] for key in unit_keys)
        return np.asarray(np.frombuffer(digests, ">u4") / 2**32 < self.share)
