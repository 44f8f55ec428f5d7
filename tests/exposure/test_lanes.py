import numpy as np
import pytest

from cropyield_cli.exposure.lanes import WIDTH, least, load, load_shuffled, most, store, total, vectorised


@vectorised
def copy(given, at, stop, shuffled, spacing, plain, unshuffled):
    store(plain, 0, stop - at, load(given, at, stop))
    store(unshuffled, 0, WIDTH, load_shuffled(shuffled, at, stop, spacing))
    return total(load(given, at, stop)), least(load(given, at, stop)), most(load(given, at, stop))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "f4", "f8"])
def test_values_of_any_type_are_loaded_up_to_the_stop(dtype):
    given = (np.arange(-20, 20) * 1021).astype(dtype)
    shuffled = given.view("u1").reshape(len(given), -1).T.copy().ravel().view(dtype)
    for at, stop in [(0, 40), (3, 19), (5, 20), (39, 40)]:
        plain, unshuffled = np.full((2, WIDTH), 7, np.float32)
        sums = copy(given, at, stop, shuffled, len(given), plain, unshuffled)
        wanted = given[at:stop][:WIDTH].tolist()
        assert plain.tolist() == wanted + [7] * (WIDTH - len(wanted))
        wanted += [0] * (WIDTH - len(wanted))
        assert unshuffled.tolist() == wanted
        assert sums == (sum(wanted), min(wanted), max(wanted))
