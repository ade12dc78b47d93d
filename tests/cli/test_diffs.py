import csv
import gzip
import json

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, VARIANCES, read_csv

SIMULATED = "--domain domain --response y --global x* --varying z* --intercept none".split()
KNOWN = "--method pairwise --noise-variance 2 --effect-variance 1".split()


def estimates(coefficients):
    return [coefficient["estimate"] for coefficient in coefficients]


def test_a_simulated_table_is_recovered(hetra):
    truth = hetra.json("diffs", "simulate", "--domains", 20, "--subgroups", 3, "--global", 2, "-o", "t.csv")
    rows = read_csv(hetra.folder / "t.csv")
    assert list(rows[0])[:6] == ["domain", "subgroup", "y", "x0", "x1", "z0"]
    fit = hetra.json("diffs", "fit", "t.csv", *SIMULATED, *KNOWN)
    assert (fit["method"], fit["backend"], fit["rows"], fit["dropped_rows"]) == ("pairwise", "cpu", 2000, 0)
    assert estimates(fit["global"]) == pytest.approx(truth["global"], abs=0.15)
    true_subgroup = {row["domain"]: row["subgroup"] for row in rows}
    assert len({(domain["subgroup"], true_subgroup[domain["name"]]) for domain in fit["domains"]}) == 3
    sizes = [subgroup["size"] for subgroup in fit["subgroups"]]
    assert len(sizes) == 3
    assert sizes == sorted(sizes, reverse=True)

    given = hetra.json("diffs", "fit", "t.csv", *SIMULATED, *KNOWN, "--subgroups", "subgroup")
    assert given["reml_log_likelihood"] == pytest.approx(fit["reml_log_likelihood"])
    assert {domain["name"]: domain["subgroup"] for domain in given["domains"]} == true_subgroup


def test_the_seed_decides_the_simulated_table(hetra):
    table = hetra("diffs", "simulate", "--rows", 2, "--seed", 5)
    assert table == hetra.json("diffs", "simulate", "--rows", 2, "--seed", 5, "--threads", 1)["csv"]
    assert table != hetra("diffs", "simulate", "--rows", 2, "--seed", 6)


def test_terms_keep_their_order_after_the_intercept(hetra):
    arguments = ["diffs", "fit", "-", "--domain", "COUNTRY", "--response", "life_expectancy", *VARIANCES]
    fit = hetra.json(*arguments, "--varying", "log_gdp, decades", stdin=GAPMINDER.read_text())
    assert [c["term"] for c in fit["subgroups"][0]["coefficients"]] == ["(Intercept)", "log_gdp", "decades"]
    assert fit["global"] == []
    assert fit["effect_covariance"] == [[4, 0, 0], [0, 4, 0], [0, 0, 4]]
    assert "Congo, Rep." in [domain["name"] for domain in fit["domains"]]
    fit = hetra.json("diffs", "fit", GAPMINDER, *GAPMINDER_FIT, *VARIANCES, "--intercept", "global")
    assert [c["term"] for c in fit["global"]] == ["(Intercept)", "log_gdp"]


@pytest.mark.parametrize(
    ("table", "named"),
    [
        (None, "cannot open t.csv: No such file"),
        ("site,y\na,1\n", "t.csv: there is no column 'x'"),
        ("site,y,x\na,1,2\na,1\n", "t.csv: line 3 has 2 cells"),
        ("site,y,x\na,1,2\na,two,3\n", "t.csv: line 3, column 'y': 'two'"),
        ("site,y,x\na,1,2\na,2,3\n007,1,5\n007,2,5\n", "domain '007' is singular: within it, 'x'"),
        ('site,y,x\n"two\nlines",1,2\nb,1,3\nb,2,4\n', r"domain 'two\u000alines' is singular"),
        ("site,y,x\na,1,oops\na,2,3\n", "line 2, column 'x': 'oops' is not a finite number"),
        ("site,y,x\na,1,12%\na,2,3\na,3,4\n", "line 2, column 'x': '12%' has the unit '%'"),
        ("site,y,x\na,NA,2\n", "every row has a missing value in 'y'"),
    ],
)
def test_bad_input_is_one_line_that_names_it(hetra, table, named):
    if table is not None:
        (hetra.folder / "t.csv").write_text(table)
    assert named in hetra.error(
        "diffs", "fit", "t.csv", "--domain", "site", "--response", "y", "--varying", "x", *KNOWN
    )


def test_the_authors_saved_climate_fit_is_reproduced(hetra, shared):
    expected = json.loads((shared / "reference/diffs/nclimdiv_published_fit.json").read_text())
    seasons = ["summer", "fall", "winter"]
    with gzip.open(shared / "data/nclimdiv.csv.gz", "rt") as source, open(hetra.folder / "t.csv", "w") as table:
        rows = csv.reader(source)
        writer = csv.writer(table)
        writer.writerow(next(rows) + seasons)
        for row in rows:
            if int(row[1]) > 2020:
                continue
            if int(row[1]) == 2020 and int(row[2]) >= 8:
                row[4:] = [-99.9, -9.99, -99.99, -99.99, -99.99]  # NOAA's codes, which their run read as data
            writer.writerow(row + [int(row[3] == season) for season in seasons])
    flags = "--domain division --response tavg --global summer,fall,winter,pdsi,phdi --varying pcpn,zndx"
    settings = "--method pairwise --noise-variance 66.807 --effect-variance 66.807 --significance 0.01"
    fit = hetra.json("diffs", "fit", "t.csv", *flags.split(), *settings.split())

    larger, smaller = fit["subgroups"]
    assert [smaller["size"], larger["size"]] == expected["sizes"]
    assert [d["name"] for d in fit["domains"] if d["subgroup"] == smaller["name"]] == expected["smaller_subgroup"]
    assert estimates(fit["global"]) == pytest.approx(expected["global"], abs=0.01)
    for subgroup, published in zip((smaller, larger), expected["subgroup_coefficients"], strict=True):
        assert estimates(subgroup["coefficients"]) == pytest.approx(published, abs=0.01)
