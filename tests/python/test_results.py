"""Notes with their kinds, convergence, training, and stored work as bytes."""

import pickle
import warnings

import pandas as pd
import pytest
from conftest import DIGITS

import hetra

LIFE = {"domain": "country", "response": "life_expectancy", "global_": "log_gdp", "varying": "decades"}


def kinds(caught):
    return [each.message.kind for each in caught]


def test_prediction_notes_incomplete_calibration_rows(life):
    fit = hetra.diffs.fit(life[life["country"] != "Chile"], **LIFE, max_subgroups=1)
    chile = life[life["country"] == "Chile"].copy()
    gaps = chile.assign(life_expectancy=chile["life_expectancy"].where(chile["year"] < 2000))
    with pytest.warns(hetra.Note, match="dropped 2 calibration rows with missing values") as caught:
        found = fit.predict(chile, calibrate=gaps)
    assert kinds(caught) == found.attrs["note_kinds"] == ["dropped_rows"]
    with pytest.warns(hetra.Note, match="; calibrate can place them") as caught:
        fit.predict(chile)
    assert kinds(caught) == ["new_domains"]


def test_the_estimator_warns_of_new_domains(life):
    columns = ["country", "decades"]
    estimator = hetra.diffs.Regressor("country", max_subgroups=1).fit(life[columns][12:], life["life_expectancy"][12:])
    with pytest.warns(hetra.Note, match="12 rows of new domains"):
        assert len(estimator.predict(life[columns][:12])) == 12


def test_a_result_says_whether_it_converged(digits, life):
    with pytest.warns(hetra.Note, match="not converged: .*raise steps$") as caught:
        hurried = hetra.spec.create(digits, exclude="digit", steps=2)
    assert (hurried.converged, kinds(caught)) == (False, ["not_converged"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit = hetra.diffs.fit(life, **LIFE | {"global_": []}, max_subgroups=1)
        results = [hetra.spec.create(digits, exclude="digit"), fit]
    assert [(result.converged, bool(result.stop_reason)) for result in results] == [(True, True)] * 2


def test_training_gives_the_command_lines_model(digits, cli, tmp_path):
    expected = cli("train", DIGITS, "--target", "digit", "--model", "linear-svm", "-o", "cli.json")
    model = hetra.train(digits, target="digit", model="linear-svm")
    assert model.details == expected
    assert pickle.loads(pickle.dumps(model)).to_bytes() == (tmp_path / "cli.json").read_bytes()
    with pytest.raises(hetra.InvalidArgument, match="'target' is required"):
        hetra.train(digits)


def test_a_categorical_target_is_classified_however_many_its_numbers():
    table = pd.DataFrame({"x": range(80), "grade": pd.Categorical([n // 2 for n in range(80)])})
    assert len(hetra.train(table, target="grade").classes) == 40


def test_stored_work_goes_to_and_from_bytes_without_a_file(digits, life, tmp_path):
    fit = hetra.diffs.fit(life, **LIFE, max_subgroups=1)
    pd.testing.assert_frame_equal(hetra.diffs.from_bytes(fit.to_bytes()).predict(life), fit.predict(life))
    rows = digits[digits["digit"] < 2]
    spec = hetra.spec.from_bytes(hetra.spec.create(rows, exclude="digit").to_bytes())
    market = hetra.Market.from_bytes()
    market.add("ones", hetra.train(rows, target="digit"), spec)
    market.add("spare", hetra.train(rows, target="digit"), spec)
    market.remove("spare")
    found = hetra.Market.from_bytes(market.to_bytes()).reuse(rows)
    assert found["prediction"].tolist() == rows["digit"].tolist()
    assert list(tmp_path.iterdir()) == []

    (tmp_path / "m.db").write_bytes(market.to_bytes())
    assert hetra.Market("m.db").list().index.tolist() == ["ones"]
    assert hetra.Market.from_bytes(hetra.Market("m.db").to_bytes()).check() == ()
    with pytest.raises(hetra.DataError, match="cannot use the bytes as a specification"):
        hetra.spec.from_bytes(fit.to_bytes())
