"""What a market offers beyond a plain search: verdicts, bundles, labels, text, other programs' files, checks."""

import json
import random
import sqlite3
import statistics
from contextlib import closing

import pytest
from conftest import DIGITS, ROOT, needs, read_csv, write_csv

MODELS = ROOT / "tests" / "models"


def share_right(result, rows, target):
    return statistics.fmean(p["prediction"] == row[target] for p, row in zip(result["predictions"], rows, strict=True))


def test_noise_finds_no_match_and_is_predicted_only_by_force(hetra, market):
    generator = random.Random(0)
    pixels = list(read_csv(DIGITS)[0])[1:]
    write_csv(hetra.folder / "noise.csv", [{p: generator.randint(0, 16) for p in pixels} for _ in range(200)], pixels)
    hetra("spec", "create", "noise.csv", "-o", "need.json")
    for method in ("mixture", "subspace"):
        found = hetra.json("market", "search", market, "need.json", "--method", method, "-o", "bundle.db")
        assert (found["match"], found["learnwares"]) == (False, [])
        assert found["nearest"]
        assert found["distance"] > found["limit"]
    assert not (hetra.folder / "bundle.db").exists()
    assert "--force" in hetra.error("reuse", market, "noise.csv", "-o", "out.csv")
    forced = hetra.json("reuse", market, "noise.csv", "--force")
    assert (forced["match"], forced["uncovered_rows"]) == (False, 200)


def test_a_bundle_predicts_as_its_market_does_and_holds_only_the_models_found(hetra, market, method):
    hetra("spec", "create", "user.csv", "--exclude", "digit", "-o", "need.json")
    found = hetra.json("market", "search", market, "need.json", "--method", method, "-o", "bundle.db")
    expected = hetra("reuse", market, "user.csv", "--method", method)
    (hetra.folder / market).unlink()
    assert hetra("reuse", "bundle.db", "user.csv", "--method", method) == expected
    names = [entry["name"] for entry in hetra.json("market", "list", "bundle.db")["learnwares"]]
    assert names == sorted(entry["name"] for entry in found["learnwares"])
    assert method == "subspace" or "c" not in names
    assert hetra.json("market", "check", "bundle.db")["ok"]


def test_a_subspace_is_kept_for_each_choice_of_weights(hetra, market):
    search = ["market", "search", market, "spec.json", "--method", "subspace", "--sweeps", 30]
    given = [*search, "--component-weight", "r0c0=3"]
    results = [hetra.json(*arguments) for arguments in (search, given, given, [*search, "--weight-penalty", 1])]
    assert [result["cached"] for result in results] == [False, False, True, False]
    assert results[1]["component_weights"] == results[2]["component_weights"] == [3, 1, 1]
    assert sum(results[3]["component_weights"]) == pytest.approx(3)
    assert "COLUMN=WEIGHT" in hetra.error(*search, "--component-weight", "r0c0=x", status=2)


def test_labelled_rows_teach_the_users_own_labels(hetra, market):
    rows = [{**row, "word": ["zero", "one"][int(row["digit"])]} for row in read_csv(hetra.folder / "user.csv")]
    write_csv(hetra.folder / "few.csv", rows[::9], sorted(rows[0]))
    same = hetra.json("reuse", market, "user.csv", "--labelled", "few.csv", "--target", "digit")
    assert same["combination"] == "blend"
    other = hetra.json("reuse", market, "user.csv", "--labelled", "few.csv", "--target", "word")
    assert (other["combination"], other["labelled_error"]["route"]) == ("blend", 1)
    assert share_right(other, rows, "word") >= share_right(same, rows, "digit") > 0.9
    assert "go together" in hetra.error("reuse", market, "user.csv", "--labelled", "few.csv", status=2)
    assert "labelled rows" in hetra.error("reuse", market, "user.csv", "--combine", "stack", status=2)


@pytest.mark.parametrize("model", ["svm", "linear-svm", "forest"])
def test_text_columns_and_missing_cells_pass_through_every_command(hetra, model):
    if model == "forest":
        needs(hetra.json("info")["models"]["forest_training"], "XGBoost")
    generator = random.Random(1)

    def parcels(carriers, count):
        rows = []
        for i in range(count):
            carrier, kilos = generator.choice(carriers), generator.uniform(0, 10)
            late = "late" if (kilos > 5 or carrier == "mule") else "on time"
            rows.append({"id": f"p{i}", "carrier": carrier, "kilos": "NA" if i % 20 == 7 else kilos, "late": late})
        return rows

    theirs = parcels(["van", "bike", "mule"], 400)
    theirs[0]["carrier"] = theirs[1]["carrier"] = "zeppelin"
    theirs[2]["late"] = ""
    write_csv(hetra.folder / "theirs.csv", theirs, list(theirs[0]))
    assert hetra.json("train", "theirs.csv", "--target", "late", "--model", model, "-o", "m")["dropped_rows"] == 1
    assert hetra.json("spec", "create", "theirs.csv", "--exclude", "late", "-o", "s.json")["filled_cells"] == 20
    assert json.loads((hetra.folder / "s.json").read_text())["columns"] == [
        "carrier=bike",
        "carrier=mule",
        "carrier=van",
        "kilos",
    ]
    hetra("market", "add", "m.db", "--name", "parcels", "--model", "m", "--spec", "s.json")
    assert hetra.json("market", "list", "m.db")["learnwares"][0]["columns"] == ["carrier", "kilos"]

    mine = parcels(["mule", "Van"], 200)
    mine[0]["carrier"] = "rocket"
    write_csv(hetra.folder / "mine.csv", mine, ["kilos", "carrier"])
    result = hetra.json("reuse", "m.db", "mine.csv")
    assert result["learnwares"][0]["missing_columns"] == []
    assert share_right(result, mine, "late") > 0.9


@pytest.mark.parametrize("name", ["three_classes.ubj", "labels.onnx"])
def test_another_programs_model_is_checked_and_reused(hetra, name):
    if name.endswith("onnx"):
        needs(hetra.json("info")["models"]["onnx"], "ONNX Runtime")
    expected = json.loads((MODELS / "expected.json").read_text())
    write_csv(hetra.folder / "t.csv", [dict(zip("zyx", row, strict=True)) for row in expected["rows"]], list("zyx"))
    hetra("spec", "create", "t.csv", "--columns", "z,y", "-o", "s.json")
    add = ["market", "add", "m.db", "--name", "theirs", "--model", MODELS / name, "--spec", "s.json"]
    assert "takes 3 inputs" in hetra.error(*add)
    hetra("spec", "create", "t.csv", "-o", "s.json")
    hetra(*add)
    predictions = hetra.json("reuse", "m.db", "t.csv", "--columns", "x,y,z")["predictions"]
    assert [p["prediction"] for p in predictions] == expected["models"][name]["values"]


def test_the_peers_specifications_serve_in_a_market(hetra, shared):
    specs = shared / "reference" / "learnware"
    peers = json.loads((specs / "expected.json").read_text())
    hetra("train", shared / "data/anuran.csv.gz", "--target", "Family", "--columns", "MFCC*", "-o", "m.json")
    for family in ("hylidae", "leptodactylidae"):
        hetra("market", "add", "m.db", "--name", family, "--model", "m.json", "--spec", specs / f"anuran_{family}.json")
    found = hetra.json("market", "search", "m.db", specs / "anuran_all.json")
    assert [match["name"] for match in found["learnwares"]] == ["leptodactylidae", "hylidae"]
    assert found["learnwares"][0]["weight"] == pytest.approx(peers["mixture"]["weights"][1], abs=0.06)
    hetra("spec", "create", shared / "data/anuran.csv.gz", "--columns", "MFCC*", "--size", 5, "-o", "ours.json")
    assert "scale" in hetra.error("spec", "compare", "ours.json", specs / "anuran_all.json")


def test_check_names_each_damaged_learnware(hetra, market):
    assert hetra.json("market", "check", market) == {"ok": True, "learnwares": 3, "problems": []}
    with closing(sqlite3.connect(hetra.folder / market)) as database, database:
        database.execute("UPDATE learnwares SET model = substr(model, 1, 99) WHERE name = 'a'")
        database.execute("UPDATE learnwares SET spec = substr(spec, 1, 2000) WHERE name = 'c'")
    result = hetra.run("market", "check", market, "--json")
    assert result.returncode == 1
    model, spec = json.loads(result.stdout)["problems"]
    assert "'a' in market.db is damaged" in model
    assert "'c' in market.db is damaged" in spec
    assert [entry["name"] for entry in hetra.json("market", "list", market, "--name", "[ab]")["learnwares"]] == [
        "a",
        "b",
    ]
    hetra("market", "remove", market, "c")
