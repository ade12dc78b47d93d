"""The tables that Python's libraries hold, and results that travel between processes."""

import copy
import pickle
import subprocess
import sys
import warnings

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import GAPMINDER

import hetra
from hetra.sklearn import MarketRegressor, Regressor

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")

FIT = {
    "domain": "country",
    "response": "life_expectancy",
    "global_": "log_gdp",
    "varying": "decades",
    "max_subgroups": 2,
}
INPUTS = ["log_gdp", "decades"]
KINDS = {
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "sliced": lambda frame: pa.Table.from_pandas(pd.concat([frame[:3], frame], ignore_index=True)).slice(3),
    "once": lambda frame: pa.Table.from_pandas(frame).to_reader(max_chunksize=50),
    "duckdb": duckdb.from_df,
    "columns": lambda frame: {name: pa.array(column) for name, column in frame.items()},
}


@pytest.fixture
def rows(life):
    rows = life[:360].copy()
    rows.loc[[5, 77], "log_gdp"] = np.nan
    return rows


@pytest.fixture
def market(rows):
    market = hetra.Market("m.db")
    market.add(
        "a", hetra.train(rows, target="life_expectancy", columns=INPUTS), hetra.spec.create(rows, columns=INPUTS)
    )
    return market


@pytest.mark.parametrize("kind", KINDS)
def test_arrow_tables_give_the_results_of_pandas(rows, market, kind):
    def results(made):
        fit = hetra.diffs.fit(made(rows), **FIT)
        estimator = Regressor("country", max_subgroups=1).fit(
            made(rows[["country", "decades"]]), rows["life_expectancy"]
        )
        return [
            fit.summary(),
            fit.predict(made(rows), calibrate=made(rows[:9])).to_csv(),
            fit.residuals(made(rows)).to_csv(),
            hetra.spec.create(made(rows), size=5).to_bytes(),
            hetra.train(made(rows), target="life_expectancy").to_bytes(),
            market.reuse(
                made(rows), labelled=made(rows[::9].reset_index(drop=True)), target="life_expectancy"
            ).to_csv(),
            market.predictor(made(rows)).predict(made(rows[INPUTS[::-1]])).to_csv(),
            estimator.predict(made(rows)).tolist(),
            MarketRegressor(market).fit(made(rows[INPUTS])).predict(made(rows[INPUTS[::-1]])).tolist(),
        ]

    assert results(KINDS[kind]) == results(lambda frame: frame)


def test_a_frame_says_itself_what_is_missing_and_what_is_a_category(rows):
    rows["region"] = np.resize(np.array(["EU", "NA", "AS", None, "EU"], dtype=object), len(rows))
    rows["grade"] = pd.Categorical(np.resize([1, 2, 5, 5, 1, 2, 1], len(rows)))
    rows["notes"] = [["a"]] * len(rows)
    for table in (rows, pa.Table.from_pandas(rows)):
        fit = hetra.diffs.fit(table, **FIT | {"global_": ["region", "grade"]})
        assert list(fit.global_.index) == ["region[EU]", "region[NA]", "grade[2]", "grade[5]"]
        assert fit.details["dropped_rows"] == 72
        with pytest.raises(hetra.DataError, match="'notes': it holds nested values"):
            hetra.spec.create(table)


def test_pandas_times_are_numbers(rows):
    days = np.arange(len(rows)) * 7 % 50
    expected = hetra.diffs.fit(rows.assign(t=days), **FIT | {"global_": "t"}).global_
    for times in (pd.to_datetime(days, unit="D"), pd.to_datetime(days, unit="D", utc=True), pd.to_timedelta(days, "s")):
        assert hetra.diffs.fit(rows.assign(t=times), **FIT | {"global_": "t"}).global_.equals(expected)


def test_a_lazy_table_is_refused(rows):
    with pytest.raises(hetra.InvalidArgument, match="collect"):
        hetra.spec.create(pl.from_pandas(rows).lazy())


def test_masked_cells_are_missing(rows, market):
    values = rows[INPUTS].to_numpy()
    masked = np.ma.masked_equal(np.nan_to_num(values, nan=-999), -999)
    assert hetra.spec.create(masked).to_bytes() == hetra.spec.create(values).to_bytes()
    assert market.reuse(masked, columns=INPUTS).equals(market.reuse(values, columns=INPUTS))
    columns = {name: column.to_numpy() for name, column in rows.items()} | {"log_gdp": masked[:, 0]}
    assert hetra.diffs.fit(columns, **FIT).summary() == hetra.diffs.fit(rows, **FIT).summary()
    columns["country"] = np.ma.masked_equal(2**60 + np.arange(360) // 12, 2**60)
    assert len(hetra.diffs.fit(columns, **FIT).domains) == 29


def test_every_predict_warns_of_unknown_domains(rows):
    estimator = Regressor("country", max_subgroups=1).fit(rows[["country", "decades"]], rows["life_expectancy"])
    for model in (estimator, estimator.fit_, pickle.loads(pickle.dumps(estimator.fit_))):
        with pytest.warns(hetra.Note, match="360 rows of new domains"):
            model.predict(rows.assign(country="Atlantis"))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model.predict(rows)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_every_result_pickles_and_copies(rows, market, clone):
    fit, spec = hetra.diffs.fit(rows, **FIT), hetra.spec.create(rows, columns=INPUTS)
    fit.save("fit.json")
    results = [
        (fit, lambda it: (it.summary(), it.effects, it.probabilities, it.coefficients, it.predict(rows))),
        (hetra.diffs.load("fit.json"), lambda it: it.predict(rows)),
        (spec, lambda it: (it.to_bytes(), it.details, it.mmd2, it.points)),
        (hetra.train(rows, target="life_expectancy"), lambda it: (it.to_bytes(), it.details)),
        (market, lambda it: it.list()),
        (market.search(spec), lambda it: (it.match, it.learnwares)),
        (market.reuse(rows), lambda it: (it, it.attrs)),
        (market.predictor(rows), lambda it: (it.details, it.predict(rows))),
        (hetra.Note("text", "kind"), lambda it: (str(it), it.kind)),
        (hetra.DataError("text"), str),
    ]
    for result, shown in results:
        twice = clone(clone(result))
        assert type(twice) is type(result)
        assert repr(shown(twice)) == repr(shown(result))


def test_a_copy_of_summaries_goes_its_own_way(rows):
    summaries = hetra.diffs.Summaries(varying=["decades"])
    summaries.add(rows[["decades", "life_expectancy"]], rows["country"])
    copy.deepcopy(summaries).add(rows[["decades", "life_expectancy"]], rows["country"])
    assert hetra.diffs.fit(copy.copy(summaries), max_subgroups=1).details["rows"] == len(rows)


def test_a_worker_forked_after_a_fit_returns():
    script = f"""
import multiprocessing, hetra
def fit(_=None):
    return hetra.diffs.fit({str(GAPMINDER)!r}, context=hetra.Context(threads=2), **{FIT})
first = fit()
with multiprocessing.get_context("fork").Pool(2) as pool:
    fits = pool.map_async(fit, range(2)).get(120)
assert all(each.summary() == first.summary() for each in [*fits, fit()])
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)


def test_control_characters_are_escaped_in_messages(rows):
    with pytest.raises(hetra.DataError, match=r"'\\u001b\[2J'"):
        hetra.diffs.fit(rows.assign(life_expectancy="\x1b[2J"), **FIT)
    with pytest.warns(hetra.Note, match=r"'A\\u001b' and 'a\\u001b'"):
        hetra.diffs.fit(rows.assign(country=["A\x1b", "a\x1b", "b"] * 120), **FIT, spellings="keep")
