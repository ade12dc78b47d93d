"""`diffs fit --time`: serial correlation, and the ways in which people write times."""

import datetime
import random

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, read_csv, write_csv

PLAIN = [*GAPMINDER_FIT, "--max-subgroups", 1, "--time", "year"]
DATED = "t.csv --domain d --response y --global when --time when --errors ar1 --max-subgroups 1".split()


# From nlme 3.1: lme(life_expectancy ~ log_gdp + decades, correlation = corCAR1(form = ~ year | country)).
@pytest.mark.parametrize(
    ("form", "log_likelihood", "phi", "log_gdp", "error"),
    [
        ("unstructured", -3282.034635, 0.994628, 2.88229, 0.275047),
        ("diagonal", -3283.126194, 0.995217, 2.82334, 0.277791),
    ],
)
def test_it_is_nlmes_model_with_gaps_and_in_any_order(hetra, form, log_likelihood, phi, log_gdp, error):
    rows = [row for k, row in enumerate(read_csv(GAPMINDER), 1) if k % 7 != 3]
    random.Random(0).shuffle(rows)
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    fit = hetra.json("diffs", "fit", "t.csv", *PLAIN, "--errors", "ar1", "--covariance", form)
    assert fit["log_likelihood"] == pytest.approx(log_likelihood, abs=1e-5)
    assert fit["autocorrelation"] == pytest.approx(phi, abs=1e-5)
    assert [fit["global"][0][key] for key in ("estimate", "std_error")] == pytest.approx([log_gdp, error], abs=1e-4)


def write_dated(hetra, spell, more=()):
    generator = random.Random(1)
    rows = []
    for domain in range(8):
        noise = 0
        for day in range(0, 400, 23):
            noise = 0.7 * noise + generator.gauss(0, 1)
            date = datetime.date(2019, 12, 1) + datetime.timedelta(day + domain)
            rows.append({"d": domain, "when": spell(date), "y": round(domain + day / 100 + noise, 3)})
    write_csv(hetra.folder / "t.csv", [*rows, *more], ["d", "when", "y"])


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y%m%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%d-%b-%Y",
        "%Y-%m-%d 00:00",
        "%Y-%m-%dT02:00:00.000+02:00",
    ],
)
def test_dates_are_days_and_may_be_a_term(hetra, spelling):
    def results():
        fit = hetra.json("diffs", "fit", *DATED, "-o", "m.json")
        return fit["autocorrelation"], fit["global"], hetra("diffs", "predict", "m.json", "t.csv")

    write_dated(hetra, lambda date: (date - datetime.date(1970, 1, 1)).days)
    expected = results()
    write_dated(hetra, lambda date: date.strftime(spelling))
    assert results() == expected


def test_doubtful_times_are_refused_with_the_cause(hetra):
    write_dated(hetra, lambda date: date.replace(day=1 + date.day % 12).strftime("%d/%m/%Y"))
    assert "give --date-order dmy" in hetra.error("diffs", "fit", *DATED)
    write_dated(hetra, str, [{"d": 3, "when": "2021-02-30", "y": 1}])
    assert "line 146, column 'when': '2021-02-30' is not a date" in hetra.error("diffs", "fit", *DATED)
    write_dated(hetra, str, [{"d": 3, "when": "2019-12-04", "y": 1}])
    assert "domain '3' has two rows at the same time, when 2019-12-04" in hetra.error("diffs", "fit", *DATED)
    write_dated(hetra, str, [{"d": 3, "when": "NA", "y": 1}])
    assert hetra.json("diffs", "fit", *DATED, "-o", "m.json")["dropped_rows"] == 1
    assert "two rows at the" in hetra.error("diffs", "predict", "m.json", "t.csv", "--calibrate", "t.csv")


def test_options_that_contradict_each_other(hetra):
    fit = ["diffs", "fit", GAPMINDER, *GAPMINDER_FIT]
    for flags, message in {
        "--errors ar1": "--errors ar1 needs the rows' times, from --time",
        "--time life_expectancy": "cannot also be the response",
        "--subgroup-count 0": "at least 1",
        "--subgroup-count 3 --max-subgroups 2": "between 1 and --max-subgroups",
        "--subgroup-count 3 --subgroups continent": "cannot ask for a number",
    }.items():
        assert message in hetra.error(*fit, *flags.split(), status=2)
    assert "142 domains are too few" in hetra.error(*fit, "--subgroup-count", 100, "--max-subgroups", 100)
