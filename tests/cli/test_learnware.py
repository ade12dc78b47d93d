import json
import math
import sqlite3
import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from conftest import DIGITS, GAPMINDER, ROOT, read_csv, write_csv


def test_a_spec_has_the_peers_keys_in_the_tables_units(hetra):
    flags = ["--columns", "year,log_gdp", "--size", 7, "--gamma", 0.25]  # the squared MMD depends on gamma
    summary = hetra.json("spec", "create", GAPMINDER, *flags, "-o", "s.json")
    spec = json.loads((hetra.folder / "s.json").read_text())
    assert (summary["rows"], summary["size"], summary["gamma"]) == (1704, 7, spec["gamma"])
    assert 0 < summary["mmd2"] < 0.01
    assert summary["privacy"]["least_support"] == min(spec["support"]) >= 5
    assert "no formal guarantee" in hetra("spec", "create", GAPMINDER, "--columns", "year", "-o", "t.json")
    assert all(1952 < year < 2007 and 5 < log_gdp < 12 for year, log_gdp in spec["z"])
    assert min(spec["beta"]) >= 0
    assert hetra.json("spec", "compare", "s.json", "s.json")["mmd2"] == pytest.approx(0, abs=1e-14)


def test_search_and_reuse_agree(hetra, market, method):
    listed = hetra.json("market", "list", market)["learnwares"]
    assert [(entry["name"], entry["columns"][0]) for entry in listed] == [("a", "r0c0"), ("b", "r2c0"), ("c", "r2c0")]
    hetra("spec", "create", "user.csv", "--exclude", "digit", "-o", "need.json")
    found = hetra.json("market", "search", market, "need.json", "--method", method)
    assert found["match"]
    search = ["market", "search", market, "need.json", "--method", method]
    best = [hetra.json(*search, "--seed", seed)["learnwares"][0] for seed in range(7)]
    right = [entry for entry in best if entry["name"] == "a"]
    # A few of the subspace's random starts go astray, and rounding decides which.
    assert len(right) >= (5 if method == "subspace" else 7)
    assert right[0]["missing_columns"] == [f"r0c{column}" for column in range(8)]

    assert (
        hetra.json("reuse", market, "user.csv", "--method", method, "-o", "out.csv")["learnwares"]
        == found["learnwares"]
    )
    predictions = read_csv(hetra.folder / "out.csv")
    assert list(predictions[0]) == ["prediction", "learnware", "covered"]
    assert hetra("reuse", market, "user.csv", "--method", method) == (hetra.folder / "out.csv").read_text()
    inline = hetra.json("reuse", market, "user.csv", "--method", method)["predictions"]
    assert [p["prediction"] for p in inline] == [p["prediction"] for p in predictions]

    alone = hetra.json("reuse", market, "user.csv", "--tag", "a")["predictions"]
    truth = read_csv(hetra.folder / "user.csv")
    assert statistics.fmean(p["prediction"] == row["digit"] for p, row in zip(alone, truth, strict=True)) > 0.9


def test_a_repeated_key_has_its_last_value(hetra):
    (hetra.folder / "plain.json").write_text('{"z": [[0], [1]], "beta": [0.5, 0.5], "gamma": 1}')
    (hetra.folder / "twice.json").write_text('{"z": [[7]], "beta": [0.5, 0.5], "gamma": 1, "z": [[0], [1]]}')
    found = hetra.json("spec", "compare", "plain.json", "twice.json")
    assert found["inner_product"] == pytest.approx((1 + math.exp(-1)) / 2)


def test_a_regression_is_reused_in_its_own_units(hetra):
    rows = read_csv(GAPMINDER)
    write_csv(hetra.folder / "user.csv", rows, ["log_gdp", "country", "year"])
    trained = hetra.json("train", GAPMINDER, "--target", "life_expectancy", "--columns", "year,log_gdp", "-o", "m.json")
    assert trained["task"] == "regression"
    hetra("spec", "create", "user.csv", "--exclude", "country", "-o", "s.json")
    hetra("market", "add", "m.db", "--name", "=life", "--model", "m.json", "--spec", "s.json")
    hetra("reuse", "m.db", "user.csv", "-o", "out.csv")
    predictions = read_csv(hetra.folder / "out.csv")
    assert predictions[0]["learnware"] == "'=life"
    errors = [abs(float(p["prediction"]) - float(r["life_expectancy"])) for p, r in zip(predictions, rows, strict=True)]
    assert statistics.fmean(errors) < 5.5  # the mean alone is off by 11 years


def test_nothing_matches_without_a_shared_column_or_tag(hetra, market):
    hetra("spec", "create", GAPMINDER, "--columns", "year", "-o", "need.json")
    for arguments in (["need.json"], ["spec.json", "--tag", "none"]):
        found = hetra.json("market", "search", market, *arguments)
        assert (found["match"], found["learnwares"]) == (False, [])
    assert "no learnware takes any of the columns" in hetra.error("reuse", market, GAPMINDER, "-o", "out.csv")


def test_failures_name_their_cause_and_leave_files_alone(hetra, market):
    (hetra.folder / "out.csv").write_text("earlier work")
    add = ["market", "add", market, "--name"]
    for named, arguments in [
        ("minimum support", ["spec", "create", GAPMINDER, "--min-support", 2000, "-o", "spec.json"]),
        ("no column 'kind'", ["train", DIGITS, "--target", "kind", "-o", "model.json"]),
        ("no column 'r9c9'", ["reuse", market, "user.csv", "--columns", "r9c9", "-o", "out.csv"]),
        ("already has a learnware named 'a'", [*add, "a", "--model", "model.json", "--spec", "spec.json"]),
        ("spec.json as a model", [*add, "d", "--model", "spec.json", "--spec", "spec.json"]),
        ("cannot open absent.json", [*add, "d", "--model", "model.json", "--spec", "absent.json"]),
        ("cannot open absent.db", ["market", "list", "absent.db"]),
        ("user.csv as a market", ["market", "add", "user.csv", "--name=d", "--model=model.json", "--spec=spec.json"]),
    ]:
        assert named in hetra.error(*arguments)
    assert "line 3" in hetra.error("reuse", market, "-", "-o", "out.csv", stdin="r3c3,r3c4\n1,2\n1,x\n")


@pytest.mark.parametrize("version", [1, 2])
def test_a_market_from_before_the_first_release_is_refused_and_left_alone(hetra, market, version):
    with closing(sqlite3.connect(hetra.folder / market)) as database:
        database.executescript(f"DROP TABLE details; DROP TABLE checksums; PRAGMA user_version = {version}")
    before = (hetra.folder / market).read_bytes()
    for command, *rest in (["list"], ["add", "--name", "d", "--model", "model.json", "--spec", "spec.json"]):
        assert f"version {version}, which no release wrote" in hetra.error("market", command, market, *rest)
    assert (hetra.folder / market).read_bytes() == before


def test_newer_and_foreign_databases_are_refused(hetra, market):
    add = ["--name", "d", "--model", "model.json", "--spec", "spec.json"]
    with closing(sqlite3.connect(hetra.folder / market)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format version 99" in hetra.error("market", "add", market, *add)
    with closing(sqlite3.connect(hetra.folder / "other.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    assert "not a hetra market" in hetra.error("market", "add", "other.db", *add)


def test_an_output_never_replaces_an_input(hetra, market):
    assert market in hetra.error("reuse", market, "user.csv", "-o", f"./{market}", status=2)
    assert "user.csv" in hetra.error("spec", "create", "user.csv", "-o", "user.csv", status=2)
    assert "user.csv" in hetra.error("train", "user.csv", "--target", "digit", "-o", "user.csv", status=2)


def test_labels_that_differ_only_in_case_get_a_note(hetra):
    arguments = ["train", "-", "--target", "y", "-o", "m.json"]
    table = "x,y\n1,cat\n2,Cat\n3,dog\n"
    assert "'Cat' is taken as 'cat'" in hetra.run(*arguments, stdin=table).stderr
    assert hetra.run(*arguments, "--quiet", stdin=table).stderr == ""


def test_writers_at_once_all_get_in(hetra):
    files = [f"--model={ROOT}/tests/formats/linear-svm-1.json", f"--spec={ROOT}/tests/formats/spec-1.json"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: hetra("market", "add", "m.db", "--name", name, *files), range(8)))
    assert len(hetra.json("market", "list", "m.db")["learnwares"]) == 8
