from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropyield_cli.datasets.grids.catalogue import GridFile
from cropyield_cli.exposure.read.layouts import chunk_numbers
from cropyield_cli.exposure.read.slabs import Packing, Slab

SHAPE = (6, 4, 40)


def decoded(slab, row, column, **packing):
    weather = np.empty((len(slab.steps), len(row)), np.float32)
    file = GridFile("", "", "netcdf", "", "unlimited", [], "", [], **packing)
    assert slab.decode(0, slab.runs(row, column), Packing.of(file), weather)
    return weather


def slab_of(stored, box, layout, chunk):
    if layout == "time last":
        return Slab.of(stored.transpose(1, 2, 0).copy().transpose(2, 0, 1)[box])
    if layout == "whole":
        return Slab.of(stored[box])
    padded = np.pad(stored, [(0, side) for side in chunk])
    spans = (map(slice, np.multiply(it, chunk), np.add(it, 1) * chunk) for it in product(*chunk_numbers(box, chunk)))
    chunks = [padded[tuple(it)].copy().view("u1").reshape(-1, stored.itemsize) for it in spans]
    content = b"".join((it.T if layout == "shuffled" else it).tobytes() for it in chunks)
    return Slab.of_chunks(np.frombuffer(content, stored.dtype), chunk, box, layout == "shuffled")


@given(
    runs=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 36), st.integers(1, 37)), min_size=1, max_size=8),
    dtype=st.sampled_from([np.uint16, np.float32]),
    layout=st.sampled_from(["whole", "time last", "chunks", "shuffled"]),
    chunk=st.tuples(*(st.integers(1, side) for side in SHAPE)),
)
def test_runs_of_any_length_and_place_give_what_indexing_gives(runs, dtype, layout, chunk):
    row, column = np.array([(row, it) for row, start, length in runs for it in range(start, 37)[:length]]).T
    stored, box = np.arange(np.prod(SHAPE), dtype=dtype).reshape(SHAPE), np.s_[1:6, 1:4, 3:40]
    slab = slab_of(stored, box, layout, chunk)
    weather = decoded(slab, row, column, scale=0.5, offset=-3, missing=[370], valid=[210, 940])
    wanted = np.where((stored == 370) | (stored < 210) | (stored > 940), np.nan, stored * 0.5 - 3)
    np.testing.assert_array_equal(weather, wanted[box][:, row, column])


def test_tenths_become_the_float_that_their_text_would():
    tenths = np.arange(-900, 20_000, dtype=np.int16)
    weather = decoded(Slab.of(tenths[None, None]), np.zeros(len(tenths), int), np.arange(len(tenths)), scale=0.1)
    np.testing.assert_array_equal(weather[0], np.float32(tenths / 10))


@pytest.mark.parametrize("scale", [1, 0.1, 86_400])
def test_an_infinite_value_is_impossible_and_not_missing(scale):
    slab, weather = Slab.of(np.float32([[[0, np.inf]]])), np.empty((1, 2), np.float32)
    packing = Packing.of(GridFile("", "", "netcdf", "", "precip", [], "", [], scale=scale))
    assert not slab.decode(0, slab.runs(np.zeros(2, int), np.arange(2)), packing, weather)
    assert weather.tolist() == [[0, np.inf]]
