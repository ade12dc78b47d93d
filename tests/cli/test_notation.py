"""Amounts, dates, bands, missing values and names, as people write them. Log-likelihoods are lme4's."""

import csv
import datetime
import json
import os
import pty
import random
import subprocess
import unicodedata

import pytest
from conftest import ROOT, read_csv

TABLES = ROOT / "tests/inputs/tables"
PLAIN = "--max-subgroups 1 --covariance unstructured".split()
FIT = ["--domain", "g", "--response", "y", "--varying", "z", *PLAIN]
SITES = [*"--domain site --response y --global kind,flag,income,rate --varying x".split(), *PLAIN]


def fit(hetra, *arguments):
    return hetra.json("diffs", "fit", *arguments)


def write(hetra, xs, name="t.csv", separator=",", groups=None, quoting=csv.QUOTE_MINIMAL):
    """A table whose column x has these cells."""
    noise = random.Random(1)
    with open(hetra.folder / name, "w", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerow(["g", "z", "y", "x"])
        for k, x in enumerate(xs):
            group = groups[k % len(groups)] if groups else f"s{k % 8}"
            writer.writerow([group, round(noise.gauss(0, 1), 5), round(noise.gauss(k % 8 + k % 5, 1), 5), x])
    return name


def terms(result):
    return {term["term"]: term["estimate"] for term in result["global"]}


@pytest.mark.parametrize(
    ("files", "flags", "rows", "likelihood"),
    [
        (["missing-ids.csv"], "--global x", 235, -372.731),
        (["level-named-na.csv"], "--global x,reg", 240, -377.341),
        (["ids-whole.csv", "ids-with-point.csv"], "--global x --numeric-ids", 240, -378.536),
        (["stata-missing.csv"], "--global x --na .a", 238, -376.002),
    ],
)
def test_missing_values_and_ids(hetra, files, flags, rows, likelihood):
    result = fit(hetra, *(TABLES / name for name in files), *FIT, *flags.split())
    assert (result["rows"], len(result["domains"])) == (rows, 30)
    assert result["reml_log_likelihood"] == pytest.approx(likelihood, abs=1e-3)
    assert "assumed_missing" not in result["note_kinds"]


def test_each_doubt_names_its_flag(hetra):
    assert "--na .a" in hetra.error("diffs", "fit", TABLES / "stata-missing.csv", *FIT, "--global", "x")
    assert "--decimal" in hetra.error("diffs", "fit", TABLES / "dotted-thousands.csv", *SITES)
    both = [TABLES / "ids-whole.csv", TABLES / "ids-with-point.csv", *FIT]
    joined = fit(hetra, *both)
    assert len(joined["domains"]) == 30
    assert "'1.0' is taken as '1'; --spellings keep" in joined["notes"][0]
    assert len(fit(hetra, *both, "--spellings", "keep")["domains"]) == 60


def test_euros_and_timestamps_are_one_term(hetra):
    clean, euros, times = (fit(hetra, TABLES / f"{name}.csv", *SITES) for name in ("clean", "euros", "timestamps"))
    assert terms(euros) == terms(clean)
    assert "without the unit '€'" in euros["notes"][0]
    assert terms(times).keys() == terms(clean).keys()


def test_grouped_thousands(hetra):
    spec = hetra.json("spec", "create", TABLES / "spaced-thousands.csv", "--columns", "x,z", "-o", "s.json")
    assert (spec["columns"], spec["categories"]) == (["x", "z"], [])
    trained = hetra.json("train", TABLES / "target-thousands.csv", "--target", "y", "-o", "m.json")
    assert trained["task"] == "regression"
    (hetra.folder / "t.csv").write_text((TABLES / "dotted-thousands.csv").read_text().replace(".", ""))
    assert terms(fit(hetra, TABLES / "dotted-thousands.csv", *SITES, "--decimal", ",")) == terms(
        fit(hetra, "t.csv", *SITES)
    )


def swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


def clock(seconds):
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def day(days):
    return datetime.date(1970, 1, 1) + datetime.timedelta(days)


# How a whole number is written, what that then stands for as its multiple, and any flags.
SPELLINGS = {
    "pounds": (lambda n: f"£{n}", 1),
    "dollars and cents": (lambda n: f"${n / 4:,.2f}", 0.25),
    "a currency's code": (lambda n: f"EUR {n}", 1),
    "accounts": (lambda n: f"(${n:,}.00)", -1),
    "percent": (lambda n: f"{n / 8}%", 0.125),
    "kilograms": (lambda n: f"{n} kg", 1),
    "degrees": (lambda n: f"\u2212{n}°C", -1),
    "commas": (lambda n: f"{n:,}", 1),
    "spaces": (lambda n: f"{n:,}".replace(",", " "), 1),
    "narrow spaces": (lambda n: f"{n:,}".replace(",", "\u202f"), 1),
    "apostrophes": (lambda n: f"{n:,}".replace(",", "'"), 1),
    "full width": (lambda n: "".join(chr(0xFEE0 + ord(digit)) for digit in str(n)), 1),
    "dates": (lambda n: day(n).isoformat(), 1),
    "day first": (lambda n: f"{day(n):%d/%m/%Y}", 1),
    "month first": (lambda n: f"{day(n):%m/%d/%Y}", 1),
    "named months": (lambda n: f"{day(n):%B %d, %Y}", 1),
    "short years": (lambda n: f"{day(n):%d/%m/%y}", 1, "--date-order", "dmy"),
    "zones": (lambda n: f"{day(n)}T02:00:00+02:00", 1),
    "clocks": (clock, 1),
    "Python's durations": (lambda n: str(datetime.timedelta(minutes=n)), 60),
    "ISO's durations": (lambda n: f"PT{n // 60}M{n % 60}S", 1),
}
NUMBERS = random.Random(2).sample(range(500, 20_000), 120)


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_gives_the_plain_numbers_results(hetra, name):
    spell, factor, *flags = SPELLINGS[name]

    def results(xs, *more):
        found = fit(hetra, write(hetra, xs), *FIT, "--global", "x", "-o", "fit.json", *more)
        hetra("spec", "create", "t.csv", "--exclude", "g", "--size", 5, "-o", "s.json", *more)
        trained = hetra.json("train", "t.csv", "--target", "x", "--columns", "z", "-o", "m.json", *more)
        stored = [(hetra.folder / file).read_text() for file in ("s.json", "m.json")]
        return terms(found), trained["task"], stored, hetra("diffs", "predict", "fit.json", "t.csv", *more)

    assert results([*map(spell, NUMBERS), "", "NA"], *flags) == results([*(factor * n for n in NUMBERS), "", ""])


def test_a_table_with_decimal_commas_groups_by_points(hetra):
    expected = terms(fit(hetra, write(hetra, [n + 0.25 for n in NUMBERS]), *FIT, "--global", "x"))
    path = hetra.folder / write(hetra, [f"{n + 0.25:,} €" for n in NUMBERS], separator=";")
    path.write_text(swapped(path.read_text()))
    assert terms(fit(hetra, path, *FIT, "--global", "x")) == expected


@pytest.mark.parametrize(
    ("xs", "words"),
    [
        ([f"{n} {'kg' if n % 2 else 'lb'}" for n in NUMBERS], "one unit"),
        ([f"{'$' if n % 2 else '€'}{n}" for n in NUMBERS], "one unit"),
        ([f"{1 + n % 12:02}/{1 + n % 11:02}/2020" for n in NUMBERS], "--date-order"),
        ([*NUMBERS, "1,500"], "--decimal"),
        (["unknown", *NUMBERS], "--na unknown"),
        ([*(n / 7 for n in NUMBERS), "<0.01"], "--na"),
        ([*(day(n) for n in NUMBERS), "2021-02-30"], "not a date"),
    ],
)
def test_what_cannot_be_told_is_refused_with_its_remedy(hetra, xs, words):
    write(hetra, xs)
    assert words in hetra.error("diffs", "fit", "t.csv", *FIT, "--global", "x")
    assert words in hetra.error("spec", "create", "t.csv", "-o", "s.json")
    assert words.split()[0] in hetra.error("train", "t.csv", "--target", "x", "-o", "m.json")


@pytest.mark.parametrize(
    "levels",
    [
        ["18-24", "25-34", "65+"],
        ["0", "1", "2", "3+"],
        ["<5", "5\u201310", ">10"],
        ["(0, 10]", "(10, 20]", "(20, Inf]"],
        ["2WD", "4WD", "AWD"],
        ["1st", "2nd", "3rd"],
        ["36 months", "60 months"],
    ],
)
def test_bands_and_names_with_digits_are_categories(hetra, levels):
    found = fit(hetra, write(hetra, [levels[n % len(levels)] for n in NUMBERS]), *FIT, "--global", "x")
    assert len(terms(found)) == len(levels) - 1
    assert sorted(hetra.json("train", "t.csv", "--target", "x", "-o", "m.json")["classes"]) == sorted(levels)
    assert hetra.json("spec", "create", "t.csv", "-o", "s.json")["categories"] == ["g", "x"]


def test_the_sample_of_age_bands(hetra):
    assert "age[65+]" in terms(fit(hetra, TABLES / "age-bands.csv", *FIT, "--global", "x,age"))


def test_many_levels_that_start_with_digits_get_a_note(hetra):
    found = fit(hetra, write(hetra, [f"{n % 20} ± 3" for n in NUMBERS]), *FIT, "--global", "x")
    assert "cannot be read as numbers" in found["notes"][0]


def test_dates_and_durations_as_categories_and_times(hetra):
    write(hetra, [day(n % 3) for n in NUMBERS])
    assert list(terms(fit(hetra, "t.csv", *FIT, "--global", "x", "--categorical", "x"))) == [
        "x[1970-01-02]",
        "x[1970-01-03]",
    ]
    times = [*FIT, "--time", "x", "--errors", "ar1"]
    expected = fit(hetra, write(hetra, NUMBERS), *times)["reml_log_likelihood"]
    for spell in (clock, SPELLINGS["month first"][0], lambda n: f"{day(n):%Y%m%d}"):
        assert fit(hetra, write(hetra, map(spell, NUMBERS)), *times)["reml_log_likelihood"] == expected


@pytest.mark.parametrize(("first", "second"), [(day, str), (str, day), ("{} €".format, "${}".format)])
def test_a_column_keeps_its_kind_from_table_to_table(hetra, first, second):
    fit(hetra, write(hetra, map(first, NUMBERS)), *FIT, "--global", "x", "-o", "fit.json")
    write(hetra, map(second, NUMBERS), "u.csv")
    assert "another table" in hetra.error("diffs", "predict", "fit.json", "u.csv")
    assert "another table" in hetra.error("diffs", "fit", "t.csv", "u.csv", *FIT, "--global", "x")
    assert "another table" in hetra.error("spec", "create", "t.csv", "u.csv", "-o", "s.json")


def test_na_lists_the_only_missing_values(hetra):
    write(hetra, [*NUMBERS, -999, "-999.0", "?"])
    assert fit(hetra, "t.csv", *FIT, "--global", "x", "--na", "-999", "--na", "?")["dropped_rows"] == 3
    write(hetra, [*NUMBERS, "NA"])
    assert "'NA'" in hetra.error("diffs", "fit", "t.csv", *FIT, "--global", "x", "--na", "?")


def test_namibia(hetra):
    countries = ["ZA", "NA", "BW"]
    table = write(hetra, countries * 40, groups=[*countries, "KE", "TZ"])
    assumed = fit(hetra, table, *FIT, "--global", "x")
    assert (assumed["dropped_rows"], len(assumed["domains"])) == (40, 5)
    assert assumed["notes"][0].startswith("in 'g', 'NA' is taken as a name")
    assert assumed["notes"][1].startswith("in 'x', 'NA' is taken as missing")
    for flags, dropped, domains in [(["--na", ""], 0, 5), (["--na", "NA"], 56, 4)]:
        told = fit(hetra, table, *FIT, "--global", "x", *flags)
        assert (told["dropped_rows"], len(told["domains"])) == (dropped, domains)
        assert "assumed_missing" not in told["note_kinds"]


def test_a_quoted_na_among_quoted_numbers_is_missing(hetra):
    assert fit(hetra, write(hetra, [*NUMBERS, "NA"], quoting=csv.QUOTE_ALL), *FIT, "--global", "x")["dropped_rows"] == 1


def test_two_unicode_forms_are_one_name(hetra):
    names = ["Zürich", "Genève", "Łódź", "서울"]
    apart = [unicodedata.normalize("NFD", name) for name in names]
    levels = [n % 4 for n in NUMBERS]

    def results(forms):
        write(hetra, [forms[k % 2][level] for k, level in enumerate(levels)], groups=forms[0] + forms[1])
        found = fit(hetra, "t.csv", *FIT, "--global", "x", "-o", "fit.json")
        classes = hetra.json("train", "t.csv", "--target", "x", "-o", "m.json")["classes"]
        return terms(found), found["domains"], classes, hetra("diffs", "predict", "fit.json", "t.csv")

    expected = results([names, names])
    assert results([names, apart]) == expected
    # An earlier version stored names as they came.
    stored = json.dumps(json.loads((hetra.folder / "fit.json").read_text()), ensure_ascii=False)
    (hetra.folder / "fit.json").write_text(unicodedata.normalize("NFD", stored))
    assert hetra("diffs", "predict", "fit.json", "t.csv") == expected[-1]


def test_a_header_in_the_other_unicode_form(hetra):
    path = hetra.folder / write(hetra, NUMBERS)
    path.write_text(path.read_text().replace(",x", ",de\u0301bit"))
    assert len(terms(fit(hetra, path, *FIT, "--global", "d\u00e9bit"))) == 1


def on_terminal(hetra, *arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen([hetra.program, *arguments, "--quiet"], cwd=hetra.folder, stdout=theirs):
        os.close(theirs)
        return os.read(ours, 1 << 16).decode()


def test_control_characters_never_reach_a_terminal(hetra):
    evil = "a\x1b]0;title\x07\x9b2J\u202e"
    write(hetra, [f"{evil}{n % 2}" for n in NUMBERS], groups=[evil, evil.upper()])
    shown = []
    for command in [
        ["diffs", "fit", "t.csv", *FIT, "--global", "x", "--subgroups", "g", "-o", "fit.json"],
        ["diffs", "fit", "t.csv", *FIT, "--global", "x", "--json"],
        ["diffs", "fit", "t.csv", "--domain", "g", "--response", "x"],
        ["train", "t.csv", "--target", "x", "--columns", "z", "-o", "m.json"],
        ["spec", "create", "t.csv", "--columns", "z", "-o", evil],
        ["market", "add", "m.db", "--name", evil, "--description", "two\nlines", "--model", "m.json", "--spec", evil],
        ["market", "list", "m.db"],
        ["market", "search", "m.db", evil],
        ["reuse", "m.db", "t.csv", "-o", "out.csv"],
    ]:
        done = hetra.run(*command)
        shown.append(done.stdout + done.stderr)
    shown += [on_terminal(hetra, "reuse", "m.db", "t.csv"), on_terminal(hetra, "diffs", "predict", "fit.json", "t.csv")]
    for text in shown:
        assert "\\u001b" in text
        assert not set(text) & set("\x1b\x07\x9b\u202e")
    assert shown[6].count("\n") == 2
    assert read_csv(hetra.folder / "out.csv")[0]["learnware"] == evil
