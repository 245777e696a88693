"""The measures that judge real models must not pass a broken result."""

import numpy as np
import pytest

from tests.support.closeness import cosine, error_over_range

EXPECTED = np.array([3, 4], np.float32)


@pytest.mark.parametrize("broken", [[3, np.nan], [3, np.inf], [[3, 4]]])
def test_a_broken_result_is_as_far_off_as_can_be(broken):
    assert cosine(np.array(broken, np.float32), EXPECTED) == -1
    assert error_over_range(np.array(broken, np.float32), EXPECTED) > 1e300


def test_zeros_have_no_direction():
    assert cosine(np.zeros(2, np.float32), EXPECTED) == -1


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int16])
def test_products_do_not_overflow_the_arrays_type(dtype):
    assert cosine(np.array([400, 300], dtype), np.array([300, 400], dtype)) == pytest.approx(24 / 25)
