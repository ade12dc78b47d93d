"""Probabilities, intervals, the errors on labelled rows, and saved predictors."""

import csv
import json
import random
import statistics

import pytest
from conftest import ROOT, read_csv, write_csv

SAMPLES = ROOT / "tests/formats"


def shop_rows(generator, count, shift):
    rows = []
    for i in range(count):
        size, kind, rating = generator.gauss(shift, 1), generator.choice(["bar", "cafe", "deli"]), generator.gauss(0, 1)
        sales = 3 * size + (kind == "bar") + generator.gauss(0, 0.5)
        rows.append(
            {
                "id": f"shop {i}",
                "size": size,
                "kind": kind,
                "staff": size + generator.gauss(0, 1),
                "rating": rating,
                "sales": sales,
            }
        )
    return rows


@pytest.fixture
def shops(hetra):
    """The user lacks `staff` and has blanks. Her sales also follow `rating`, which no model takes."""
    generator = random.Random(3)
    for name, shift in [("a", -1), ("b", 0), ("c", 1)]:
        write_csv(hetra.folder / "t.csv", shop_rows(generator, 200, shift), ["size", "kind", "staff", "sales"])
        hetra("train", "t.csv", "--target", "sales", "-o", "m.json")
        hetra("spec", "create", "t.csv", "--exclude", "sales", "-o", "s.json")
        hetra("market", "add", "m.db", "--name", name, "--model", "m.json", "--spec", "s.json")
    rows = shop_rows(generator, 500, 0.3)
    for row in rows:
        row["sales"] += 2 * row["rating"]
    rows[1]["kind"], rows[2]["size"], rows[3]["kind"], rows[4]["rating"] = "", "", "kiosk", "unknown"
    write_csv(hetra.folder / "user.csv", rows[:400], ["id", "size", "kind", "rating"])
    write_csv(hetra.folder / "few.csv", rows[400:], ["id", "size", "kind", "rating", "sales"])
    return rows[:400]


LABELS = ["--labelled", "few.csv", "--target", "sales"]


@pytest.mark.parametrize(
    "flags",
    [[], LABELS, [*LABELS, "--combine", "stack"], ["--combine", "route"], ["--method", "subspace", "--sweeps", 20]],
)
def test_a_row_gets_the_same_answer_in_any_batch(hetra, shops, flags):
    whole = hetra("reuse", "m.db", "user.csv", *flags, "--save", "p")
    (hetra.folder / "m.db").unlink()
    assert hetra("predict", "p", "user.csv") == whole
    header, *lines = (hetra.folder / "user.csv").read_text().splitlines()
    for line, expected in zip(lines[:12], csv.DictReader(whole.splitlines()), strict=False):
        (alone,) = hetra.json("predict", "p", "-", stdin=f"{header}\n{line}\n")["predictions"]
        assert alone["prediction"] == pytest.approx(float(expected["prediction"]), abs=1e-9)
        assert (alone["learnware"], json.dumps(alone["covered"])) == (expected["learnware"], expected["covered"])


def test_labels_use_the_users_own_columns_and_give_intervals(hetra, shops):
    found = hetra.json("reuse", "m.db", "user.csv", *LABELS, "--intervals", "--save", "p")
    pairs = list(zip(found["predictions"], shops, strict=True))[5:]
    error = statistics.fmean((p["prediction"] - row["sales"]) ** 2 for p, row in pairs)
    assert found["own_columns"] == ["rating"]
    assert any("'rating' has text in place of a value in 1 of its cells" in note for note in found["notes"])
    assert error < 0.4  # the noise has 0.25, and without `rating` there is 4 more
    assert found["labelled_error"]["blend"] == pytest.approx(error, rel=0.4)
    assert min(found["model_errors"].values()) > 3 > found["scratch_error"]
    assert 0.9 < statistics.fmean(p["lower"] < row["sales"] < p["upper"] for p, row in pairs) < 0.995
    assert hetra("predict", "p", "user.csv", "--intervals").startswith("prediction,learnware,covered,lower,upper\n")

    done = hetra.run("reuse", "m.db", "user.csv", *LABELS)
    assert done.stdout.startswith("prediction,learnware,covered\n")
    assert all(words in done.stderr for words in ("b alone", "blend", "from scratch"))


def test_probabilities_have_a_column_for_each_class_and_mean_what_they_say(hetra, market):
    hetra("reuse", market, "user.csv", "--probabilities", "--threshold", 0, "--save", "p", "-o", "out.csv")
    rows, truth = read_csv(hetra.folder / "out.csv"), read_csv(hetra.folder / "user.csv")
    names = [name for name in rows[0] if name.startswith("p_")]
    assert list(rows[0]) == ["prediction", "learnware", "covered", *sorted(names)]
    for row in rows:
        assert sum(float(row[name]) for name in names) == pytest.approx(1)
        assert max(names, key=lambda name, row=row: float(row[name])) == "p_" + row["prediction"]
    own = [float(row["p_" + right["digit"]]) for row, right in zip(rows, truth, strict=True)]
    assert 0 < min(own) < max(own) < 1
    is_right = [row["prediction"] == right["digit"] for row, right in zip(rows, truth, strict=True)]
    claimed = [float(row["p_" + row["prediction"]]) for row in rows]
    assert statistics.fmean(claimed) == pytest.approx(statistics.fmean(is_right), abs=0.1)
    by_result = [
        statistics.fmean(p for p, right in zip(claimed, is_right, strict=True) if right == each)
        for each in (False, True)
    ]
    assert by_result[0] < by_result[1] - 0.1
    assert hetra("predict", "p", "user.csv", "--probabilities") == (hetra.folder / "out.csv").read_text()
    assert "classifiers" in hetra.error("predict", "p", "user.csv", "--intervals")


def test_failures_name_their_cause(hetra, shops):
    assert "--labelled" in hetra.error("reuse", "m.db", "user.csv", "--probabilities", "--save", "p")
    assert "--labelled" in hetra.error("reuse", "m.db", "user.csv", "--intervals", status=2)
    for path in ("m.db", "user.csv", "out.csv", "-"):
        assert "--save" in hetra.error("reuse", "m.db", "user.csv", "--save", path, "-o", "out.csv", status=2)
    hetra("reuse", "m.db", "user.csv", "--save", "p")
    assert "no column 'kind'" in hetra.error("predict", "p", "-", stdin="id,size\na,1\n")
    assert "is a market" in hetra.error("predict", "m.db", "user.csv")
    assert "replace the input" in hetra.error("predict", "p", "user.csv", "-o", "p", status=2)

    head, bundle = (hetra.folder / "p").read_bytes().split(b"\n", 1)
    stored = json.loads(head)
    for change, rest, cause in [
        ({}, bundle[:-1], "cut off"),
        ({"version": 99}, bundle, "format version 99"),
        ({"parameters": stored["parameters"] | {"separations": [[1]]}}, bundle, "do not fit"),
        (
            {"search": stored["search"] | {"learnwares": [{"place": 9, "weight": 1, "missing_columns": []}]}},
            bundle,
            "does not hold",
        ),
    ]:
        (hetra.folder / "bad").write_bytes(json.dumps(stored | change).encode() + b"\n" + rest)
        assert cause in hetra.error("predict", "bad", "user.csv")


def test_the_stored_samples_keep_their_answers(hetra):
    expected = json.loads((SAMPLES / "answers.json").read_text())
    table = SAMPLES / "rows.csv"

    def same(found, name):
        assert found["predictions"] == [
            {key: pytest.approx(cell, rel=1e-9) if isinstance(cell, float) else cell for key, cell in row.items()}
            for row in expected[name]
        ]

    same(hetra.json("predict", SAMPLES / "predictor-1.bin", table, "--intervals"), "predictor-1.bin")
    (entry,) = hetra.json("market", "list", SAMPLES / "market-4.db")["learnwares"]
    assert (entry["target"], entry["classes"], entry["units"], entry["licence"]) == (
        "grade",
        ["low", "high"],
        {"size": "m2"},
        "CC0-1.0",
    )
    same(hetra.json("reuse", SAMPLES / "market-4.db", table, "--force", "--probabilities"), "market-4.db")
    for name in ("svm-2.json", "forest-2.json"):
        add = ["market", "add", "m.db", "--name", "n", "--replace", "--allow-rows", "--spec", SAMPLES / "spec-2.json"]
        assert hetra.json(*add, "--model", SAMPLES / name)["target"] == "big"
        same(hetra.json("reuse", "m.db", table, "--force", "--probabilities"), name)


def test_a_market_that_does_worse_than_no_market_is_pointed_out(hetra, shops):
    write_csv(
        hetra.folder / "few.csv", [row | {"sales": -3 * row["size"]} for row in shops[5:50]], ["size", "kind", "sales"]
    )
    assert "unhelpful_market" in hetra.json("reuse", "m.db", "user.csv", *LABELS, "--combine", "route")["note_kinds"]
