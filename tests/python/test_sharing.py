"""Models, specifications and predictors give no row away."""

import importlib.util
import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import BUILD, needs
from sharing import CLINIC, SAMPLES, auc, shown
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR, LinearSVC

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
INPUTS = list("abcdefgh")


def crashes(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 8)), columns=INPUTS)
    return table.assign(died=np.where(table["a"] + random.normal(size=rows) > 2.3, "yes", "no"))


def answers(model, table, columns=INPUTS):
    market = hetra.Market.from_bytes()
    market.add("m", model, hetra.spec.create(table, columns=columns, size=3))
    return market.reuse(table[columns], force=True, combine="route", probabilities=bool(model.classes))


@pytest.mark.parametrize("kind", ["svm", "forest"])
def test_errors_do_not_tell_who_was_among_a_rare_class(kind):
    others = crashes(6000, 99)

    def score(seed, **options):
        members = crashes(500, seed)
        both = pd.concat([members, others], ignore_index=True)
        errors = 1 - answers(hetra.train(members, target="died", model=kind, **options), both)["p_yes"]
        rare = errors[both["died"] == "yes"]
        return auc(rare[rare.index < 500], rare[rare.index >= 500])

    assert np.mean([score(seed) for seed in range(8)]) < 0.6
    if kind == "forest":
        assert score(0, max_membership=1) > 0.9


def test_the_default_model_is_as_exact_as_a_kernel_machine_and_is_what_its_file_says(digits):
    pixels = list(digits.columns[1:])
    known, new = digits[::2], digits[1::2]
    model = hetra.train(known, target="digit")
    found = answers(model, new, pixels)["prediction"]
    assert (found == new["digit"]).mean() >= SVC().fit(known[pixels], known["digit"]).score(
        new[pixels], new["digit"]
    ) - 0.01
    assert model.details["membership"] <= 0.6

    file = json.loads(model.to_bytes())
    assert file["support_vectors"] == []
    angles = (
        np.sqrt(2 * file["gamma"]) * (new[pixels].to_numpy() - file["offset"]) / file["scale"] @ file["frequencies"]
    )
    features = np.hstack([np.cos(angles), np.sin(angles)]) / np.sqrt(angles.shape[1])
    scores = np.array([features @ each["coefficients"] + each["bias"] for each in file["decisions"]])
    assert [int(file["classes"][best]) for best in scores.argmax(axis=0)] == found.tolist()


@pytest.mark.parametrize("kind", ["svm", "linear-svm", "forest"])
def test_no_value_or_range_of_a_column_is_stored(kind):
    table = crashes(400, 0)[INPUTS].astype("float32").astype(float).assign(y=lambda rows: rows["a"] ** 2 + rows["b"])
    content = hetra.train(table, target="y", model=kind).to_bytes()
    assert shown(np.vstack([table, table.max() - table.min()]), content) == 0


def test_a_class_of_a_few_rows_is_left_out():
    table = crashes(300, 0).assign(kind=["odd"] * 3 + ["left", "right"] * 148 + ["left"]).drop(columns="died")
    with pytest.warns(hetra.Note, match="3 rows left out"):
        assert b"odd" not in hetra.train(table, target="kind").to_bytes()
    assert "odd" in hetra.train(table, target="kind", max_membership=1).classes


@pytest.mark.parametrize(
    "model",
    [SVC(), SVR(), KNeighborsClassifier(), KNeighborsRegressor(), GaussianProcessRegressor(alpha=1.0)],
    ids=repr,
)
def test_a_model_that_is_made_of_rows_needs_leave(model):
    needs(importlib.util.find_spec("skl2onnx") and hetra.info()["models"]["onnx"], "skl2onnx and ONNX Runtime")
    table = crashes(120, 0)[["a", "b"]]
    labels = (table["a"] > 0).astype(int)
    market, spec = hetra.Market("m.db"), hetra.spec.create(table)
    held = len(model.fit(table, labels).support_) if isinstance(model, SVC | SVR) else 120
    with pytest.raises(hetra.DataError, match=f"made of {held} training rows.*allow_rows=True"):
        market.add("rows", model.fit(table, labels), spec)
    market.add("rows", model, spec, allow_rows=True)
    market.add("line", LinearSVC().fit(table, labels), spec)
    market.add("ridge", Ridge().fit(table, labels), spec)
    assert market.list()["rows_held"].to_dict() == {"line": 0, "ridge": 0, "rows": held}


def test_an_older_markets_support_vectors_are_marked():
    shutil.copy(SAMPLES / "market-3.db", "m.db")
    assert b"[holds 4 training rows]" in subprocess.check_output([BUILD / "bin/hetra", "market", "list", "m.db"])
    market = hetra.Market("m.db")
    assert market.list()["rows_held"].tolist() == [4]
    market.add("new", SAMPLES / "linear-svm-1.json", SAMPLES / "spec-1.json")
    assert market.list()["rows_held"].to_dict() == {"boxes": 4, "new": 0}


@pytest.mark.parametrize("kind", [object, "category"])
def test_ids_stay_out_unless_they_are_named(kind):
    table = (
        pd.read_csv(CLINIC / "clinic.csv").astype({"patient": kind}).rename(columns={"patient": "who", "record": "ref"})
    )
    spec, model = hetra.spec.create(table, exclude="score"), hetra.train(table, target="score")
    assert spec.details["columns"] == model.details["columns"] == list(table.columns.drop(["who", "ref", "score"]))
    assert b"P0" not in spec.to_bytes() + model.to_bytes()
    assert "who" in hetra.spec.create(table, categorical="who").details["columns"]
    assert hetra.train(table, target="score", columns=["ref", "dose"]).details["columns"] == ["ref", "dose"]


def test_measurements_are_not_taken_for_ids(life, digits):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "year": range(1900, 2000),
            "day": range(100),
            "x": range(100),
            "income": random.integers(20_000, 900_000, 100),
            "patient_age": random.integers(18, 90, 100),
            "when": pd.date_range("2020-01-01", periods=100),
            "paid": random.integers(0, 500, 100),
        }
    )
    for rows in (table, digits, life.drop(columns="country")):
        assert hetra.spec.create(rows, size=2).details["columns"] == list(rows.columns)


def test_each_point_stands_for_ten_people_in_any_order_of_the_rows():
    table = pd.read_csv(CLINIC / "clinic.csv")[["patient", "weight", "pressure"]]
    spec = hetra.spec.create(table, person="patient")
    assert (spec.details["rows"], spec.details["people"]) == (360, 60)
    gaps = (table[spec.points.columns].to_numpy()[:, None] - spec.points.to_numpy()) / json.loads(spec.to_bytes())[
        "scale"
    ]
    assert table.groupby((gaps**2).sum(axis=2).argmin(axis=1))["patient"].nunique().min() >= 10
    assert hetra.spec.create(table[::-1], person="patient").to_bytes() == spec.to_bytes()
    reordered = hetra.spec.create(table[["pressure", "weight", "patient"]], person="patient")
    pd.testing.assert_frame_equal(reordered.points[spec.points.columns], spec.points)
    with pytest.raises(hetra.DataError, match="needs its person"):
        hetra.spec.create(table.assign(patient=table["patient"].shift()), person="patient")


def test_a_predictor_holds_no_labelled_row():
    table = crashes(400, 0)[INPUTS].assign(ref=np.random.default_rng(0).permutation(400) + 7000)
    table["y"] = np.sin(2 * table["a"]) + table["c"]
    market = hetra.Market.from_bytes()
    market.add("m", hetra.train(table, target="y", columns=["a", "b"]), hetra.spec.create(table, columns=["a", "b"]))
    predictor = market.predictor(table.drop(columns="y"), labelled=table[:150], target="y")
    stored = json.loads(predictor.to_bytes().split(b"\n")[0])
    assert stored["columns"] == INPUTS
    assert 150 not in {len(matrix) for matrix in stored["parameters"].values()}
    assert np.mean((predictor.predict(table[150:])["prediction"] - table["y"][150:]) ** 2) < 0.05


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "schema.json").write_text(
        json.dumps({name: [-4, 4] for name in INPUTS} | {"died": ["yes", "no", "unseen"]})
    )
    return tmp_path / "schema.json"


def test_a_private_specification_shows_only_what_is_public_or_noisy(cli, schema):
    table = crashes(4000, 0).assign(b=lambda rows: rows["a"] * 0.9 + rows["b"] * 0.3, name="Secret")
    table.loc[:20, "died"] = "Secret"
    table.to_csv("t.csv", index=False)
    create = [
        "spec",
        "create",
        "t.csv",
        "--epsilon",
        1,
        "--delta",
        1e-6,
        "--schema",
        schema,
        "--seed",
        1,
        "-o",
        "s.json",
    ]
    runs = [cli(*create) for _ in range(4)]
    assert runs[0]["privacy"].items() >= {"epsilon": 1, "delta": 1e-6, "formal_guarantee": True}.items()
    assert len({run["rows"] for run in runs}) > 1
    assert "Secret" not in json.dumps(runs)
    spec = hetra.spec.load("s.json")
    assert list(spec.points.columns) == ["a", "b", "c", "d", "died=no", "died=unseen", "died=yes", *"efgh"]
    assert json.loads(spec.to_bytes())["privacy"] == {"epsilon": 1, "delta": 1e-6}
    support = json.loads(spec.to_bytes())["support"]
    assert np.average(spec.points["a"], weights=support) == pytest.approx(0, abs=0.3)
    covariance = np.cov(spec.points[["a", "b"]].T, aweights=support)
    assert covariance[0, 1] > 0.2 * np.sqrt(covariance[0, 0] * covariance[1, 1])


def test_at_epsilon_1_members_of_100_rows_cannot_be_told(schema):
    others = crashes(1000, 99)[INPUTS]

    def score(seed, **options):
        members = crashes(100, seed)[INPUTS]
        spec = hetra.spec.create(members, **options)
        scale = json.loads(spec.to_bytes())["scale"]

        def error(rows):
            gaps = (rows.to_numpy()[:, None] - spec.points.to_numpy()) / scale
            return -np.exp(-spec.gamma * (gaps**2).sum(axis=2)) @ spec.weights

        return auc(error(members), error(others))

    assert np.mean([score(seed, epsilon=1, schema=schema) for seed in range(20)]) < 0.56
    assert np.mean([score(seed, min_support=1) for seed in range(5)]) > 0.6  # so the test has power


def test_reuse_searches_with_a_private_specification(schema):
    near, far = (
        crashes(3000, 0),
        crashes(3000, 1).assign(a=lambda rows: rows["a"] / 4 + 3, b=lambda rows: rows["b"] / 4 - 3),
    )
    market = hetra.Market.from_bytes()
    for name, rows in (("near", near), ("far", far)):
        market.add(
            name,
            hetra.train(rows, target="c", columns=["a", "b"], model="linear-svm"),
            hetra.spec.create(rows, columns=["a", "b"]),
        )
    runs = [market.reuse(crashes(3000, 2), epsilon=1, schema=schema, force=True).attrs for _ in range(2)]
    assert [run["learnwares"][0]["name"] for run in runs] == ["near", "near"]
    assert runs[0]["distance"] != runs[1]["distance"]
    schema.write_text('{"a": [-4, 4]}')
    with pytest.raises(hetra.DataError, match="no bounds or levels for the column 'b'"):
        market.reuse(near, epsilon=1, schema=schema)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("", ["--epsilon", 1], "--epsilon needs --schema"),
        ("", ["--delta", 1e-6], "--delta needs --epsilon"),
        ('{"a": [0, 1]}', ["--epsilon", 0], "epsilon must lie between"),
        ('{"a": [0, 1]}', ["--epsilon", 1, "--delta", 0.5], "delta must lie between"),
        ('{"a": [1, 1]}', ["--epsilon", 1], "two or more rising numbers"),
        ('{"a": 3}', ["--epsilon", 1], "'a' has no list"),
        ('{"z": [0, 1]}', ["--epsilon", 1], "none of the table's columns"),
        ('{"a": [0, 1]}', ["--epsilon", 1, "--columns", "a,b"], "no bounds or levels for the column 'b'"),
    ],
)
def test_a_guarantee_is_never_given_on_a_guess(cli, tmp_path, content, flags, cause):
    crashes(50, 0).to_csv("t.csv", index=False)
    (tmp_path / "schema.json").write_text(content)
    assert cause in cli(
        "spec", "create", "t.csv", "-o", "s.json", *flags, *(["--schema", "schema.json"] if content else [])
    )
    assert not (tmp_path / "s.json").exists()
