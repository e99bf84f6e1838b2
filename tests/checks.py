"""The promised accuracy, as assertions."""

import numpy as np
import pytest

# Hard sets have zeros, so this warning is expected wherever they are scored.
allow_infinite = pytest.mark.filterwarnings("ignore:Log epistemic uncertainty is")


def accuracy(dtype):
    return 2e-5 if np.dtype(dtype).kind == "f" and np.dtype(dtype).itemsize < 8 else 1e-9


def assert_between(values, lower, upper, tolerance=1e-9, what=""):
    values, lower, upper = np.broadcast_arrays(values, lower, upper)
    slack = tolerance * np.maximum(1, np.where(np.isfinite(lower), abs(lower), 0))
    wrong = ~((values >= lower - slack) & (values <= upper + slack))
    assert not wrong.any(), f"{what}: {values[wrong]} outside {lower[wrong]} to {upper[wrong]}"


def assert_close(values, expected, tolerance=1e-9, what=""):
    assert np.shape(values) == np.shape(expected), what
    assert_between(values, expected, expected, tolerance, what)


def assert_tables_close(table, expected, tolerance=1e-9):
    assert table.keys() == expected.keys()
    for name in table:
        assert_close(table[name], expected[name], tolerance, name)


def assert_same_bits(table, expected):
    assert table.keys() == expected.keys()
    for name in table:
        np.testing.assert_array_equal(table[name], expected[name], err_msg=name, strict=True)
