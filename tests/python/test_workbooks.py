"""Both kinds of workbook give the values that a spreadsheet program shows."""

import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from conftest import ROOT, needs

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
FIT = {"formula": "y ~ x + (1 | g)", "max_subgroups": 1}


class Book:
    """Writes either kind."""

    def __init__(self, kind):
        needs(kind in hetra.info()["table_formats"], f"the reader of .{kind}")
        self.path, self.is_old = f"t.{kind}", kind == "xls"
        self.book = xlwt.Workbook() if self.is_old else xlsxwriter.Workbook(self.path)

    def add(self, table, name="Data", code="General", hidden=False):
        """`code` is the format of the column x."""
        self.sheet = (self.book.add_sheet if self.is_old else self.book.add_worksheet)(name)
        style = xlwt.easyxf(num_format_str=code) if self.is_old else self.book.add_format({"num_format": code})
        for i, row in enumerate([table.columns, *table.astype(object).to_numpy()]):
            for j, cell in enumerate(row):
                if self.is_old and str(cell).startswith("="):
                    self.sheet.write(i, j, xlwt.Formula(cell[1:]))
                elif pd.notna(cell):
                    self.sheet.write(i, j, cell, *[style] * (table.columns[j] == "x"))
        if hidden and self.is_old:
            self.sheet.visibility = 1
        elif hidden:
            self.sheet.hide()
        elif not self.is_old:
            self.sheet.activate()
        return self

    def save(self):
        self.book.save(self.path) if self.is_old else self.book.close()
        return self.path


@pytest.fixture(params=["xls", "xlsx"])
def book(request):
    return Book(request.param)


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    x = random.uniform(0.02, 3, 60).round(3)
    y = 2 * x + random.normal(size=60) + np.repeat(random.normal(size=6), 10)
    return pd.DataFrame({"g": np.repeat(["New York", *"BCDEF"], 10), "x": x, "y": y.round(3)})


def estimates(source, **options):
    fit = hetra.diffs.fit(source, **FIT, **options)
    found = fit.details
    return [found["rows"], len(fit.domains), found["log_likelihood"], found["global"][0]["estimate"]]


@pytest.mark.parametrize(
    ("code", "factor"),
    [
        *((code, 1) for code in ['0.0 "days"', "0.0\\ \\m\\s", "0.0 hrs", "[Red]#,##0.00;[Blue]-0.00", '0.0"%"']),
        *((code, 86400) for code in ["[h]", "[mm]", "[h]:mm:ss", "mm:ss.00"]),
        *((code, 100) for code in ["0%", "0.0%;[Red]-0.0%"]),
    ],
)
def test_a_format_tells_numbers_from_durations_and_percentages(book, table, code, factor):
    assert estimates(book.add(table, code=code).save()) == pytest.approx(estimates(table.assign(x=table.x * factor)))


@pytest.mark.parametrize("code", ["mmm", "d.m.yy", "[$-409]mmmm d, yyyy h:mm AM/PM"])
def test_a_date_counts_its_days_from_1970(book, table, code):
    path = book.add(table.assign(x=43831 + np.arange(60)), code=code).save()
    assert hetra.spec.create(path, columns="x", size=1).points.to_numpy() == pytest.approx(18262 + 29.5)


def test_a_hidden_sheet_is_read_only_by_its_name(book, table):
    path = book.add(table[:40], "Old", hidden=True).add(table).save()
    assert estimates(path) == estimates(table)
    assert estimates(path, sheet="old") == estimates(table[:40])


def test_an_old_workbooks_errors_truths_and_merged_cells(table):
    book = Book("xls").add(table.assign(g=np.nan, x=table.x.mask(table.index < 3)))
    for first in range(0, 60, 10):
        book.sheet.write_merge(first + 1, first + 10, 0, 0, table.g[first])
    book.sheet.row(1).set_cell_error(1, "#N/A!")
    book.sheet.row(2).set_cell_boolean(1, True)
    assert estimates(book.save()) == estimates(table.assign(x=[np.nan, 1, np.nan, *table.x[3:]]))
    book.sheet.row(3).set_cell_error(1, "#DIV/0!")
    with pytest.raises(hetra.DataError, match="row 4, column 'x': '#DIV/0!' is not a finite number"):
        estimates(book.save())


@pytest.mark.parametrize(("column", "rows"), [("x", 7), ("x", 60), ("g", 60)])
def test_a_formula_that_was_never_computed_has_no_value(book, table, column, rows):
    path = book.add(table.assign(**{column: table[column].astype(object).mask(table.index < rows, "=C2*2")})).save()
    with pytest.raises(hetra.DataError, match=f"row 2, column '{column}': its formula was never computed"):
        estimates(path)


def test_a_formula_without_a_stored_result_is_refused_and_a_computed_zero_is_read(table):
    table.loc[4, "x"] = 0
    book = Book("xlsx").add(table)
    for i, x in enumerate(table.x, 1):
        book.sheet.write_formula(i, 1, f"={x}", None, int(x) if x == 0 else x)
    assert estimates(book.save()) == estimates(table)
    openpyxl.load_workbook("t.xlsx").save("t.xlsx")
    with pytest.raises(hetra.DataError, match="never computed"):
        estimates("t.xlsx")


def test_text_keeps_its_spaces_between_runs_and_loses_its_escapes(table):
    book = Book("xlsx").add(table.replace({"B": "two\rlines", "C": "_x0041_"}))
    book.sheet.write_rich_string(1, 0, "New", book.book.add_format({"bold": True}), " ", "York")
    names = hetra.diffs.fit(book.save(), **FIT, spellings="keep").domains.index
    assert list(names) == ["New York", "two\rlines", "_x0041_", *"DEF"]


def test_no_flipped_bit_changes_the_table(table):
    expected = estimates(Book("xlsx").add(table).save())
    with zipfile.ZipFile("t.xlsx") as packed, zipfile.ZipFile("stored.xlsx", "w") as stored:
        for name in packed.namelist():
            stored.writestr(name, packed.read(name))
    random, refusals = np.random.default_rng(0), 0
    for name in ["t.xlsx", "stored.xlsx"] * 100:
        content = bytearray(Path(name).read_bytes())
        content[random.integers(len(content))] ^= 1 << random.integers(3)
        Path("flipped.xlsx").write_bytes(content)
        try:
            assert estimates("flipped.xlsx") == expected
        except hetra.DataError:
            refusals += 1
    assert refusals > 50


def test_a_percentage_is_one_number_in_a_workbook_and_its_export(book, table):
    path = book.add(table.assign(x=table.x / 10), code="0.00%").save()
    exported = table.assign(x=[f"{10 * x:.2f}%" for x in table.x])
    expected = hetra.diffs.fit(table, **FIT).predict(table)["prediction"].to_numpy()
    for fitted, new in [(path, exported), (exported, path), (path, table.assign(x=10 * table.x))]:
        assert hetra.diffs.fit(fitted, **FIT).predict(new)["prediction"].to_numpy() == pytest.approx(expected)
    fractions = table.assign(x=table.x / 10)
    for fitted, new in [(path, fractions), (fractions, path)]:
        with pytest.raises(hetra.DataError, match="both as percentages or both as fractions"):
            hetra.diffs.fit(fitted, **FIT).predict(new)
    as_stored = hetra.diffs.from_bytes(hetra.diffs.fit(path, **FIT, fractions=True).to_bytes())
    assert as_stored.predict(path)["prediction"].to_numpy() == pytest.approx(expected)


def test_an_older_model_or_predictor_still_reads_fractions(book, cli):
    rows = pd.read_csv(ROOT / "tests/formats/diffs-3.csv")
    model = ROOT / "tests/formats/diffs-3.json"
    column = next(v["column"] for v in json.loads(model.read_text())["design"]["variables"] if not v["levels"])
    inputs = pd.read_csv(ROOT / "tests/formats/predictor-1-classes.csv")
    book.add(rows.rename(columns={column: "x", "x": column}), "Rows", "0%")
    path = book.add(inputs.rename(columns={"speed": "x"}), "Inputs", "0%").save()
    assert column == "x"
    assert cli("diffs", "predict", model, path) == cli("diffs", "predict", model, ROOT / "tests/formats/diffs-3.csv")
    predictor = Path(ROOT / "tests/formats/predictor-1-classes.bin").read_bytes()
    Path("predictor").write_bytes(predictor.replace(b'"renames":{}', b'"renames":{"x":"speed"}'))
    found = hetra.predict("predictor", path, sheet="Inputs", probabilities=True)
    assert found["p_1"].to_numpy() == pytest.approx(inputs["p_1"], abs=1e-10)
