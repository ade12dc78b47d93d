"""Every command reads a table the same, however it was saved."""

import gzip
import json
import shutil

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, ROOT, read_csv

SAMPLES = ROOT / "tests" / "tables"
ROWS = [line.split(",") for line in GAPMINDER.read_text().replace("Albania", "Shqipëria").splitlines()[:61]]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


SAVED = {
    "german": (text(ROWS, ";", "\r\n").replace(".", ",").encode("cp1252"), "windows-1252"),
    "unicode text": (text(ROWS, "\t", "\r\n").encode("utf-16"), "utf-16"),
    "marked": (text([[f' "{cell}" ' for cell in row] for row in ROWS]).encode("utf-8-sig"), None),
    "titled": (("Life, by country,,,,\n,,,,,\n" + text(ROWS, end="\n\n")).encode(), None),
    "pandas": (text([[str(i - 1) if i else "", *row] for i, row in enumerate(ROWS)]).encode(), None),
    "write.table": (text([[str(i)] * (i > 0) + row for i, row in enumerate(ROWS)], "\t").encode(), None),
    "gzip": (gzip.compress(text(ROWS).encode("latin-1")), "latin1"),
}


def results(hetra, *flags):
    fit = ["diffs", "fit", "t.csv", *GAPMINDER_FIT, *flags]
    hetra(*fit, "-o", "fit.json")
    hetra("train", "t.csv", "--target", "life_expectancy", "-o", "model.json", *flags)
    hetra("spec", "create", "t.csv", "--exclude", "life_expectancy", "-o", "spec.json", *flags)
    hetra("market", "add", "m.db", "--replace", "--name", "m", "--model", "model.json", "--spec", "spec.json")
    return [
        hetra("diffs", "predict", "fit.json", "t.csv", "--calibrate", "t.csv", *flags),
        hetra("reuse", "m.db", "t.csv", "--labelled", "t.csv", "--target", "life_expectancy", *flags),
        *[(hetra.folder / name).read_text() for name in ("fit.json", "model.json", "spec.json")],
    ]


@pytest.mark.parametrize("name", SAVED)
def test_all_commands_give_the_clean_files_results(hetra, name):
    (hetra.folder / "t.csv").write_text(text(ROWS))
    expected = results(hetra)
    content, encoding = SAVED[name]
    (hetra.folder / "t.csv").write_bytes(content)
    assert results(hetra, *(["--encoding", encoding] if encoding else [])) == expected
    if encoding:
        assert "--encoding" in hetra.error("diffs", "fit", "t.csv", *GAPMINDER_FIT)


def test_a_character_may_straddle_two_reads(hetra):
    (hetra.folder / "t.csv").write_bytes(("名,y\n" + "東京都,1\n大阪,2\n" * 60_000).encode("shift_jis"))
    made = hetra.json("spec", "create", "t.csv", "--encoding", "shift_jis", "--size", 2, "--exact-rows", 9, "-o", "s")
    assert (made["rows"], made["columns"]) == (120_000, ["名", "y"])
    assert "'klingon' is unknown" in hetra.error(
        "spec", "create", "t.csv", "--encoding", "klingon", "-o", "s", status=2
    )
    assert "not ascii" in hetra.error("spec", "create", "t.csv", "--encoding", "ascii", "-o", "s")


@pytest.mark.parametrize("name", ["float64.npy", "float32_by_column.npy", "int16_big_endian.npy"])
def test_numpy_matrices_have_numbered_columns(hetra, name):
    fit = "--domain 0 --response 1 --global 2 --noise-variance 1 --effect-variance 1 -o -".split()
    expected = json.loads(hetra("diffs", "fit", "-", *fit, stdin="0,1,2\n1,2,3\n1,5,4\n2,0,7\n2,9,1\n"))
    assert json.loads(hetra("diffs", "fit", SAMPLES / name, *fit)) == expected
    whole = (SAMPLES / name).read_bytes()
    for content, problem in [(whole[:-3], "cut off"), (whole.replace(b"(4, 3), ", b"(2,2,3),"), "reshape")]:
        (hetra.folder / "bad.npy").write_bytes(content)
        assert problem in hetra.error("diffs", "fit", "bad.npy", *fit)


def test_an_array_of_objects_is_not_unpickled(hetra):
    (hetra.folder / "t.npy").write_bytes((SAMPLES / "float64.npy").read_bytes().replace(b"'<f8'", b"'|O' "))
    assert "plain numbers" in hetra.error("spec", "create", "t.npy", "-o", "s.json")


def test_mistakes_are_named(hetra):
    shutil.copy(GAPMINDER, hetra.folder / "t.csv")
    assert "the nearest name is 'log_gdp'" in hetra.error("spec", "create", "t.csv", "--columns", "loggpd", "-o", "s")
    fit = ["diffs", "fit", "-", *GAPMINDER_FIT]
    assert "line 62, column 'country': 'Total' looks like a row of totals" in hetra.error(
        *fit, stdin=text([*ROWS, ["Total", *ROWS[1][1:]]])
    )
    assert hetra.json(*fit, stdin=text([*ROWS, *[["Total", *row[1:]] for row in ROWS[1:3]]]))["rows"] == 62
    assert "'ANGOLA' is taken as 'Angola'" in hetra.run(*fit, stdin=text([*ROWS, ["ANGOLA", *ROWS[1][1:]]])).stderr


def test_names_stay_text_in_a_spreadsheet(hetra):
    (hetra.folder / "t.csv").write_text("d,s,y\n" + "".join(f"{i % 4},={i % 2}+1,{i * i % 7}\n" for i in range(20)))
    hetra("diffs", "fit", "t.csv", "--domain", "d", "--response", "y", "--subgroups", "s", "-o", "m.json")
    hetra("diffs", "predict", "m.json", "t.csv", "-o", "out.csv")
    assert {row["subgroup"] for row in read_csv(hetra.folder / "out.csv")} == {"'=0+1", "'=1+1"}
