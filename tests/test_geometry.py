import numpy as np
import pytest

from cropyield_cli.geometry import distances_km, nearest, positions_km


@pytest.mark.parametrize(("points", "among"), [(1, 1), (40, 3), (300, 200), (900, 800)])
def test_the_nearest_places_come_first_however_many_there_are(points, among):
    rng = np.random.default_rng(points)
    first, second = (positions_km(rng.uniform(-180, 180, it), rng.uniform(-80, 80, it)) for it in (points, among))
    assert nearest(first, second, 5).tolist() == distances_km(first, second).argsort()[:, :5].tolist()
