"""Models of scikit-learn, XGBoost and LightGBM keep their own predictions in a market."""

import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from conftest import needs
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")

NUMBERS, WORDS = ["Sepal.Length", "b c"], ["soil", "zone"]


@pytest.fixture(autouse=True)
def runtimes():
    needs(hetra.info()["models"]["onnx"] and hetra.info()["models"]["lightgbm"], "ONNX Runtime or LightGBM")


def table(seed, has_blanks=False):
    """In the developer's rows, peat is too rare for the specification. The user has more of it."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(3, size=(300, 2)), columns=NUMBERS)
    rows["soil"] = ["peat"] * (3 + 20 * seed) + list(random.choice(["clay", "Loam", "sand"], 297 - 20 * seed))
    rows["zone"] = random.choice(["nörd", "süd"], 300)
    rows["k"] = random.choice([1, 2, 10], 300)
    y = rows[NUMBERS] @ [2, 1] + 3 * (rows["soil"] == "Loam") + 9 * (rows["soil"] == "peat") + 2 * (rows["k"] == 2)
    if has_blanks:
        rows.loc[5::7, "b c"] = rows.loc[8::9, "soil"] = np.nan
        y += 4 * rows["b c"].isna()
    return rows, y


def one_hot(**options):
    return preprocessing.OneHotEncoder(sparse_output=False, **options)


def encoding(encoder, last, columns=WORDS, numbers="passthrough"):
    return make_pipeline(make_column_transformer((encoder, columns), remainder=numbers), last)


def with_categories(rows):
    soil = pd.CategoricalDtype(["sand", "peat", "clay", "Loam"])
    return rows.astype({"soil": soil, "k": "category"}).drop(columns="zone")


def numbers(rows):
    return rows[NUMBERS]


IMPUTING = make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot(handle_unknown="ignore"))
LIGHTGBM = {"n_estimators": 9, "verbose": -1, "n_jobs": 1, "min_child_samples": 2}
# The model, what it is given, and whether the tables have blanks.
CASES = {
    "one-hot": (encoding(one_hot(drop="first"), linear_model.LogisticRegression(max_iter=999)), None, False),
    "imputers": (
        encoding(IMPUTING, ensemble.RandomForestRegressor(9, random_state=0), numbers=SimpleImputer()),
        None,
        True,
    ),
    "blank as a level": (encoding(one_hot(), linear_model.Ridge(), numbers=SimpleImputer()), None, True),
    "ordinal": (
        encoding(preprocessing.OrdinalEncoder(), ensemble.HistGradientBoostingRegressor(max_iter=9)),
        None,
        False,
    ),
    "numbered levels": (encoding(one_hot(), linear_model.Ridge(), [*WORDS, "k"]), None, False),
    "dropped columns": (encoding(one_hot(), linear_model.Ridge(), numbers="drop"), None, False),
    "dummies": (linear_model.Ridge(), pd.get_dummies, False),
    "forest with blanks": (ensemble.RandomForestRegressor(9, random_state=0), numbers, True),
    "xgboost": (xgboost.XGBRegressor(n_estimators=9, n_jobs=1), numbers, True),
    "xgboost with categories": (
        xgboost.XGBClassifier(n_estimators=9, n_jobs=1, enable_categorical=True),
        with_categories,
        True,
    ),
    "xgboost in a pipeline": (encoding(one_hot(), xgboost.XGBRegressor(n_estimators=9, n_jobs=1)), None, False),
    "indicators": (make_pipeline(SimpleImputer(add_indicator=True), linear_model.Ridge()), numbers, True),
    "scaled xgboost": (
        make_pipeline(preprocessing.StandardScaler(), xgboost.XGBRegressor(n_estimators=20, n_jobs=1)),
        numbers,
        True,
    ),
    "bagging": (ensemble.BaggingClassifier(linear_model.LogisticRegression(), 3, random_state=0), numbers, False),
    "search": (GridSearchCV(lightgbm.LGBMRegressor(**LIGHTGBM), {"max_depth": [2, 3]}, cv=2), numbers, False),
    "lightgbm": (lightgbm.LGBMRegressor(objective="poisson", **LIGHTGBM), numbers, True),
    "lightgbm with categories": (lightgbm.LGBMClassifier(min_data_per_group=2, **LIGHTGBM), with_categories, True),
}


@pytest.mark.parametrize("name", CASES)
def test_a_model_keeps_its_predictions(name):
    model, prepare, has_blanks = CASES[name]
    prepare = prepare or (lambda rows: rows)
    (theirs, y), (mine, _) = table(0, has_blanks), table(1, has_blanks)
    classifies = hasattr(model, "predict_proba")
    if classifies:
        y = np.digitize(y, [9, 12])
        y = y if name.startswith("xgboost") else np.array(["low", "mid", "top"])[y]
    model.fit(prepare(theirs), y)
    columns = list(theirs if prepare is pd.get_dummies else prepare(theirs))[::-1]
    market = hetra.Market.from_bytes()
    market.add("m", model, hetra.spec.create(theirs, columns=columns, size=20))
    found = market.reuse(mine, probabilities=classifies, force=True)
    expected = model.predict(prepare(mine))
    assert found["prediction"].tolist() == (expected.tolist() if classifies else pytest.approx(expected, rel=1e-5))
    if classifies:
        assert found.filter(like="p_").to_numpy() == pytest.approx(model.predict_proba(prepare(mine)), abs=1e-5)
    assert market.check() == ()


def test_a_conversion_that_changes_the_answers_is_refused():
    rows, y = table(0)
    model = ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=9).fit(numbers(rows), y)
    with pytest.raises(hetra.DataError, match="differs from the original on 150 of 150 probe rows"):
        hetra.Market("m.db").add("m", model, hetra.spec.create(numbers(rows)))
    with pytest.raises(hetra.DataError, match="2 targets"):
        hetra.Market("m.db").add(
            "m", linear_model.Ridge().fit(numbers(rows), np.c_[y, y]), hetra.spec.create(numbers(rows))
        )
    assert not Path("m.db").exists()


@pytest.mark.parametrize("keeps_rows", [True, False])
def test_probes_have_ties_so_a_rounding_scaler_shows(monkeypatch, keeps_rows):
    (rows, y), (mine, _) = table(0), table(1)
    rows, mine = (numbers(each).round(1) for each in (rows, mine))
    model = make_pipeline(preprocessing.StandardScaler(), xgboost.XGBRegressor(n_estimators=20, n_jobs=1)).fit(rows, y)
    spec = hetra.spec.create(rows)
    spec = spec if keeps_rows else pickle.loads(pickle.dumps(spec))
    assert (spec._rows is not None) == keeps_rows
    market = hetra.Market.from_bytes()
    market.add("m", model, spec)
    assert market.reuse(mine)["prediction"].tolist() == pytest.approx(model.predict(mine), rel=1e-5)
    monkeypatch.setattr(hetra._onnx, "precisions_for", lambda _: [np.float32])
    with pytest.raises(hetra.DataError, match="differs from the original"):
        market.add("single", model, spec)


def test_a_conversion_that_treats_learnt_blanks_otherwise_is_refused():
    rows, y = table(0, has_blanks=True)
    model = make_pipeline(KNNImputer(add_indicator=True), linear_model.Ridge()).fit(numbers(rows), y)
    with pytest.raises(hetra.DataError, match=r"otherwise than the original when .* is blank"):
        hetra.Market.from_bytes().add("m", model, hetra.spec.create(numbers(rows)), allow_rows=True)


@pytest.mark.parametrize(("base", "settings"), [(xgboost.XGBRegressor, {}), (lightgbm.LGBMRegressor, LIGHTGBM)])
def test_an_estimator_that_does_more_than_its_booster_is_refused(base, settings):
    rows, y = table(0)
    model = type("Unlogged", (base,), {"predict": lambda self, x: np.exp(base.predict(self, x))})(**settings)
    with pytest.raises(hetra.DataError, match="the stored Unlogged differs"):
        hetra.Market.from_bytes().add("m", model.fit(numbers(rows), y / 9), hetra.spec.create(numbers(rows)))


def test_what_a_model_cannot_take_is_filled_in():
    rows, y = table(0)
    model = encoding(one_hot(), linear_model.Ridge()).fit(rows, y)
    market = hetra.Market.from_bytes()
    market.add("m", model, hetra.spec.create(rows))
    odd = rows.assign(soil=["chalk", None] * 150)
    each = np.column_stack([model.predict(odd.assign(soil=level)) for level in ("clay", "Loam", "sand")])
    for mine in (odd, odd.drop(columns="soil")):
        found = market.reuse(mine, force=True)[["prediction"]].to_numpy()
        assert np.abs(each - found).min(axis=1).max() < 1e-4
    blank = rows.assign(**{"b c": rows["b c"].mask(rows.index < 9)})
    assert np.abs(market.reuse(blank)["prediction"] - y).max() < 5


def test_early_stopping_and_a_missing_value_come_from_the_estimator():
    (rows, y), (mine, other) = table(0), table(1)
    columns = [*NUMBERS, "k"]
    model = xgboost.XGBRegressor(n_estimators=60, early_stopping_rounds=9, missing=10, n_jobs=1)
    model.fit(rows[columns], y, eval_set=[(mine[columns], other)], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    market = hetra.Market.from_bytes()
    market.add("m", model, hetra.spec.create(rows[columns]))
    assert market.reuse(mine)["prediction"].tolist() == pytest.approx(model.predict(mine[columns]), rel=1e-5)


def test_lightgbms_files_on_the_command_line(cli):
    rows, y = table(0)
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1, "linear_tree": True}
    booster = lightgbm.train(settings, lightgbm.Dataset(numbers(rows).to_numpy(), y > 10), 5)
    booster.save_model("model.txt")
    numbers(rows).to_csv("t.csv", index=False)
    cli("spec", "create", "t.csv", "-o", "s.json")
    add = ["market", "add", "m.db", "--name", "m", "--spec", "s.json", "--classes", "no,yes", "--model"]
    assert cli(*add, "model.txt")["model_format"] == "lightgbm"
    found = cli("reuse", "m.db", "t.csv", "--probabilities")["predictions"]
    assert [row["p_yes"] for row in found] == pytest.approx(booster.predict(numbers(rows).to_numpy()), abs=1e-12)

    text = Path("model.txt").read_text()
    for damaged in (
        text[: len(text) // 2],
        text.replace("num_leaves=", "num_leaves=99"),
        text.replace("max_feature_idx=1", "max_feature_idx=7"),
    ):
        Path("bad.txt").write_text(damaged)
        assert "bad.txt" in cli(*add, "bad.txt", "--replace")
