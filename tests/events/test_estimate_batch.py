import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from monitord.events.output.estimate_batch import COUNT, DECIMAL, MOMENT, NULL, TEXT, EstimateBatch, joined
from monitord.events.output.writers import json_lines

WORDS = [None, "", 'a "quoted"\nline\\', "naïve \u2028 😀", "\0\x1f", "null", "long " * 300]
YEARS = [np.datetime64(year, "us").astype(np.int64) for year in ("0001", "10000")]


def estimates(seed, rows):
    random = np.random.default_rng(seed)
    coarseness = 10 ** random.integers(0, 8, (2, rows))
    sizes = 10 ** random.integers(0, 16, (2, rows))
    count, decimal = random.integers(-sizes, sizes + 1)
    times = random.integers(*YEARS, rows) // coarseness[0] * coarseness[0]
    cells = np.stack(
        [random.integers(0, len(WORDS), rows), count, decimal // coarseness[1] * coarseness[1], times]
    )
    cells[2:][random.random((2, rows)) < 0.1] = NULL
    kinds = {'a "name"': TEXT, "count": COUNT, "decimal": DECIMAL, "time": MOMENT}
    return EstimateBatch(kinds, cells, {'a "name"': [WORDS[each] for each in random.permutation(len(WORDS))]})


@pytest.mark.parametrize("rows", [0, 1, 20_000])
def test_a_batch_says_the_same_as_json_as_dictionaries_and_as_a_frame(rows):
    drawn = estimates(rows, rows)
    by_polars = json_lines(drawn.frame()).split(b"\n")[:-1]
    assert list(map(json.loads, json_lines(drawn).split(b"\n")[:-1])) == list(map(json.loads, by_polars))
    assert len(by_polars) == rows
    assert drawn.dicts() == drawn.frame().to_dicts()


def test_joined_batchs_keep_their_own_words():
    parts = [estimates(seed, rows) for seed, rows in enumerate([0, 5, 30, 0, 7])]
    parts.append(parts[1].take(np.array([3, 0])))
    assert_frame_equal(joined(parts).frame(), pl.concat(each.frame() for each in parts))


@pytest.mark.parametrize("odd", ["plain", *WORDS[1:], "\\n"])
def test_many_ids_in_a_series_are_the_same_words_as_in_a_list(odd):
    names = [*map(str, range(300)), odd, "last"]
    cells = np.random.default_rng(0).permutation(len(names))[None]
    in_list, in_series = (
        EstimateBatch({"case": TEXT}, cells, {"case": each}) for each in (names, pl.Series(names))
    )
    for change in (
        lambda each: each,
        lambda each: each.take(np.arange(250)),
        lambda each: joined([in_list, each]),
    ):
        assert json_lines(change(in_series)) == json_lines(change(in_list))
        assert change(in_series).dicts() == change(in_list).dicts() == change(in_series).frame().to_dicts()
        assert change(in_series).holds("case", odd).tolist() == change(in_list).holds("case", odd).tolist()
