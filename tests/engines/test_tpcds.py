"""The TPC-DS queries give the same rows on Tarn's tables as DuckDB gives on the source Parquet."""

import shutil

import pytest

import walkthrough
from harness import tpcds
from harness.answers import Answers
from harness.tarn import Tarn, parse_results


@pytest.fixture(scope="module")
def answers():
    return Answers(scale=1)


@pytest.fixture(scope="module", params=[False, True], ids=["unpartitioned", "partitioned"])
def lake(request, tmp_path_factory):
    tarn = Tarn(tmp_path_factory.mktemp("tpcds"))
    tarn.sql(*(tpcds.load_statement(table, file, partitioned=request.param) for table, file in tpcds.data(1).items()))
    yield tarn
    shutil.rmtree(tarn.folder)


def answer(tarn, number):
    return [tuple(row.values()) for row in tarn.sql(tpcds.query(number))]


@pytest.mark.parametrize("part", range(3))
def test_queries(lake, answers, part):
    """Many share a process, so the later ones also read what the earlier ones have cached."""
    numbers = list(tpcds.QUERIES)[part::3]
    results = parse_results(lake.script(*map(tpcds.query, numbers)).stdout)
    for number, result in zip(numbers, results, strict=True):
        assert answers.difference(number, [tuple(row.values()) for row in result]) is None, number


def test_wrong_answers_are_noticed(lake, answers):
    first, second, *rest = answer(lake, 3)
    assert answers.difference(3, [second, *rest]) is not None
    assert answers.difference(3, [second, first, *rest]) is not None
    assert answers.difference(3, [first, first, *rest]) is not None
    assert answers.difference(3, [(*first[:-1], first[-1] + 1), second, *rest]) is not None


def test_walkthrough_gives_the_published_counts_at_scale_10(tarn):
    walkthrough.load(tarn, tpcds.data(10, ["item"]))
    assert walkthrough.merge_items(tarn) == walkthrough.ItemCounts(batch=1112, renamed=11, before=102000, after=103101)
