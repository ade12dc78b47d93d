"""experiments/prepare_data.py on small files of the publishers' layouts. Nothing is fetched."""

import csv
import gzip
import sys
import zipfile
from collections import Counter

import pytest
from conftest import ROOT

sys.path.append(str(ROOT / "experiments"))
import prepare_data


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Runs the script on the downloads that a test has put in place, and returns one table's rows."""
    (tmp_path / "downloads").mkdir()
    monkeypatch.setattr("urllib.request.urlretrieve", lambda url, path: pytest.fail(f"it fetched {url}"))

    def run(name, *flags):
        monkeypatch.setattr("sys.argv", ["prepare_data.py", str(tmp_path), *map(str, flags or ("--only", name))])
        prepare_data.main()
        with gzip.open(tmp_path / f"{name}.csv.gz", "rt", newline="") as file:
            return list(csv.DictReader(file))

    return run


def write_archive(folder, name, members):
    with zipfile.ZipFile(folder / "downloads" / f"{name}.zip", "w") as archive:
        for member, text in members.items():
            archive.writestr(member, gzip.compress(text.encode()) if member.endswith(".gz") else text)


def test_noaas_fixed_widths_and_missing_value_codes(prepare, tmp_path):
    (tmp_path / "downloads" / "procdate.txt").write_text("20260107\n")
    last = {"tmpc": [-9.99, -99.9], "pcpn": [0.0, -9.99], "pdsi": [-9.99, -99.99], "phdi": [1, 1], "zndx": [1, 1]}
    for element, values in last.items():
        months = "".join(f"{value:7.2f}" for value in [-110.25, *range(2, 11), *values])
        lines = [f"{division}011895{months}   " for division in ("0101", "5001")]
        (tmp_path / "downloads" / f"climdiv-{element}dv-v1.0.0-20260107").write_text("\r\n".join(lines))
    rows = prepare("nclimdiv")
    assert [(row["division"], int(row["month"])) for row in rows] == [("0101", month) for month in range(1, 12)]
    assert (rows[0]["tavg"], rows[0]["season"], rows[5]["season"]) == ("-110.25", "winter", "summer")
    assert (rows[10]["tavg"], rows[10]["pdsi"]) == ("-9.99", "-9.99")


def test_the_reference_climate_table_is_recovered_from_noaas_layout(shared):
    lines = (shared / "data" / "nclimdiv_fixed_width_reconstructed.txt").read_text().splitlines()
    found = prepare_data.read_months((line for line in lines if line[4:6] == "02"), -99.9)
    with gzip.open(shared / "data" / "nclimdiv.csv.gz", "rt") as file:
        expected = {(row[0], int(row[1]), int(row[2])): float(row[4]) for row in list(csv.reader(file))[1:]}
    assert len(found) == 144
    assert found.items() <= expected.items()


def test_mfeats_views_are_joined_and_labelled_by_their_order(prepare, tmp_path):
    views = ("fou", "fac", "kar", "pix", "zer", "mor")
    members = {f"mfeat/mfeat-{view}": "".join(f"  {i}   {k}.5\n" for i in range(20)) for k, view in enumerate(views)}
    write_archive(tmp_path, "multiple+features", members)
    rows = prepare("mfeat")
    assert [row["label"] for row in rows[:5]] == ["0", "0", "1", "1", "2"]
    assert (rows[19]["label"], rows[19]["fou_0"], rows[19]["mor_1"]) == ("9", "19", "5.5")


def test_large_classes_are_sampled_and_small_ones_left_out(prepare, tmp_path):
    lines = [f"{i},tcp{',0' * 39},{label}.\n" for label, n in [("smurf", 1200), ("rare", 999)] for i in range(n)]
    write_archive(tmp_path, "kdd+cup+1999+data", {"kddcup.data_10_percent.gz": "".join(lines)})
    rows = prepare("kddcup99")
    assert Counter(row["label"] for row in rows) == {"smurf": 400}
    assert len({row["duration"] for row in rows}) == 400

    lines = [f"{i}{',0' * 52},1,{label}\n" for label, n in [(2, 9000), (4, 2747)] for i in range(n)]
    write_archive(tmp_path, "covertype", {"covtype.data.gz": "".join(lines)})
    assert Counter((row["Soil_Type40"], row["label"]) for row in prepare("covtype")) == {("1", "2"): 1000}


def test_plain_tables_get_or_keep_a_header_and_another_layout_is_refused(prepare, tmp_path):
    write_archive(tmp_path, "anuran+calls+mfccs", {"Frogs_MFCCs.csv": "MFCCs_ 1,Species\r\n1,Hyla\r\n"})
    assert prepare("anuran") == [{"MFCCs_ 1": "1", "Species": "Hyla"}]
    name = "optical+recognition+of+handwritten+digits"
    write_archive(tmp_path, name, {"optdigits.tes": ",".join(map(str, range(65))) + "\n"})
    assert [(row["pixel_1_0"], row["label"]) for row in prepare("digits")] == [("8", "64")]
    write_archive(tmp_path, name, {"optdigits.tes": "1,2\n"})
    with pytest.raises(SystemExit, match="65 columns"):
        prepare("digits")


def test_genes_are_put_in_long_form(prepare, tmp_path):
    genes = [gene.replace("DXPS2", "DXPS2.cla1.") for gene in prepare_data.PLASTIDIAL_GENES]
    (tmp_path / "genes.csv").write_text(",".join(['""', "HMGS", *genes]) + "\n" + "1" + ",0.5" * 19 + "\n")
    rows = prepare("isoprenoid", "--only", "--isoprenoid", tmp_path / "genes.csv")
    assert Counter(row["pathway"] for row in rows) == {"plastidial": 18, "other": 1}
