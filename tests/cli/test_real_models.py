"""Other programs' files give their own library's predictions, or are refused for the true cause."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from conftest import ROOT, needs, read_csv, write_csv


@pytest.fixture
def case(hetra, shared):
    """Makes the specification of one folder, and returns the folder and the command that adds its model."""

    def prepare(name):
        folder = shared / "inputs/models" / name
        needs(not name.startswith("onnx") or hetra.json("info")["models"]["onnx"], "ONNX Runtime")
        hetra("spec", "create", folder / "train.csv", "-o", "s.json")
        return folder, [
            "market",
            "add",
            "m.db",
            "--name",
            "n",
            "--replace",
            "--spec",
            "s.json",
            "--model",
            *folder.glob("model.*"),
        ]

    return prepare


def wrong_rows(hetra, folder):
    found = hetra.json("reuse", "m.db", folder / "user.csv")["predictions"]
    pairs = zip(found, read_csv(folder / "expected.csv"), strict=True)
    return sum(abs(float(row["prediction"]) - float(right["0"])) > 1e-5 for row, right in pairs)


@pytest.mark.parametrize(
    ("name", "noted"),
    [
        ("libsvm-index-zero", "their order is taken to be: a, b, c, d"),
        ("onnx-renamed-inputs", ""),
        ("onnx-text-input", ""),
        ("xgboost-best-iteration", "18 of 68 rounds"),
        ("xgboost-dummy-names", ""),
        ("xgboost-missing-branch", ""),
    ],
)
def test_a_file_gives_its_librarys_predictions(hetra, case, name, noted):
    folder, add = case(name)
    is_made_of_rows = name.startswith("libsvm")
    if is_made_of_rows:
        assert "is made of 147 training rows" in hetra.error(*add)
    notes = hetra.json(*add, "--allow-rows")["notes"][is_made_of_rows:]
    assert [noted in note for note in notes] == [True] * bool(noted)
    assert wrong_rows(hetra, folder) == 0
    assert hetra.json("market", "check", "m.db")["ok"]


@pytest.mark.parametrize(
    ("name", "cause", "remedy"),
    [
        ("xgboost-sparse-zeros", "sparse matrix", ["--missing-value", 0]),
        ("xgboost-unnamed-inputs", "not in the specification's order", ["--inputs", "a,b,c,d,soil"]),
        ("xgboost-categorical", "--levels soil=clay,loam,sand", ["--levels", "soil=clay,loam,sand"]),
        ("onnx-two-targets", "a regression of 2 targets", None),
    ],
)
def test_a_file_that_would_mislead_is_refused(hetra, case, name, cause, remedy):
    folder, add = case(name)
    message = hetra.error(*add)
    assert cause in message
    if remedy:
        assert remedy[0] in message
        hetra(*add, *remedy)
        hetra("market", "search", "m.db", "s.json", "-o", "b.db")
        (hetra.folder / "b.db").replace(hetra.folder / "m.db")
        assert wrong_rows(hetra, folder) == 0


def test_a_market_from_before_the_options_keeps_all_trees(hetra, case):
    folder, add = case("xgboost-best-iteration")
    hetra(*add, "--rounds", "all")
    expected = hetra("reuse", "m.db", folder / "user.csv")
    assert wrong_rows(hetra, folder) > 150
    hetra(*add)
    with closing(sqlite3.connect(hetra.folder / "m.db")) as database:
        database.executescript("DROP TABLE details; PRAGMA user_version = 3")
    assert hetra("reuse", "m.db", folder / "user.csv") == expected


def test_codes_are_not_guessed_when_a_level_is_left_out(hetra, case):
    folder, add = case("xgboost-categorical")
    rows = read_csv(folder / "train.csv")
    clay = [row for row in rows if row["soil"] == "clay"]
    write_csv(hetra.folder / "t.csv", [row for row in rows if row not in clay[2:]], list(rows[0]))
    hetra("spec", "create", "t.csv", "-o", "s.json")
    assert json.loads((hetra.folder / "s.json").read_text())["partial_categories"] == ["soil"]
    assert "--levels soil=" in hetra.error(*add)
    hetra(*add, "--levels", "soil=clay,loam,sand")
    assert wrong_rows(hetra, folder) == 0


def test_blanks_can_be_filled_although_the_model_takes_them(hetra, case):
    folder, add = case("xgboost-missing-branch")
    hetra(*add, "--fill", "a,b,c,d")
    assert wrong_rows(hetra, folder) == sum("" in row.values() for row in read_csv(folder / "user.csv")) > 0
    assert "none of its inputs" in hetra.error(*add, "--fill", "e")


def test_the_shared_cases_are_right(hetra, shared):
    needs(all(hetra.json("info")["models"].values()), "ONNX Runtime or LightGBM")
    command = [sys.executable, "-B", shared / "benchmarks/cases.py", hetra.program, shared / "cases", "models"]
    found = json.loads(subprocess.check_output(command))
    assert (found["cases"] >= 12, found["wrong"]) == (True, [])


def test_libsvms_numbering_is_asked_for_where_no_support_vector_shows_it(hetra, shared):
    folder = shared / "cases/models/libsvm-origin"
    hetra("spec", "create", folder / "X.csv", "--size", 10, "-o", "s.json")
    add = ["market", "add", "m.db", "--name", "m", "--model", folder / "m.svm", "--spec", "s.json", "--allow-rows"]
    assert "--first-input 0" in hetra.error(*add)
    assert "0 or 1" in hetra.error(*add, "--first-input", 2, status=2)
    hetra(*add, "--first-input", 0)
    found = [
        float(row["prediction"]) for row in hetra.json("reuse", "m.db", folder / "X.csv", "--force")["predictions"]
    ]
    right = json.loads((folder / "case.json").read_text())["columns"]["prediction"]
    assert found[: len(right)] == right


@pytest.mark.parametrize("name", ["logitraw-1.2.1", "parallel-1.2.1", "parallel-1.5.2", "words-1.5.2", "missing-1.5.2"])
def test_a_file_of_an_old_xgboost_gives_that_versions_answers(hetra, name):
    folder = ROOT / "tests/models/old-xgboost"
    right = json.loads((folder / f"{name}.expected.json").read_text())
    hetra("spec", "create", folder / "rows.csv", "-o", "s.json")
    hetra("market", "add", "m.db", "--name", "m", "--model", folder / f"{name}.json", "--spec", "s.json")
    rows = hetra.json("reuse", "m.db", folder / "rows.csv", *["--probabilities"] * ("prediction" not in right))[
        "predictions"
    ]
    for column, values in right.items():
        assert [row[column] for row in rows[: len(values)]] == pytest.approx(values, abs=2e-6)
