#!/usr/bin/env python3
"""Fetches the papers' data from UCI and NOAA, and writes the folder that the runners take as --data.

Files that are already in the folder of downloads are not fetched again. The conversions are tested, on small
files of the publishers' layouts; the downloads are not.
"""

import argparse
import csv
import gzip
import random
import sys
import urllib.request
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

UCI = "https://archive.ics.uci.edu/static/public"
NOAA = "https://www.ncei.noaa.gov/pub/data/cirs/climdiv"

KDD_COLUMNS = """duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations num_shells
num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count serror_rate srv_serror_rate
rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate srv_diff_host_rate dst_host_count dst_host_srv_count
dst_host_same_srv_rate dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate""".split()
COVER_COLUMNS = """Elevation Aspect Slope Horizontal_Distance_To_Hydrology Vertical_Distance_To_Hydrology
Horizontal_Distance_To_Roadways Hillshade_9am Hillshade_Noon Hillshade_3pm Horizontal_Distance_To_Fire_Points""".split()
PLASTIDIAL_GENES = """CMK DXPS1 DXPS2 DXPS3 DXR GGPPS2 GGPPS6 GGPPS10 GGPPS11 GGPPS12 GPPS HDR HDS IPPI1 MCT MECPS
PPDS1 PPDS2mt""".split()
# Each column's file, and the code that stands there for a missing month.
CLIMATE = {
    "tavg": ("tmpc", -99.9),
    "pcpn": ("pcpn", -9.99),
    "pdsi": ("pdsi", -99.99),
    "phdi": ("phdi", -99.99),
    "zndx": ("zndx", -99.99),
}
SEASONS = ("winter", "spring", "summer", "fall")
LAST_CONTIGUOUS_STATE = 48

Row = Sequence[object]


class Downloads:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def file(self, url: str) -> Path:
        path = self.folder / url.rsplit("/", 1)[1]
        if not path.exists():
            print(f"Fetching {url}", file=sys.stderr)
            self.folder.mkdir(parents=True, exist_ok=True)
            partial, _ = urllib.request.urlretrieve(url, path.with_name(path.name + ".part"))
            Path(partial).replace(path)
        return path

    def uci_lines(self, archive_name: str, member: str) -> list[str]:
        with zipfile.ZipFile(self.file(f"{UCI}/{archive_name}.zip")) as archive:
            paths = [path for path in archive.namelist() if Path(path).name == member]
            if not paths:
                raise ValueError(f"{archive.filename} has no {member}")
            content = archive.read(paths[0])
        text = (gzip.decompress(content) if member.endswith(".gz") else content).decode()
        return [line for line in text.splitlines() if line.strip()]


def sample_classes(rows: Iterable[list[str]], least: int, each: int) -> list[list[str]]:
    """`each` rows of every class that has `least`. The class is the last cell."""
    by_class = defaultdict(list)
    for row in rows:
        by_class[row[-1]].append(row)
    generator = random.Random(0)
    return [row for _, own in sorted(by_class.items()) if len(own) >= least for row in generator.sample(own, each)]


def digits(downloads: Downloads) -> Iterator[Row]:
    yield [*(f"pixel_{i // 8}_{i % 8}" for i in range(64)), "label"]
    yield from csv.reader(downloads.uci_lines("80/optical+recognition+of+handwritten+digits", "optdigits.tes"))


def mfeat(downloads: Downloads) -> Iterator[Row]:
    views = {
        view: [line.split() for line in downloads.uci_lines("72/multiple+features", f"mfeat-{view}")]
        for view in ("fou", "fac", "kar", "pix", "zer", "mor")
    }
    yield [*(f"{view}_{j}" for view, rows in views.items() for j in range(len(rows[0]))), "label"]
    # The files have no labels: each digit has a tenth of the rows, in order.
    for i, parts in enumerate(zip(*views.values(), strict=True)):
        yield [*(cell for part in parts for cell in part), 10 * i // len(views["fou"])]


def anuran(downloads: Downloads) -> Iterator[Row]:
    yield from csv.reader(downloads.uci_lines("406/anuran+calls+mfccs", "Frogs_MFCCs.csv"))


def kddcup99(downloads: Downloads) -> Iterator[Row]:
    lines = downloads.uci_lines("130/kdd+cup+1999+data", "kddcup.data_10_percent.gz")
    yield [*KDD_COLUMNS, "label"]
    yield from sample_classes((line.removesuffix(".").split(",") for line in lines), 1000, 400)


def covtype(downloads: Downloads) -> Iterator[Row]:
    areas = [f"Wilderness_Area{i}" for i in range(1, 5)]
    yield [*COVER_COLUMNS, *areas, *(f"Soil_Type{i}" for i in range(1, 41)), "label"]
    yield from sample_classes(csv.reader(downloads.uci_lines("31/covertype", "covtype.data.gz")), 9000, 1000)


def read_months(lines: Iterable[str], missing: float) -> dict[tuple[str, int, int], float]:
    """By division, year and month. A line has the state, division, element and year in 10 characters, and then
    twelve values of 7 each, which may touch."""
    values = {}
    for line in lines:
        if not line.strip() or int(line[:2]) > LAST_CONTIGUOUS_STATE:
            continue
        for month in range(1, 13):
            value = float(line[3 + 7 * month : 10 + 7 * month])
            if value != missing:
                values[line[:4], int(line[6:10]), month] = value
    return values


def nclimdiv(downloads: Downloads) -> Iterator[Row]:
    date = downloads.file(f"{NOAA}/procdate.txt").read_text().strip()
    columns = [
        read_months(downloads.file(f"{NOAA}/climdiv-{element}dv-v1.0.0-{date}").read_text().splitlines(), missing)
        for element, missing in CLIMATE.values()
    ]
    yield ["division", "year", "month", "season", *CLIMATE]
    for key in sorted(set(columns[0]).intersection(*columns)):
        yield [*key, SEASONS[key[2] % 12 // 3], *(column[key] for column in columns)]


def isoprenoid(table: Path) -> Iterator[Row]:
    with table.open(newline="", encoding="utf-8-sig") as file:
        samples = list(csv.DictReader(file))
    # A column without a name is R's row numbers, and a gene may carry a second name, as in DXPS2(cla1).
    genes = {gene: gene.replace(".", "(").split("(")[0] for gene in (samples[0] if samples else ()) if gene}
    if absent := set(PLASTIDIAL_GENES) - set(genes.values()):
        raise ValueError(f"{table} needs commas and a column for each gene, and lacks {min(absent)}")
    yield ["sample", "gene", "pathway", "expression"]
    for gene, name in genes.items():
        for number, sample in enumerate(samples, 1):
            yield [number, gene, "plastidial" if name in PLASTIDIAL_GENES else "other", float(sample[gene])]


def write(folder: Path, name: str, rows: Iterable[Row]) -> None:
    header, *body = rows
    if not body or any(len(row) != len(header) for row in body):
        raise ValueError(f"the source of {name} does not have the {len(header)} columns that are expected")
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{name}.part"
    with gzip.open(partial, "wt", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *body])
    print(f"Wrote {partial.replace(folder / f'{name}.csv.gz')}: {len(body)} rows")


def main() -> None:
    converters: list[Callable[[Downloads], Iterator[Row]]] = [digits, mfeat, anuran, kddcup99, covtype, nclimdiv]
    by_name = {converter.__name__: converter for converter in converters}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the tables go; downloads are kept in its downloads/")
    parser.add_argument("--only", nargs="*", choices=by_name, default=list(by_name), help="by default all")
    parser.add_argument("--isoprenoid", type=Path, metavar="CSV", help="Wille et al.'s 118 samples by 39 genes")
    arguments = parser.parse_args()
    try:
        for name in arguments.only:
            write(arguments.folder, name, by_name[name](Downloads(arguments.folder / "downloads")))
        if arguments.isoprenoid:
            write(arguments.folder, "isoprenoid", isoprenoid(arguments.isoprenoid))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        sys.exit(f"prepare_data: {error}")


if __name__ == "__main__":
    main()
