import pickle
import signal
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import GAPMINDER, Tensor
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hetra

LIFE = {"domain": "country", "response": "life_expectancy", "global_": ["log_gdp"], "varying": ["decades"]}
FLAGS = "--domain country --response life_expectancy --global log_gdp --varying decades".split()
pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")


def simulated(domains, rows, seed=0):
    """Slopes of 1 and -1 on z, by the domain's parity, and of 2 on x."""
    random = np.random.default_rng(seed)
    d = np.repeat(np.arange(domains), rows)
    x, z, e = random.normal(size=(3, len(d)))
    return pd.DataFrame({"d": d, "x": x, "z": z, "y": 2 * x + (1 - 2 * (d % 2)) * z + e / 2})


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"method": "pairwise", "significance": 1e-5}, ["--method", "pairwise", "--significance", 1e-5]),
        ({"subgroups": "continent", "intercept": "global"}, ["--subgroups", "continent", "--intercept", "global"]),
    ],
)
def test_a_fit_and_its_file_are_the_command_lines(cli, life, options, flags):
    expected = cli("diffs", "fit", GAPMINDER, *FLAGS, *flags, "-o", "cli.json")
    fit = hetra.diffs.fit(life, **LIFE, **options)
    assert fit.domains.index.tolist() == [domain["name"] for domain in expected["domains"]]
    assert fit.domains["subgroup"].tolist() == [domain["subgroup"] for domain in expected["domains"]]
    assert fit.domains[fit.varying].to_numpy().tolist() == [domain["coefficients"] for domain in expected["domains"]]
    assert fit.subgroups["size"].tolist() == [subgroup["size"] for subgroup in expected["subgroups"]]
    assert fit.global_.loc["log_gdp", "std_error"] == expected["global"][-1]["std_error"]
    assert "Random effects of country" in fit.summary()
    fit.save("python.json")
    assert Path("python.json").read_text() == Path("cli.json").read_text()
    predicted = pd.DataFrame(cli("diffs", "predict", "cli.json", GAPMINDER)["predictions"])
    for model in (fit, hetra.diffs.load("cli.json"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(model.predict(life).astype({"subgroup": str}), predicted, check_dtype=False)


@pytest.mark.parametrize("shuffled", [False, True])
def test_long_frames_with_gaps_categories_and_any_types_equal_their_files(shuffled):
    frame = simulated(100, 1200).astype({"x": "float32"}).assign(n=lambda f: (f.index % 7).astype("Int64"))
    frame.loc[70_000, "z"] = np.nan
    frame.loc[5, "n"] = pd.NA
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame
    frame.astype({"x": float}).to_csv("t.csv")
    for categorical in ([], ["n"]):
        columns = {"domain": "d", "response": "y", "global_": ["x", "n"], "varying": "z", "categorical": categorical}
        with pytest.warns(hetra.Note, match="dropped 2 rows"):
            fit = hetra.diffs.fit(frame, **columns)
        pd.testing.assert_frame_equal(fit.domains, hetra.diffs.fit("t.csv", **columns).domains, atol=1e-7)
    declared = hetra.diffs.fit(frame.astype({"n": "category"}), **columns | {"categorical": []})
    assert declared.global_.index.tolist() == ["x", *[f"n[{k}]" for k in range(1, 7)]]


def test_a_long_frame_is_checked_past_its_first_rows():
    frame = simulated(100, 1200)
    columns = {"domain": "d", "response": "y", "global_": "x", "varying": "z"}
    far = frame.assign(x=frame.x + 1e8)
    far.loc[99_999, "x"] = 99_999_990.5
    # Without an intercept nothing can be centred.
    with pytest.raises(hetra.DataError, match=r"subtracting 99999990\.5$"):
        hetra.diffs.fit(far.assign(z=1e3), **columns, intercept="none")
    frame.loc[99_999, "z"] = np.inf
    with pytest.raises(hetra.DataError, match="row 100000"):
        hetra.diffs.fit(frame, **columns)


def test_arrays_tensors_and_summaries_give_the_frames_fit():
    frame = simulated(20, 30)
    expected = hetra.diffs.fit(frame, domain="d", response="y", global_="x", varying="z", intercept="none")
    assert expected.subgroups["z"].tolist() == pytest.approx([1, -1], abs=0.1)
    array = frame.to_numpy()
    summaries = hetra.diffs.Summaries(global_="x", varying="z")
    summaries.add(Tensor(array[::2, 1:]), frame["d"][::2])
    summaries.add(array[1::2, 1:], Tensor(frame["d"].to_numpy(copy=True)[1::2]))
    columns = {name: Tensor(array[:, j]) for j, name in enumerate(frame)}
    for fit in (
        hetra.diffs.fit(array, domain=0, response=3, global_=1, varying=2, intercept="none"),
        hetra.diffs.fit(columns, domain="d", response="y", global_="x", varying="z", intercept="none"),
        hetra.diffs.fit(summaries),
    ):
        assert fit.domains.index.tolist() == expected.domains.index.tolist()
        assert fit.domains.iloc[:, 2].to_numpy() == pytest.approx(expected.domains["z"].to_numpy())


def test_summaries_read_float32_where_it_lies():
    frame = simulated(20, 2000).astype("float32")
    rows = np.tile(frame.to_numpy()[:, 1:], 20)
    names = [f"x{j}" for j in range(58)]
    tracemalloc.start()
    hetra.diffs.Summaries(global_=names, varying="z").add(Tensor(rows), frame["d"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2
    summaries = hetra.diffs.Summaries(global_="x", varying="z")
    summaries.add(Tensor(rows[:, :3]), frame["d"])
    expected = hetra.diffs.fit(frame, domain="d", response="y", global_="x", varying="z", intercept="none")
    assert hetra.diffs.fit(summaries).subgroups["z"].tolist() == pytest.approx(expected.subgroups["z"].tolist())


def test_predictions_keep_the_index_and_place_new_domains():
    frame = simulated(21, 30)
    fit = hetra.diffs.fit(frame[frame["d"] < 20], domain="d", response="y", global_="x", varying="z")
    new = pd.DataFrame({"d": [20, 20], "x": [0, np.nan], "z": [1, 1]}, index=["a", "b"])
    assert fit.predict(new).loc["a", "prediction"] == pytest.approx(0, abs=0.2)
    placed = fit.predict(new, calibrate=frame[frame["d"] == 20])
    assert placed.loc["a", "prediction"] == pytest.approx(1, abs=0.2)
    assert placed.loc["b"].isna().all()


def test_errors_have_the_command_lines_messages(cli, life):
    with pytest.raises(hetra.DataError) as raised:
        hetra.diffs.fit(GAPMINDER, **LIFE | {"varying": "decade"})
    assert str(raised.value) == cli("diffs", "fit", GAPMINDER, *FLAGS[:-1], "decade")
    with pytest.raises(ValueError, match=cli("diffs", "fit", GAPMINDER, *FLAGS, "--max-subgroups", 0)):
        hetra.diffs.fit(life, **LIFE, max_subgroups=0)
    with pytest.raises(hetra.InvalidArgument, match="mixture or pairwise"):
        hetra.diffs.fit(life, **LIFE, method="best")
    life.loc[3, "log_gdp"] = np.inf
    with pytest.raises(hetra.DataError, match="row 4, column 'log_gdp': 'inf' is not a finite number"):
        hetra.diffs.fit(life, **LIFE)


def test_training_and_prediction_report_progress(life):
    stages = []
    context = hetra.Context(progress=lambda stage, _fraction: stages.append(stage))
    hetra.diffs.fit(life, **LIFE).predict(life, context=context)
    assert "predicting" in stages
    hetra.train(life, target="life_expectancy", columns=["log_gdp"], context=context)
    assert "training" in stages


def test_a_long_call_releases_the_gil_shows_progress_and_stops_on_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rows = np.random.default_rng(0).normal(size=(50_000, 30))
    stages, started = [], threading.Event()

    def progress(stage, _fraction):
        stages.append(stage)
        started.set()

    def interrupt():
        started.wait()
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        hetra.spec.create(rows, size=500, steps=10**6, context=hetra.Context(progress=progress))
    assert stages[0] == "clustering"
    assert "privacy audit" not in stages


def test_the_estimator_in_a_pipeline_and_in_cross_validation():
    frame = simulated(30, 20)
    x, y = frame[["d", "x", "z"]], frame["y"]
    estimator = hetra.diffs.Regressor("d", global_terms="x")
    scaling = make_column_transformer(("passthrough", ["d"]), (StandardScaler(), ["x", "z"]))
    folds = KFold(3, shuffle=True, random_state=0)
    # The noise is a twenty-first of the variance, and z's part four twenty-firsts.
    assert cross_val_score(estimator, x, y, cv=folds, n_jobs=2) == pytest.approx(20 / 21, abs=0.02)
    assert cross_val_score(
        make_pipeline(scaling, hetra.diffs.Regressor(0, global_terms=1)), x, y, cv=folds
    ) == pytest.approx(20 / 21, abs=0.02)
    assert cross_val_score(estimator, x, y, cv=GroupKFold(3), groups=x["d"]).mean() == pytest.approx(16 / 21, abs=0.06)
    search = GridSearchCV(clone(estimator), {"level": ["population", "domain"]}, cv=folds).fit(x, y)
    assert search.best_params_ == {"level": "domain"}
    assert pickle.loads(pickle.dumps(search)).predict(x) == pytest.approx(search.predict(x))


def test_plots_show_the_fits_numbers(life):
    fit = hetra.diffs.fit(life, **LIFE)
    point, _, (bar,) = fit.plot(terms="decades").axes[0].containers[0]
    # The bars are the fit's own intervals, which use Student's t and so are a little over 1.96 errors wide.
    centre, lower, upper = fit.coefficients.loc[("1", "decades"), ["estimate", "lower", "upper"]]
    assert point.get_xdata()[0] == centre
    assert bar.get_segments()[0][:, 0] == pytest.approx([lower, upper])
    axis = fit.plot("domains").axes[0]
    assert [len(cloud.get_offsets()) for cloud in axis.collections[:-1]] == fit.suggested["sizes"]
    assert axis.get_legend().get_title().get_text() == "Suggested, not adopted"


@pytest.mark.filterwarnings("ignore::hetra.Note")
def test_files_of_summaries_give_the_fit_of_their_rows(life):
    formula = "life_expectancy ~ continent + decades + (decades | country)"
    counts = [hetra.diffs.summarise(rows, name, formula, min_rows=12) for name, rows in life[1:].groupby("continent")]
    assert sum(each["withheld_rows"] for each in counts) == 11
    found = hetra.diffs.fit(list(life["continent"].unique()), max_subgroups=1)
    pooled = hetra.diffs.fit(life[12:], formula, max_subgroups=1)
    pd.testing.assert_frame_equal(found.coefficients, pooled.coefficients, rtol=1e-6)


def test_domains_that_take_turns_are_fitted_as_sorted_ones():
    """Sorting by domain leaves the first and the last row in place, and moves the others."""
    rng = np.random.default_rng(0)
    a, x = np.tile(np.arange(6), 5), rng.normal(size=30)
    table = pd.DataFrame({"a": a, "x": x, "y": a + x + rng.normal(size=30)})
    found, known = (hetra.diffs.fit(rows, "y ~ x + (1 | a)") for rows in (table, table.sort_values("a")))
    assert found.log_likelihood == pytest.approx(known.log_likelihood, rel=1e-9)
