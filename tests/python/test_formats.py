"""Files that other programs' libraries have written give the results of the same table as CSV."""

import bz2
import datetime
import decimal
import gzip
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from conftest import BUILD, needs

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")

FIT = {"domain": "site", "response": "y", "global_": ["kind", "day", "count"], "varying": "x", "max_subgroups": 1}
FLAGS = "--domain site --response y --global kind,day,count --varying x --max-subgroups 1".split()


def reads(extension):
    needs(extension in hetra.info()["table_formats"], f"the reader of .{extension}")


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"site": np.repeat(["Bern", "Basel", "Chur", "Sion", "Zug", "Biel"], 20)})
    frame["kind"] = random.choice(["tea", "coffee, black", 'a "flat" white'], 120)
    frame["day"] = [datetime.date(2020, 1, 1) + datetime.timedelta(int(n)) for n in random.integers(0, 900, 120)]
    frame["count"] = random.integers(0, 5000, 120)
    frame["x"] = random.normal(size=120).round(3)
    frame["y"] = (frame["x"] + random.normal(size=120) + np.repeat(random.normal(size=6), 20)).round(4)
    frame.loc[[3, 50], "x"] = np.nan
    frame.to_csv("t.csv", index=False)
    return frame


def write_stream(frame, path):
    rows = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(path, rows.schema) as stream:
        stream.write_table(rows, max_chunksize=7)


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet, date = book.add_sheet("Data"), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for i, row in enumerate([frame.columns, *frame.astype(object).to_numpy()]):
        for j, cell in enumerate(row):
            if pd.notna(cell):
                sheet.write(i, j, cell, *([date] if isinstance(cell, datetime.date) else []))
    book.save(path)


def stata(version):
    return lambda frame, path: frame.assign(day=pd.to_datetime(frame["day"])).to_stata(
        path, write_index=False, version=version, convert_dates={"day": "td"}
    )


WRITERS = {
    "pandas.parquet": lambda frame, path: frame.sample(frac=1, random_state=0).sort_index().to_parquet(path),
    "polars.parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "duckdb.parquet": lambda frame, path: duckdb.from_df(frame).write_parquet(path),
    "groups.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=9, compression="gzip"),
    "feather.arrow": lambda frame, path: pyarrow.feather.write_feather(frame, path),
    "polars.arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "stream.arrows": write_stream,
    "openpyxl.xlsx": lambda frame, path: frame.to_excel(path, engine="openpyxl"),
    "xlsxwriter.xlsx": lambda frame, path: frame.to_excel(path, engine="xlsxwriter", index=False, startrow=2),
    "old.xls": write_xls,
    "114.dta": stata(114),
    "118.dta": stata(118),
    "plain.sav": pyreadstat.write_sav,
    "compressed.sav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "portable.por": pyreadstat.write_por,
    "transport.xpt": pyreadstat.write_xport,
}


def numbers(found):
    """To nine digits, since SPSS's portable files hold numbers in base 30."""
    values = [found["rows"], found["reml_log_likelihood"], *(term["estimate"] for term in found["global"])]
    return [f"{value:.9g}" for value in values]


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_the_results_of_csv_under_any_name_and_through_a_pipe(table, name):
    reads(name.partition(".")[2])
    WRITERS[name](table, name)
    expected = numbers(hetra.diffs.fit("t.csv", **FIT).details)
    assert numbers(hetra.diffs.fit(name, **FIT).details) == expected
    assert [column.lower() for column in hetra.spec.create(name, size=3).details["columns"]] == list(table)
    command = [BUILD / "bin/hetra", "diffs", "fit", "-", *FLAGS, "--json", "--quiet"]
    assert (
        numbers(json.loads(subprocess.check_output(command, input=gzip.compress(Path(name).read_bytes())))) == expected
    )


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_off_is_refused_by_name(table, cli, name):
    reads(name.partition(".")[2])
    WRITERS[name](table, name)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: len(content) * 2 // 3 | 1])
    assert cli("diffs", "fit", name, *FLAGS).startswith(f"{name}: ")


def test_arrows_types(table):
    reads("parquet")
    whole = np.arange(120) * 7 % 100
    start = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
    columns = {
        "bytes": pa.array(whole, pa.uint8()),
        "halves": pa.array(whole.astype(np.float16)),
        "decimals": pa.array([decimal.Decimal(f"{n}.00") for n in whole], pa.decimal128(9, 2)),
        "text": pa.array(map(str, whole), pa.large_string()),
        "stamps": pa.array([start + datetime.timedelta(int(n)) for n in whole], pa.timestamp("ns", "Asia/Tokyo")),
        "durations": pa.array(1000 * whole, pa.duration("ms")),
        "times": pa.array(whole.astype(np.int32), pa.time32("s")),
    }
    others = {"y": table["y"], "ids": 2**60 + np.arange(120) % 6, "lists": pa.array([[1, 2]] * 120)}
    pq.write_table(pa.table(columns | others | {"plain": whole}), "t.parquet")

    def fitted(term):
        return hetra.diffs.fit("t.parquet", domain="ids", response="y", global_=term, max_subgroups=1)

    assert list(fitted("plain").domains.index) == [str(2**60 + k) for k in range(6)]
    for name in columns:
        assert numbers(fitted(name).details) == numbers(fitted("plain").details), name
    with pytest.raises(hetra.DataError, match="'lists': it holds nested values"):
        fitted("lists")


def test_a_workbook_as_people_make_it(table):
    reads("xlsx")
    with xlsxwriter.Workbook("t.xlsx", {"date_1904": True}) as book:
        book.add_worksheet("Cover")
        sheet, date = book.add_worksheet("Sales 2020"), book.add_format({"num_format": "d mmm yy"})
        sheet.merge_range(0, 0, 0, 5, "Sales by site")
        sheet.write_row(2, 0, table.columns)
        for i, row in enumerate(table.itertuples(), 3):
            if i % 20 == 3:
                sheet.merge_range(i, 0, i + 19, 0, row.site)
            sheet.write(i, 1, row.kind)
            sheet.write(i, 2, row.day, date)
            sheet.write(i, 3, row[4], book.add_format({"num_format": '#,##0 "days"'}))
            sheet.write_formula(i, 4, f"={row.x}", None, "#N/A" if np.isnan(row.x) else row.x)
            sheet.write_formula(i, 5, f"=LET(a,{row.y},a)", None, row.y)
    expected = numbers(hetra.diffs.fit("t.csv", **FIT).details)
    assert numbers(hetra.diffs.fit("t.xlsx", sheet="sales 2020", **FIT).details) == expected
    with pytest.raises(hetra.DataError, match="the sheet is empty; choose another with sheet"):
        hetra.diffs.fit("t.xlsx", **FIT)
    with pytest.raises(hetra.DataError, match="only 'Cover', 'Sales 2020'"):
        hetra.diffs.fit("t.xlsx", sheet="Sales", **FIT)


@pytest.mark.parametrize("name", ["t.sav", "t.dta"])
def test_labelled_codes_are_categories_and_declared_gaps_are_missing(table, name):
    reads(name[2:])
    codes, kinds = pd.factorize(table["kind"])
    coded = table.assign(kind=codes + 1)
    labels = {"variable_value_labels": {"kind": dict(enumerate(kinds, 1))}}
    if name == "t.sav":
        pyreadstat.write_sav(coded.fillna(-99), name, missing_ranges={"x": [-99]}, **labels)
    else:
        coded["x"] = coded["x"].astype(object).fillna("a")
        pyreadstat.write_dta(coded, name, missing_user_values={"x": ["a"]}, **labels)
    assert numbers(hetra.diffs.fit(name, **FIT).details) == numbers(hetra.diffs.fit("t.csv", **FIT).details)
    assert set(hetra.train(name, target="kind", columns="y").classes) == set(kinds)


@pytest.mark.parametrize(("name", "read"), [("out.parquet", pd.read_parquet), ("out.arrow", pd.read_feather)])
def test_predictions_are_written_with_their_types(table, cli, name, read):
    reads("parquet")
    cli("diffs", "fit", "t.csv", *FLAGS, "-o", "fit.json")
    market = hetra.Market("m.db")
    market.add("=1+1", hetra.train(table, target="kind", columns="y"), hetra.spec.create(table, columns="y"))
    for command in (["diffs", "predict", "fit.json", "t.csv"], ["reuse", "m.db", "t.csv", "--probabilities"]):
        cli(*command, "-o", name)
        expected = pd.DataFrame(cli(*command)["predictions"])
        pd.testing.assert_frame_equal(read(name), expected, check_exact=True)
    for output in (name, "out.csv"):
        cli("diffs", "simulate", "--domains", 5, "-o", output)
    assert read(name).equals(pd.read_csv("out.csv", dtype=float, float_precision="round_trip"))


def test_a_format_that_is_not_read_is_named(table, cli):
    Path("t.bz2").write_bytes(bz2.compress(Path("t.csv").read_bytes()))
    table.to_pickle("t.pkl")
    table.to_json("t.json")
    np.savez("t.npz", table["y"])
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write("t.csv")
    for name, words in [("bz2", "bzip2"), ("pkl", "pickle"), ("json", "JSON"), ("npz", "NumPy"), ("zip", "zip")]:
        assert words in cli("diffs", "fit", f"t.{name}", *FLAGS)


def test_a_format_that_is_not_built_in_is_named(table):
    shutil.copytree(BUILD / "lib", "lib", ignore=shutil.ignore_patterns("cuda.so", "tables"))
    Path("bin").mkdir()
    program = shutil.copy(BUILD / "bin/hetra", "bin")
    for name, words in [("pandas.parquet", "Apache Arrow"), ("118.dta", "ReadStat"), ("openpyxl.xlsx", "libzip")]:
        WRITERS[name](table, name)
        done = subprocess.run([program, "diffs", "fit", name, *FLAGS], capture_output=True, text=True, check=False)
        assert f"built without {words}" in done.stderr
