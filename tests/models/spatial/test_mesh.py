import numpy as np
import pytest

from cropyield_cli.geometry import distances_km, positions_km
from cropyield_cli.models.spatial.mesh import Mesh, flattened, spread_out

SCATTERED = np.random.default_rng(0).uniform(-500, 500, (300, 2))
LAYOUTS = {
    "scattered": SCATTERED,
    "one": np.zeros((1, 2)),
    "two": np.array([[0.0, 0], [30, 40]]),
    "on a line": np.arange(12.0)[:, None] * [10, 20],
    "in one spot": np.ones((5, 2)),
    "square grid": np.indices((8, 8)).reshape(2, -1).T * 25.0,
    "far clusters": np.concatenate([SCATTERED[:20] / 1000, SCATTERED[20:40] / 1000 + 9000]),
}


def test_the_plane_keeps_distances_across_the_date_line():
    positions = positions_km([178, 179.5, -179, -178.5], [-17, -16, -18, -16.5])
    points = flattened(positions)
    assert np.linalg.norm(points - points[:, None], axis=-1) == pytest.approx(distances_km(positions, positions), 1e-3)
    assert points[:, 0].argmax() == 3
    assert points[:, 1].argmax() == 1


def test_vertices_start_at_the_centre_and_take_the_farthest_point_next():
    points = np.array([[-3.0, 0], [0, 0], [0, 0], [1, 0], [8, 0]])
    assert spread_out(points, 9)[:, 0].tolist() == [0, 8, -3, 1]


@pytest.mark.parametrize("count", [1, 7, 1000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_projector_interpolates_planes_exactly(layout, count):
    mesh = Mesh.around(LAYOUTS[layout], count)
    projector = mesh.projector(LAYOUTS[layout])
    assert projector @ mesh.triangulation.points == pytest.approx(LAYOUTS[layout], abs=1e-6)
    assert projector.sum(axis=1) == pytest.approx(1)
    assert projector.min() > -1e-8


@pytest.mark.parametrize("rank", [5, 60])
def test_the_basis_is_the_moran_operators_leading_eigenvectors(rank):
    mesh = Mesh.around(SCATTERED, 200)
    adjacency, centring = np.zeros((len(mesh), len(mesh))), np.eye(len(mesh)) - 1 / len(mesh)
    for corners in mesh.triangulation.simplices:
        adjacency[np.ix_(corners, corners)] = 1 - np.eye(3)
    operator, basis = centring @ adjacency @ centring, mesh.moran_basis(rank)
    assert operator @ basis == pytest.approx(basis * np.linalg.eigvalsh(operator)[::-1][:rank], abs=1e-4)
    assert basis.T @ basis == pytest.approx(np.eye(rank), abs=1e-4)
