"""Columns under other names and in other units."""

import random

import pytest
from conftest import needs, write_csv

FOOT = 0.3048


@pytest.fixture
def flats(hetra):
    """m.db has a model in square feet and degrees Fahrenheit. Returns its predictions for theirs.csv."""
    needs(hetra.json("info")["units"], "UDUNITS-2")
    generator = random.Random(0)
    rows = [
        {
            "floor_area": generator.gauss(1400, 300),
            "warmth": generator.gauss(68, 5),
            "age": generator.uniform(0, 80),
            "roof": generator.choice(["flat", "tiled"]),
        }
        for _ in range(300)
    ]
    for row in rows:
        row["rent"] = row["floor_area"] + 10 * row["warmth"] - 5 * row["age"] + 99 * (row["roof"] == "flat")
    write_csv(hetra.folder / "theirs.csv", rows, list(rows[0]))
    metric = [row | {"floor_area": row["floor_area"] * FOOT**2, "warmth": (row["warmth"] - 32) / 1.8} for row in rows]
    write_csv(hetra.folder / "metric.csv", metric, list(rows[0]))
    text = (hetra.folder / "theirs.csv").read_text()
    (hetra.folder / "spaced.csv").write_text(text.replace("floor_area", "Floor area").replace("roof", "roof_type"))
    add(hetra, "imperial", "theirs.csv", "ft2", "degF", "--target-unit", "USD/month")
    return predicted(hetra, "theirs.csv")


def add(hetra, name, table, area, warmth, *flags):
    hetra("train", table, "--target", "rent", "--model", "linear-svm", "-o", "m.json")
    hetra(
        "spec",
        "create",
        table,
        "--exclude",
        "rent",
        "--unit",
        f"floor_area={area}",
        "--unit",
        f"warmth={warmth}",
        "-o",
        "s.json",
    )
    hetra("market", "add", "m.db", "--name", name, "--model", "m.json", "--spec", "s.json", *flags)


def predicted(hetra, table, *flags, market="m.db"):
    return [row["prediction"] for row in hetra.json("reuse", market, table, *flags)["predictions"]]


def note(found, kind):
    return " ".join(text for text, own in zip(found["notes"], found["note_kinds"], strict=True) if own == kind)


METRIC = ["--unit", "floor_area=m2", "--unit", "Warmth = degC"]


def test_units_are_converted_in_reuse_search_bundles_and_predictors(hetra, flats):
    assert predicted(hetra, "metric.csv", *METRIC, "--save", "p") == pytest.approx(flats, rel=1e-12)
    assert [row["prediction"] for row in hetra.json("predict", "p", "metric.csv")["predictions"]] == pytest.approx(
        flats, rel=1e-12
    )
    hetra("spec", "create", "metric.csv", "--exclude", "rent", *METRIC, "-o", "need.json")
    assert hetra.json("market", "search", "m.db", "need.json", "-o", "b.db")["match"]
    assert predicted(hetra, "metric.csv", *METRIC, market="b.db") == pytest.approx(flats, rel=1e-12)
    assert predicted(hetra, "theirs.csv", "--unit", "rent=USD/year") == pytest.approx([12 * rent for rent in flats])
    assert hetra.json("spec", "compare", "s.json", "need.json", "--blend-kernels")["mmd2"] < 1e-3


def test_learnwares_in_different_units_serve_one_user(hetra, flats):
    add(hetra, "metric", "metric.csv", "m^2", "celsius")
    found = hetra.json("reuse", "m.db", "metric.csv", *METRIC)
    assert [entry["weight"] for entry in found["learnwares"]] == pytest.approx([0.5, 0.5], abs=0.2)
    assert [row["prediction"] for row in found["predictions"]] == pytest.approx(flats, rel=2e-3)
    add(hetra, "odd", "metric.csv", "kg", "degC")
    assert "odd" in note(hetra.json("reuse", "m.db", "metric.csv", *METRIC), "assumed_units")


def test_values_in_another_unit_are_pointed_out(hetra, flats):
    same = hetra.json("reuse", "m.db", "theirs.csv")
    assert "'floor_area' in ft2" in note(same, "assumed_units")
    assert not {"far_values", "filled_columns", "similar_names"} & set(same["note_kinds"])
    far = note(hetra.json("reuse", "m.db", "metric.csv", "--force"), "far_values")
    assert [name for name in ("floor_area", "warmth", "age") if f"'{name}'" in far] == ["floor_area", "warmth"]
    assert "another unit" in hetra.error("reuse", "m.db", "metric.csv")


def test_a_near_name_is_suggested_and_can_be_renamed(hetra, flats):
    assert "filled in, above all 'floor_area'" in hetra.error("reuse", "m.db", "spaced.csv")
    found = hetra.json("reuse", "m.db", "spaced.csv", "--force")
    assert note(found, "filled_columns").endswith("floor_area, roof")
    assert "--rename 'Floor area=floor_area'" in note(found, "similar_names")
    assert "--rename roof_type=roof" in note(found, "similar_names")
    renames = ["--rename", "Floor area=floor_area", "--rename", "roof_type=roof"]
    assert predicted(hetra, "spaced.csv", *renames, "--unit", "Floor area=ft2", "--save", "p") == flats
    for table in ("spaced.csv", "theirs.csv"):
        assert [row["prediction"] for row in hetra.json("predict", "p", table)["predictions"]] == flats

    hetra("spec", "create", "spaced.csv", "--exclude", "rent", "-o", "need.json")
    assert "similar_names" in hetra.json("market", "search", "m.db", "need.json")["note_kinds"]
    assert hetra.json("market", "search", "m.db", "need.json", *renames)["learnwares"][0]["missing_columns"] == []
    assert "--rename 'Floor area=floor_area'" in hetra.error("reuse", "m.db", "spaced.csv", "--columns", "Floor area")


def test_a_column_is_recognised_by_its_values(hetra, flats):
    text = (hetra.folder / "theirs.csv").read_text()
    (hetra.folder / "t.csv").write_text(text.replace("age", "Baujahre").replace("roof", "Dach"))
    hetra("spec", "create", "t.csv", "-o", "need.json")
    for command in (["reuse", "m.db", "t.csv"], ["market", "search", "m.db", "need.json"]):
        advice = note(hetra.json(*command), "similar_names")
        assert ("--rename Baujahre=age" in advice, "--rename Dach=roof" in advice, "rent" in advice) == (
            True,
            True,
            False,
        )


def test_levels_under_other_names_stop_until_they_are_renamed(hetra, flats):
    text = (hetra.folder / "theirs.csv").read_text()
    (hetra.folder / "t.csv").write_text(text.replace("flat", "F").replace("tiled", "T"))
    (hetra.folder / "both.csv").write_text(
        text.replace("tiled", "T", 50).replace("tiled", "a:b", 50).replace("roof", "top")
    )
    renames = ["--rename", "roof:F=flat", "--rename", "roof:T=tiled"]
    assert " ".join(renames) in hetra.error("reuse", "m.db", "t.csv")
    assert predicted(hetra, "t.csv", *renames, "--save", "p") == flats
    assert [row["prediction"] for row in hetra.json("predict", "p", "t.csv")["predictions"]] == flats
    joined = ["--rename", "top=roof", "--rename", "top:t=tiled", "--rename", "roof:a:b=tiled"]
    assert predicted(hetra, "both.csv", *joined) == flats

    hetra("spec", "create", "t.csv", "--exclude", "rent", "-o", "need.json")
    search = ["market", "search", "m.db", "need.json"]
    assert (hetra.json(*search)["match"], hetra.json(*search)["far_columns"]) == (False, ["roof"])
    assert hetra.json(*search, *renames)["match"]
    assert "no level 'roof=X'" in hetra.error(*search, "--rename", "roof:X=flat")


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--unit", "floor_area=square feet"], 2, "no unit that UDUNITS-2 knows"),
        (["--unit", "floor_area=nmi2"], 2, "'nmi' would be read as a prefix and another unit"),
        (["--unit", "floor_area=L/100km"], 2, "write L/(100 km)"),
        (["--unit", "floor_area=J/kg K"], 2, "write J/(kg K)"),
        (["--unit", "floor_area=m2.rad"], 1, "has an angle"),
        (["--unit", "floor_area"], 2, "COL=UNIT"),
        (["--unit", "floor_area=kg"], 1, "'ft2' and 'kg' are not units of one quantity"),
        (["--unit", "rent=EUR/month"], 1, "not units of one quantity"),
        (["--unit", "floor_aera=m2"], 1, "the nearest is 'floor_area'"),
        (["--unit", "roof=m"], 1, "a category"),
        (["--rename", "agee=years"], 1, "the nearest name is 'age'"),
        (["--rename", "age=warmth"], 1, "another column has that name"),
    ],
)
def test_a_wrong_unit_or_name_is_refused_with_its_cause(hetra, flats, flags, status, cause):
    assert cause in hetra.error("reuse", "m.db", "theirs.csv", *flags, status=status)
