"""A learnware says what it predicts, and a match never mixes targets in silence."""

import random
import shutil

import pytest
from conftest import ROOT, read_csv, write_csv


@pytest.fixture
def orders(hetra):
    """Models of several targets over the same two columns, and a function that adds one."""
    generator = random.Random(0)
    rows = [{"mass": generator.uniform(1, 9), "distance": generator.uniform(10, 90)} for _ in range(300)]
    for row in rows:
        price = 100 + 20 * row["mass"]
        late = row["distance"] > 50
        row |= {
            "price": price,
            "cost": price,
            "days": row["distance"] / 10,
            "late": int(late),
            "state": ["early", "late"][late],
        }
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    write_csv(hetra.folder / "few.csv", rows[:20], ["mass", "distance", "price", "cost"])
    hetra("spec", "create", "t.csv", "--columns", "mass,distance", "-o", "s.json")

    def add(target, *flags):
        hetra(
            "train", "t.csv", "--columns", "mass,distance", "--target", target, "--model", "linear-svm", "-o", "m.json"
        )
        return hetra.json(
            "market", "add", "m.db", "--name", f"of-{target}", "--model", "m.json", "--spec", "s.json", *flags
        )

    return add


def largest_error(hetra, column, *flags):
    found = hetra.json("reuse", "m.db", "t.csv", "--columns", "mass,distance", *flags)["predictions"]
    return max(
        abs(p["prediction"] - float(row[column]))
        for p, row in zip(found, read_csv(hetra.folder / "t.csv"), strict=True)
    )


def test_declared_targets_are_never_mixed(hetra, orders):
    orders("price", "--target", "price", "--licence", "CC0-1.0")
    orders("days", "--target", "lead time")
    for command in (["reuse", "m.db", "t.csv"], ["market", "search", "m.db", "s.json", "-o", "b.db"]):
        assert "'lead time' (of-days), 'price' (of-price); --target selects" in hetra.error(*command)
    assert largest_error(hetra, "price", "--target", "PRICE") < 6
    assert largest_error(hetra, "days", "--target", "lead time") < 0.3
    assert "they predict 'lead time'" in hetra.error("reuse", "m.db", "t.csv", "--target", "weight")
    assert not hetra.json("market", "search", "m.db", "s.json", "--target", "weight")["match"]

    hetra("market", "search", "m.db", "s.json", "--target", "price", "-o", "b.db")
    (entry,) = hetra.json("market", "list", "b.db")["learnwares"]
    assert (entry["target"], entry["task"], entry["classes"], entry["licence"]) == (
        "price",
        "regression",
        [],
        "CC0-1.0",
    )
    assert largest_error(hetra, "price", "--labelled", "few.csv", "--target", "price") < 6


def test_targets_from_training_stop_too_unless_they_are_said_to_be_one(hetra, orders):
    assert [orders(name)["target"] for name in ("price", "cost")] == ["price", "cost"]
    assert "'cost' (of-cost), 'price' (of-price)" in hetra.error("reuse", "m.db", "t.csv", "--force")
    assert largest_error(hetra, "price", "--mix-targets") < 6
    assert "mixed_targets" not in hetra.json("reuse", "m.db", "t.csv", "--target", "cost")["note_kinds"]
    orders("days")
    found = hetra.json("reuse", "m.db", "t.csv", "--mix-targets")
    assert (found["left_out"], "left_out" in found["note_kinds"]) == (["of-days"], True)


def test_a_rival_outside_the_match_is_named(hetra, orders):
    orders("price")
    rows = [row for row in read_csv(hetra.folder / "t.csv") if float(row["mass"]) > 8]
    write_csv(hetra.folder / "far.csv", [row | {"mass": 50 + float(row["mass"])} for row in rows], ["mass", "distance"])
    hetra("spec", "create", "far.csv", "-o", "s.json")
    orders("days")
    found = hetra.json("reuse", "m.db", "t.csv")
    assert [entry["target"] for entry in found["learnwares"]] == ["price"]
    assert any("other learnwares with these columns predict 'days'" in note for note in found["notes"])


def test_labelled_rows_may_name_the_target_in_their_own_way(hetra, orders):
    orders("price", "--target", "list price")
    assert largest_error(hetra, "cost", "--labelled", "few.csv", "--target", "cost") < 6
    orders("days", "--target", "lead time")
    assert "different targets" in hetra.error("reuse", "m.db", "t.csv", "--labelled", "few.csv", "--target", "cost")
    assert largest_error(hetra, "cost", "--labelled", "few.csv", "--target", "cost", "--rename", "cost=list price") < 6


def test_numbered_classes_beside_words_stop_until_they_are_named(hetra, orders):
    orders("late", "--target", "state")
    orders("state")
    assert "'0, 1' (of-late), 'early, late' (of-state)" in hetra.error("reuse", "m.db", "t.csv")
    orders("late", "--target", "state", "--classes", "Early,Late", "--replace")
    assert "in different ways" in hetra.error("reuse", "m.db", "t.csv")

    assert orders("late", "--target", "state", "--classes", "early,late", "--replace")["classes"] == ["early", "late"]
    found = hetra.json("reuse", "m.db", "t.csv", "--name", "of-late")
    right = [
        p["prediction"] == row["state"]
        for p, row in zip(found["predictions"], read_csv(hetra.folder / "t.csv"), strict=True)
    ]
    assert sum(right) > 285
    assert "mixed_targets" not in hetra.json("reuse", "m.db", "t.csv")["note_kinds"]
    add = ["market", "add", "m.db", "--name", "x", "--model", "m.json", "--spec", "s.json", "--classes"]
    assert "has the classes 0, 1" in hetra.error(*add, "a,b,c")
    assert "'a' twice" in hetra.error(*add, "a,a", status=2)


def test_two_ways_to_say_no_and_yes_stop(hetra, orders):
    orders("late", "--target", "state", "--classes=-1,1")
    orders("state", "--classes", "0,1")
    assert "'-1, 1' (of-late), '0, 1' (of-state)" in hetra.error("reuse", "m.db", "t.csv")


def test_a_classifier_beside_a_regression_is_routed_only_on_request(hetra, orders):
    orders("late", "--target", "delay")
    orders("days", "--target", "delay")
    assert "the classifier 'of-late' and the regression 'of-days'" in hetra.error("reuse", "m.db", "t.csv")
    assert hetra.json("reuse", "m.db", "t.csv", "--mix-targets")["combination"] == "route"


def test_a_learnware_without_a_target_keeps_working(hetra):
    shutil.copy(ROOT / "tests/formats/market-3.db", hetra.folder / "m.db")
    (hetra.folder / "t.csv").write_text("size,größe\n1,10\n5,30\n1,11\n5,29\n")
    assert {(entry["target"], entry["task"]) for entry in hetra.json("market", "list", "m.db")["learnwares"]} == {
        (None, None)
    }
    found = hetra.json("reuse", "m.db", "t.csv", "--force", "--target", "kind")
    assert [row["prediction"] for row in found["predictions"]] == ["small", "large"] * 2
    assert "assumed_target" in found["note_kinds"]
