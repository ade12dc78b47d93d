"""`hetra audit` finds each leak in the files of version 0.1, and none in today's."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import BUILD
from sharing import CLINIC, SAMPLES

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
TABLE = CLINIC / "clinic.csv"


def audited(file, *flags, table=TABLE):
    done = subprocess.run(
        [BUILD / "bin/hetra", "audit", file, table, "--json", *flags], capture_output=True, text=True, check=False
    )
    found = json.loads(done.stdout)
    assert done.returncode == int(found["rows_held"] > 0), done.stderr
    return found


@pytest.mark.parametrize(
    ("name", "flags", "kind", "rows", "finding"),
    [
        ("svm.json", [], "model", 108, "1 rare level of 'diet': tube"),
        ("forest.json", [], "model", 0, "among the class 'yes'"),
        ("spec.json", ["--person", "patient"], "specification", 35, "35 for one person alone"),
        ("spec-names.json", [], "specification", 0, "60 names of 'patient'"),
        ("sums.jsonl", [], "summaries", 8, "sums that rest on one row"),
        ("wards.json", [], "diffs-model", 1, "a domain of one row"),
        ("timed.json", ["--person", "patient"], "diffs-model", 360, "60 names of 'patient'"),
        ("predictor.bin", [], "predictor", 60, "'record', which looks like an id"),
    ],
)
def test_each_leak_of_an_older_file_is_found(name, flags, kind, rows, finding):
    found = audited(CLINIC / name, *flags)
    assert (found["kind"], found["rows_held"]) == (kind, rows)
    assert finding in "\n".join(found["findings"])


@pytest.mark.parametrize("name", ["svm.json", "spec.json", "sums.jsonl", "wards.json", "timed.json", "predictor.bin"])
def test_another_tables_rows_are_not_found(name):
    table = pd.read_csv(TABLE)
    table.assign(weight=table["weight"] + 0.005).to_csv("other.csv", index=False)
    assert audited(CLINIC / name, table="other.csv")["rows_held"] == 0


@pytest.mark.parametrize("keep_rows", [True, False])
def test_an_origin_that_is_the_first_row_is_found(keep_rows):
    table = pd.read_csv(TABLE)[:-1].eval("weight = weight + 1e6").eval("score = score + 1e6")
    hetra.diffs.fit(table, domain="ward", response="score", global_="weight", keep_rows=keep_rows).save("m.json")
    assert ["as its origin" in finding for finding in hetra.audit("m.json", table)["findings"]] == [True] * keep_rows


def test_a_market_is_audited_learnware_by_learnware_and_a_table_as_it_is_saved():
    table = pd.read_csv(TABLE)
    market = hetra.Market("m.db")
    market.add(
        "old",
        CLINIC / "svm.json",
        hetra.spec.create(table, columns=["weight", "pressure", "dose", "diet"]),
        allow_rows=True,
    )
    market.add("other", SAMPLES / "svm-1.json", SAMPLES / "spec-1.json", allow_rows=True)
    table[::-1].rename(columns=str.upper).to_csv("saved.csv", sep=";", decimal=",", index=False)
    found = audited("m.db", table="saved.csv")
    assert (found["kind"], found["rows_held"]) == ("market", 108)
    assert "the model of 'old' holds 108 rows" in found["findings"][0]
    assert hetra.audit("m.db", table)["rows_held"] == 108


def test_todays_files_have_no_leak():
    table = pd.read_csv(TABLE)
    wards = {"domain": "ward", "response": "score", "global_": ["weight", "dose"]}
    inputs = table.drop(columns=["score", "died"])
    hetra.train(table, target="died", exclude="score").save("svm")
    hetra.train(table, target="died", exclude="score", model="forest").save("forest")
    hetra.train(table, target="score", columns=["weight", "pressure"]).save("scores")
    hetra.spec.create(inputs, person="patient").save("people")
    hetra.spec.create(inputs).save("spec")
    hetra.diffs.summarise(table, "sums", **wards | {"global_": ["weight", "dose", "positive"]})
    hetra.diffs.fit(table, **wards).save("wards")
    hetra.diffs.fit(table, **wards | {"domain": "patient"}, time="visit", errors="ar1").save("timed")
    hetra.Market("market").add("m", "scores", hetra.spec.create(table, columns=["weight", "pressure"]))
    hetra.Market("market").reuse(inputs, labelled=table[:60], target="score", save="predictor")
    for name in ("svm", "forest", "scores", "spec", "sums", "wards", "timed", "market", "predictor"):
        assert (name, audited(name)["findings"]) == (name, [])
    assert audited("people", "--person", "patient")["findings"] == []


def test_other_rows_give_the_exact_membership_score():
    random = np.random.default_rng(0)
    both = pd.DataFrame(random.normal(size=(800, 4)), columns=list("abcy"))
    both[400:].to_csv("others.csv", index=False)
    model = hetra.train(both[:400], target="y", model="forest", max_membership=1)
    model.save("forest")
    market = hetra.Market.from_bytes()
    market.add("m", model, hetra.spec.create(both, exclude="y"))
    errors = (market.reuse(both[list("abc")], force=True)["prediction"] - both["y"]).abs().to_numpy()
    expected = (errors[:400, None] < errors[400:]).mean()
    assert hetra.audit("forest", both[:400], others="others.csv")["membership"] == pytest.approx(expected, abs=1e-4)
    assert hetra.audit("forest", both[:400])["membership"] == pytest.approx(expected, abs=0.05)


def test_a_wrong_table_or_file_is_no_clean_bill(cli):
    assert "has none of the columns" in cli("audit", CLINIC / "svm.json", SAMPLES / "rows.csv")
    assert "cannot use" in cli("audit", TABLE, TABLE)
    assert "nobody" in cli("audit", CLINIC / "spec.json", TABLE, "--person", "nobody")


def test_the_samples_of_todays_versions_keep_their_answers(cli):
    expected = json.loads((CLINIC / "answers.json").read_text())
    hetra.Market("m.db").add("m", SAMPLES / "svm-3.json", SAMPLES / "spec-3.json")
    for name, command in [
        ("market-5.db", ["reuse", SAMPLES / "market-5.db", CLINIC / "later.csv", "--force"]),
        ("market-5.db", ["reuse", "m.db", CLINIC / "later.csv", "--force"]),
        ("predictor-2.bin", ["predict", SAMPLES / "predictor-2.bin", CLINIC / "later.csv"]),
        ("clinic/predictor.bin", ["predict", CLINIC / "predictor.bin", CLINIC / "later.csv"]),
    ]:
        assert [row["prediction"] for row in cli(*command)["predictions"]] == pytest.approx(expected[name], rel=1e-9)
    assert "epsilon 2" in hetra.audit(SAMPLES / "spec-3.json", TABLE)["notes"][0]


def test_an_earlier_version_is_audited_too():
    market = hetra.Market("m.db")
    spec = hetra.spec.create(TABLE, columns=["weight", "pressure", "dose", "diet"])
    market.add("m", CLINIC / "svm.json", spec, allow_rows=True)
    with pytest.warns(hetra.Note, match="version 1 stays"):
        market.add("m", SAMPLES / "svm-3.json", SAMPLES / "spec-3.json", replace=True)
    assert any("the model of 'm@1' holds" in text for text in hetra.audit("m.db", TABLE)["findings"])
