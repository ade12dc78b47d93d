"""Ids and levels that differ only in their spelling."""

import random

import pytest

FIT = ["--formula", "y ~ x + arm + (1 | site) + (1 | rater)", "--max-subgroups", "1"]
FULL_WIDTH = "\uff21\uff22\uff23"
SITES = ["North Bay", "São Paulo", "7", "Zug", FULL_WIDTH, "k2"]
RESPELT = {"North Bay": "north  bay", "São Paulo": "SÃO\u00a0PAULO", "7": "7.0", FULL_WIDTH: "ABC", "k2": "k 2"}
RESPELT |= {"placebo": "Placebo", "Ann Lee": "ann lee"}


def table(names=None, every=1):
    """With the other names in each so-manieth row."""
    draw, lines = random.Random(0), ["site,rater,arm,x,y"]
    for i in range(120):
        cells = [SITES[i % 6], draw.choice(["Ann Lee", "Bo", "Cy", "Di"]), draw.choice(["placebo", "treated"])]
        x = draw.gauss(0, 1)
        y = x + i % 6 + len(cells[1]) / 3 + (cells[2] == "treated") + draw.gauss(0, 1)
        if i // 6 % every == every - 1:
            cells = [(names or {}).get(cell, cell) for cell in cells]
        lines.append(",".join([*cells, f"{x:.3f}", f"{y:.3f}"]))
    return "\n".join(lines) + "\n"


def fit(hetra, text, *flags):
    return hetra.json("diffs", "fit", "-", *FIT, *flags, stdin=text)


def test_a_fit_joins_spellings_and_says_so(hetra):
    clean, mixed = fit(hetra, table()), fit(hetra, table(RESPELT, 2))
    assert mixed["log_likelihood"] == pytest.approx(clean["log_likelihood"])
    assert [domain["name"] for domain in mixed["domains"]] == SITES
    assert (
        "in 'site', 'north  bay' is taken as 'North Bay'; --spellings keep keeps such spellings apart" in mixed["notes"]
    )
    assert len(fit(hetra, table(RESPELT, 2), "--spellings", "keep")["domains"]) == 11


def test_prediction_and_calibration_find_the_models_spelling(hetra):
    fit(hetra, table(), "-o", "model.json")
    for name, text in {"clean.csv": table(), "other.csv": table(RESPELT | {"7": "007", "k2": "K2"})}.items():
        (hetra.folder / name).write_text(text)
    for calibrates in (False, True):
        clean, other = (
            hetra.json("diffs", "predict", "model.json", name, *["--calibrate", name] * calibrates)
            for name in ("clean.csv", "other.csv")
        )
        assert (other["predictions"], other["new_domain_rows"]) == (clean["predictions"], 0)


@pytest.mark.parametrize(
    ("first", "second", "flags"),
    [
        ("AA", "Aa", ["--spellings", "join"]),
        ("aB3x", "Ab3X", ["--spellings", "join"]),
        ("X YZ", "XY Z", ["--spellings", "join"]),
        ("01", "1", ["--numeric-ids"]),
        ("1.1", "1.10", ["--numeric-ids"]),
    ],
)
def test_spellings_that_may_be_two_things_stop_the_command(hetra, first, second, flags):
    text = table({"Zug": first, "k2": second})
    for command in (["diffs", "fit", "-", *FIT], ["spec", "create", "-"], ["train", "-", "--target", "site"]):
        message = hetra.error(*command, *["--categorical", "site"], "-o", "out.json", stdin=text)
        assert f"'{first}' and '{second}' may be one name or two; give {' '.join(flags)}" in message
    assert len(fit(hetra, text, *flags)["domains"]) == 5
    apart = fit(hetra, text, "--spellings", "keep", "-o", "model.json")
    assert apart["log_likelihood"] == pytest.approx(fit(hetra, table())["log_likelihood"])
    # A model that has both keeps them apart without the flag.
    fit(hetra, table(), "-o", "clean.json")
    found = hetra.json("diffs", "predict", "model.json", "-", stdin=text)["predictions"]
    expected = hetra.json("diffs", "predict", "clean.json", "-", stdin=table())["predictions"]
    assert [row["prediction"] for row in found] == pytest.approx([row["prediction"] for row in expected])


def test_files_of_sums_with_two_spellings_are_not_pooled_in_silence(hetra):
    flags = ["--formula", "y ~ x + (1 | site)"]
    hetra("diffs", "summarise", "-", *flags, "-o", "a.jsonl", stdin=table())
    hetra("diffs", "summarise", "-", *flags, "-o", "b.jsonl", stdin=table({"Zug": "ZUG"}).replace(".", "1."))
    assert "'Zug' and 'ZUG' were read apart" in hetra.error("diffs", "fit", "a.jsonl", "b.jsonl")
    assert len(hetra.json("diffs", "fit", "a.jsonl", "b.jsonl", "--spellings", "keep")["domains"]) == 7


@pytest.mark.parametrize("names", [{}, {"Zug": "AA", "k2": "Aa"}])
def test_a_learnware_gets_its_own_levels(hetra, names):
    flags = ["-", "--categorical", "site", "--spellings", "keep"]
    hetra("train", *flags, "--target", "y", "--model", "linear-svm", "-o", "model.json", stdin=table(names))
    hetra("spec", "create", *flags, "--exclude", "y", "--size", "4", "-o", "spec.json", stdin=table(names))
    hetra("market", "add", "m.db", "--name", "m", "--model", "model.json", "--spec", "spec.json")
    expected = hetra.json("reuse", "m.db", "-", "--spellings", "keep", stdin=table(names))["predictions"]
    found = hetra.json("reuse", "m.db", "-", stdin=table(RESPELT | names))["predictions"]
    assert [row["prediction"] for row in found] == pytest.approx([row["prediction"] for row in expected])
