"""Files of sums give the fit of the pooled rows, and hold no row."""

import json
import random
import shutil

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, ROOT, read_csv, write_csv

FLAGS = "--domain country --response life_expectancy --global continent,log_gdp --varying year".split()
FORMULA = [
    "--formula",
    "log(life_expectancy) ~ continent * log_gdp + poly(decades, 2, raw = TRUE) + year + (year || country)",
]


def agreeing(value, tolerance=1e-5):
    if isinstance(value, dict):
        return {key: agreeing(item, tolerance) for key, item in value.items()}
    if isinstance(value, list):
        return [agreeing(item, tolerance) for item in value]
    return pytest.approx(value, rel=tolerance, abs=tolerance / 100) if isinstance(value, float) else value


def estimates(fit):
    keys = ("rows", "log_likelihood", "noise_variance", "effect_covariance", "global", "subgroups", "dropped_terms")
    return {key: fit[key] for key in keys} | {"domains": {each["name"]: each for each in fit["domains"]}}


@pytest.fixture
def sites(hetra):
    """The first has one continent, which is not the reference. The others share their countries, and one shouts."""
    rows = read_csv(GAPMINDER)
    write_csv(hetra.folder / "a.csv", [row for row in rows if row["continent"] == "Europe"], list(rows[0]))
    for name, is_early in (("b", True), ("c", False)):
        own = [row for row in rows if row["continent"] != "Europe" and (int(row["year"]) < 1980) == is_early]
        write_csv(hetra.folder / f"{name}.csv", own, list(rows[0])[::-1])
    header, body = (hetra.folder / "c.csv").read_text().split("\n", 1)
    (hetra.folder / "c.csv").write_text(header.upper() + "\n" + body)


@pytest.mark.parametrize(
    "model", [FLAGS, FORMULA, [*GAPMINDER_FIT, "--subgroups", "continent"]], ids=["flags", "formula", "given"]
)
def test_parts_give_the_fit_of_the_pooled_rows(hetra, sites, model):
    for name in "abc":
        hetra("diffs", "summarise", f"{name}.csv", *model, "-o", name)
    pooled = estimates(hetra.json("diffs", "fit", GAPMINDER, *model, "-o", "rows.json"))
    assert estimates(hetra.json("diffs", "fit", *"abc", "-o", "parts.json")) == agreeing(pooled)
    assert estimates(hetra.json("diffs", "fit", *"abc", *model)) == agreeing(pooled)
    found, known = (
        hetra.json("diffs", "predict", f"{name}.json", GAPMINDER)["predictions"] for name in ("parts", "rows")
    )
    assert found == agreeing(known)


def test_new_rows_join_old_sums(hetra, sites):
    hetra("diffs", "summarise", "a.csv", "b.csv", *FLAGS, "-o", "old.gz")
    pooled = estimates(hetra.json("diffs", "fit", GAPMINDER, *FLAGS))
    assert estimates(hetra.json("diffs", "fit", "old.gz", "c.csv")) == agreeing(pooled)
    assert hetra.json("diffs", "summarise", "old.gz", "c.csv", "-o", "new")["rows"] == 1704
    assert estimates(hetra.json("diffs", "fit", "new")) == agreeing(pooled)


def test_subgroups_are_tested_on_held_out_thirds(hetra):
    hetra(
        "diffs",
        "simulate",
        "--domains",
        60,
        "--global",
        1,
        "--varying",
        2,
        "--subgroups",
        2,
        "--separation",
        5,
        "-o",
        "t.csv",
    )
    model = "--domain domain --response y --global x* --varying z*".split()
    hetra("diffs", "summarise", "t.csv", *model, "-o", "part")
    assert hetra.json("diffs", "fit", "part")["held_out"] == agreeing(
        hetra.json("diffs", "fit", "t.csv", *model)["held_out"]
    )


def test_small_domains_and_single_values_stay_at_the_site(hetra):
    draw = random.Random(0)
    sizes = {"ward1": 9, "ward2": 12, "hidden": 4}
    kinds = {"ward1": "baaaaaaaa", "ward2": "ab" * 6, "hidden": ["secret"] * 4}
    rows = [
        {"d": name, "k": kinds[name][i], "x": 1000 + draw.random(), "y": 50 + draw.random()}
        for name, size in sizes.items()
        for i in range(size)
    ]
    write_csv(hetra.folder / "t.csv", rows, "dkxy")
    summarise = "diffs summarise t.csv --domain d --response y --global k,x -o part".split()
    found = hetra.json(*summarise)
    assert [found[key] for key in ("domains", "rows", "withheld_domains", "withheld_rows")] == [2, 21, 1, 4]
    assert found["pooled_terms"] == ["k[a]", "k[b]"]
    assert found["note_kinds"] == ["small_domains", "rare_levels"]
    text = (hetra.folder / "part").read_text()
    assert not [
        word for word in ("hidden", "secret", *(str(row[name])[:9] for row in rows for name in "xy")) if word in text
    ]
    assert [json.loads(line)["thirds"] for line in text.splitlines()[1:]] == [[], []]
    assert hetra.json(*summarise, "--min-rows", 4)["withheld_domains"] == 0
    assert "'k[a]' stands out in only 7 of the rows" in hetra.error(*summarise, "--min-rows", 8)
    assert "nothing is left" in hetra.error(*summarise, "--min-rows", 13)


@pytest.mark.parametrize(
    ("model", "named", "reason"),
    [
        ([*FLAGS, "--time", "year"], "--time", "depend on the correlation"),
        (["--formula", "year ~ (1 | country)", "--family", "poisson"], "--family poisson", "depends on the estimates"),
        (["--formula", "log_gdp ~ poly(year, 2) + (1 | country)"], "poly(year, 2)", "come from all rows"),
    ],
)
def test_a_model_that_needs_the_rows_is_refused_with_the_reason(hetra, model, named, reason):
    error = hetra.error("diffs", "summarise", GAPMINDER, *model, "-o", "part", status=2)
    assert named in error
    assert reason in error


def test_parts_that_do_not_belong_together_are_refused(hetra, sites):
    hetra("diffs", "summarise", "a.csv", *FLAGS, "-o", "a")
    hetra("diffs", "summarise", "b.csv", *GAPMINDER_FIT, "-o", "b")
    hetra("diffs", "summarise", "b.csv", *FLAGS, "--categorical", "year", "--min-rows", 1, "-o", "levels")
    shutil.copy(hetra.folder / "a", hetra.folder / "copy")
    assert "b summarises another model" in hetra.error("diffs", "fit", "a", "b")
    assert "levels: the column 'year'" in hetra.error("diffs", "fit", "a", "levels")
    assert "count twice" in hetra.error("diffs", "fit", "a", "copy")
    assert "not those of the summaries" in hetra.error("diffs", "fit", "a", *GAPMINDER_FIT, status=2)
    assert "a file of summaries" in hetra.error("spec", "create", "a", "-o", "s.json")
    assert "a" in hetra.error("diffs", "summarise", "a", "c.csv", "-o", "a", status=2)


def test_the_stored_sample_opens_and_a_damaged_one_does_not(hetra):
    sample = ROOT / "tests/formats/summaries-1.jsonl"
    rows = [row for row in read_csv(GAPMINDER) if row["country"] < "Bf"]
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    assert estimates(hetra.json("diffs", "fit", sample)) == agreeing(
        estimates(hetra.json("diffs", "fit", "t.csv", *FLAGS))
    )
    whole = sample.read_text()
    lines = whole.splitlines(keepends=True)
    for content in (whole[:-40], "".join(lines[:-1]), whole + whole, whole.replace('"version":1', '"version":99')):
        (hetra.folder / "bad").write_text(content)
        assert "cannot use bad as a file of summaries" in hetra.error("diffs", "fit", "bad")
