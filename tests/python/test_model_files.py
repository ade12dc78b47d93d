"""A model's file gives its own library's answers, or `add` asks about what it leaves open."""

import sqlite3
from contextlib import closing

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from conftest import needs, network
from scipy.special import expit, softmax

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.normal(size=(400, 2)).round(2), columns=["a", "b"])
WEIGHTS = np.array([[1.0, -2, 0.5], [0.5, 1, -1]])
QUIET = {"verbose": -1, "num_threads": 1, "min_data_per_group": 2}


@pytest.fixture(autouse=True)
def runtimes():
    needs(hetra.info()["models"]["onnx"] and hetra.info()["models"]["lightgbm"], "ONNX Runtime or LightGBM")


def answers(file, rows=ROWS, **options):
    """The values, or the last class's probability."""
    market = hetra.Market.from_bytes()
    classes = market.add("m", file, hetra.spec.create(rows), **options)["classes"]
    return market.reuse(rows, probabilities=bool(classes))[f"p_{classes[-1]}" if classes else "prediction"].to_numpy()


@pytest.mark.parametrize(
    ("width", "last", "options"),
    [
        (1, "Sigmoid", {}),
        (1, "Identity", {"output": "logit"}),
        (1, "Identity", {"classes": ["no", "yes"]}),
        (2, "Identity", {}),
        (3, "Softmax", {}),
        (3, "LogSoftmax", {}),
    ],
)
def test_a_networks_classifier_has_its_probabilities(width, last, options):
    scores = ROWS.to_numpy() @ WEIGHTS[:, :width]
    right = expit(scores[:, 0]) if width == 1 else softmax(scores, axis=1)[:, -1]
    assert answers(network(WEIGHTS[:, :width], last), **options) == pytest.approx(right, abs=1e-6)


def test_one_plain_number_is_asked_about_unless_something_shows_its_kind():
    weights = WEIGHTS[:, :1]
    right = ROWS.to_numpy() @ weights[:, 0]
    with pytest.raises(hetra.DataError, match="output='value' for a regression"):
        answers(network(weights))
    assert answers(network(weights), output="value") == pytest.approx(right, abs=1e-5)
    assert answers(network(1000 * weights)) == pytest.approx(1000 * right, abs=1e-2)
    with pytest.raises(hetra.DataError, match="no probability"):
        answers(network(weights), output="probability")
    with pytest.raises(hetra.DataError, match="a regression of 3 targets"):
        answers(network(WEIGHTS), output="value")


def test_a_sigmoid_that_an_earlier_market_holds_stays_a_value():
    market = hetra.Market("m.db")
    market.add("m", network(WEIGHTS[:, :1], "Sigmoid"), hetra.spec.create(ROWS))
    with closing(sqlite3.connect("m.db")) as database:
        database.executescript("DROP TABLE details; PRAGMA user_version = 3")
    assert market.reuse(ROWS)["prediction"].to_numpy() == pytest.approx(expit(ROWS @ WEIGHTS[:, 0]), abs=1e-6)


@pytest.mark.parametrize(("objective", "label"), [("binary:logistic", 0), ("binary:logistic", 1), ("count:poisson", 0)])
def test_a_site_with_one_outcome_is_added(objective, label):
    rows = xgboost.DMatrix(ROWS, np.full(len(ROWS), label))
    booster = xgboost.train({"objective": objective, "nthread": 1}, rows, 3)
    assert answers(bytes(booster.save_raw("json"))) == pytest.approx(booster.predict(rows), abs=1e-7)


def test_a_booster_that_stopped_early_is_asked_about():
    rows = xgboost.DMatrix(ROWS, ROWS["a"])
    booster = xgboost.train({"nthread": 1}, rows, 6)
    booster.set_attr(best_iteration="2", best_score="1")
    file = bytes(booster.save_raw("json"))
    with pytest.raises(hetra.DataError, match=r"3 of 6 rounds.*rounds='best'"):
        answers(file)
    assert answers(file, rounds="best") == pytest.approx(booster.predict(rows, iteration_range=(0, 3)), abs=1e-5)
    assert answers(booster) == pytest.approx(booster.predict(rows), abs=1e-5)


def test_a_sparse_matrix_is_asked_about_even_with_names():
    rows = ROWS.assign(w=RANDOM.choice(["x", "y", "z"], len(ROWS)))
    encoded = pd.get_dummies(rows, dtype=float)
    matrix = xgboost.DMatrix(
        scipy.sparse.csr_matrix(encoded), rows["a"] + 3 * encoded["w_y"], feature_names=list(encoded)
    )
    booster = xgboost.train({"nthread": 1, "max_depth": 2}, matrix, 4)
    with pytest.raises(hetra.DataError, match="sparse matrix"):
        answers(booster, rows)
    assert answers(booster, rows, missing_value=0) == pytest.approx(booster.predict(matrix), abs=1e-5)


def test_nameless_inputs_in_another_order_are_refused():
    rows = ROWS.assign(b=500 + 20 * ROWS["b"])
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(rows[["b", "a"]].to_numpy(), ROWS.sum(axis=1)), 4)
    with pytest.raises(hetra.DataError, match="not in the specification's order"):
        answers(booster, rows)


def shops(seed):
    """Any of the whole numbers may be a category of pandas', or be declared one to LightGBM."""
    random = np.random.default_rng(seed)
    rows = ROWS[["a"]].assign(
        **{
            name: random.integers(low := random.integers(0, 3), low + random.integers(3, 6), len(ROWS))
            for name in "pqr"
        },
        colour=random.choice(["red", "blue", "green"], len(ROWS)),
    )
    rows = rows[random.permutation(list(rows))]
    kinds = {"colour": pd.CategoricalDtype(["red", "blue", "green"])} | {
        name: pd.CategoricalDtype(random.permutation(rows[name].unique()), ordered=random.random() < 0.3)
        for name in "pqr"
        if random.random() < 0.5
    }
    declared = ["colour", *(name for name in "pqr" if random.random() < 0.5)]
    return rows, kinds, declared


@pytest.mark.parametrize("seed", range(30))
def test_lightgbms_lists_of_levels_go_to_their_own_columns_or_are_asked_for(seed):
    rows, kinds, declared = shops(seed)
    y = rows["a"] + rows["p"] % 2 + 2 * (rows["q"] == 2) - rows["r"] % 3 + (rows["colour"] == "blue")
    booster = lightgbm.train(QUIET, lightgbm.Dataset(rows.astype(kinds), y, categorical_feature=declared), 12)
    file = booster.model_to_string().replace("\n", "\r\n" if seed % 2 else "\n").encode()
    right = pytest.approx(booster.predict(rows.astype(kinds)), abs=1e-9)
    assert (
        answers(file, rows, levels={name: list(kind.categories.astype(str)) for name, kind in kinds.items()}) == right
    )
    try:
        found = answers(file, rows)
    except hetra.DataError as error:
        found = str(error)
    assert "does not say whose they are" in found if isinstance(found, str) else found == right


def test_lightgbms_whole_numbers_stay_their_own_codes():
    rows = ROWS.assign(store=RANDOM.choice([3, 7, 20], len(ROWS)))
    booster = lightgbm.train(QUIET, lightgbm.Dataset(rows, rows["store"] == 7, categorical_feature=["store"]), 5)
    found = answers(booster, rows.astype({"store": "category"}))
    assert found == pytest.approx(booster.predict(rows), abs=1e-9)
