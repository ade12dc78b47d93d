"""Folders of Parquet files, and the times that Spark and pandas write."""

import datetime
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import needs

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
FIT = {"formula": "y ~ x + year + (1 | site)", "max_subgroups": 1}


@pytest.fixture
def table():
    needs("parquet" in hetra.info()["table_formats"], "Apache Arrow")
    random = np.random.default_rng(0)
    sites = np.repeat(["007", "08", "9", "a/b", "São Paulo"], 3000)
    frame = pd.DataFrame({"site": sites, "year": np.tile(np.repeat([2019, 2020], 1500), 5)})
    frame["x"] = random.normal(size=len(frame))
    return frame.assign(y=frame.x + random.normal(size=len(frame)) + np.repeat(random.normal(size=5), 3000))


def write_duckdb(frame, folder):
    duckdb.from_df(frame).write_parquet(folder, partition_by=["site", "year"])


@pytest.mark.parametrize("write", [write_duckdb, lambda t, to: t.to_parquet(to, partition_cols=["site", "year"])])
def test_a_folder_is_one_table_with_its_partitions(table, write):
    write(table, "all=1")
    Path("all=1/_SUCCESS").touch()
    Path("all=1/.part-0.crc").write_text("x")
    found, expected = hetra.diffs.fit("all=1", **FIT), hetra.diffs.fit(table, **FIT)
    assert sorted(found.domains.index) == sorted(expected.domains.index)
    assert found.details["log_likelihood"] == pytest.approx(expected.details["log_likelihood"])
    assert hetra.spec.create("all=1", size=2, exclude=["site"]).details["columns"] == ["x", "y", "year"]


def test_a_folders_rows_come_in_the_order_of_its_files_whose_types_may_differ(table):
    table.loc[:999, "x"] = table.x.round()
    Path("parts").mkdir()
    for k in range(15):
        rows = table[1000 * k : 1000 * (k + 1)]
        (rows if k else rows.astype({"x": int})).to_parquet(f"parts/{k:02}.parquet", index=False, row_group_size=300)
    fit = hetra.diffs.fit(table, **FIT)
    assert fit.predict("parts").equals(fit.predict(table))


def test_a_folder_that_is_not_only_parquet_is_refused(table, cli):
    Path("parts").mkdir()
    command = ["spec", "create", "parts", "-o", "spec.json"]
    assert cli(*command) == "parts: cannot read it as a folder of Parquet files: it has no files"
    table.to_parquet("parts/a.parquet")
    Path("parts/b.parquet").write_bytes(Path("parts/a.parquet").read_bytes()[:-9])
    assert "b.parquet" in cli(*command)
    Path("parts/b.parquet").unlink()
    assert "would become part of the input parts" in cli("spec", "create", "parts", "-o", "parts/spec.json")
    Path("parts/_delta_log").mkdir()
    assert "Delta Lake" in cli(*command)


def first_point(path):
    return hetra.spec.create(path, size=1).points.to_numpy()[0]


def test_sparks_timestamps_reach_the_year_9999(table):
    ends = {"first": datetime.datetime(1500, 1, 1), "last": datetime.datetime(9999, 12, 31, 12)}
    Path("parts").mkdir()
    rows = pa.table({name: [end] * 20 for name, end in ends.items()} | {"y": table.y[:20]})
    pq.write_table(rows, "parts/t.parquet", use_deprecated_int96_timestamps=True)
    days = [(end - datetime.datetime(1970, 1, 1)) / datetime.timedelta(1) for end in ends.values()]
    for path in ("parts", "parts/t.parquet"):
        assert first_point(path)[:2] == pytest.approx(days, abs=1e-6)


@pytest.mark.parametrize("length", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min"])
def test_a_period_of_pandas_is_the_time_at_which_it_starts(table, length):
    periods = pd.period_range("1968-05-17", periods=20, freq=length)
    days = (periods.start_time - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
    rows = pd.DataFrame({"when": periods, "site": list("abcd") * 5, "y": table.y[:20]})
    rows.to_parquet("t.parquet")
    found, expected = (
        hetra.diffs.fit(source, "y ~ I(when) + (1 | site)", max_subgroups=1).coefficients["estimate"].tolist()
        for source in ("t.parquet", rows.assign(when=days))
    )
    assert found == pytest.approx(expected, rel=1e-5)
