"""How near a result is to the expected one. Neither measure is ever NaN, which would slip through a comparison."""

import numpy as np

from tests.support.ingot_cli import Array


def error_over_range(actual: Array, expected: Array) -> float:
    """The largest difference, as a share of the expected values' range. Infinite if types or shapes differ."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return float("inf")
    if np.array_equal(actual, expected):
        return 0.0
    wanted = expected.astype(np.float64)
    spread = np.ptp(wanted) or np.abs(wanted).max() or 1.0
    return float(np.nan_to_num(np.abs(actual.astype(np.float64) - wanted).max() / spread, nan=np.inf))


def cosine(actual: Array, expected: Array) -> float:
    """-1 if shapes differ, or if the cosine is undefined, as for an array of zeros."""
    if actual.shape != expected.shape:
        return -1.0
    found, wanted = actual.astype(np.float64), expected.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return float(np.nan_to_num(np.vdot(found, wanted) / np.linalg.norm(found) / np.linalg.norm(wanted), nan=-1))
