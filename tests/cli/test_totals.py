"""Tables as reports have them: with totals, with headings above the names, and by month or quarter."""

import gzip
import random

import pytest

FIT = ["diffs", "fit", "-", "--formula", "y ~ x + (1 | g)", "--max-subgroups", "1"]


def groups(count=5, size=8):
    draw = random.Random(0)
    return [
        [
            [f"S{g}", t, round(x := draw.gauss(5, 1), 2), round(x + g % 5 + t % 4 + draw.gauss(0, 1), 2)]
            for t in range(size)
        ]
        for g in range(count)
    ]


def text(rows, header="g,t,x,y"):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def total(rows, labels, mean=False):
    return [*labels, *(round(sum(row[j] for row in rows) / (len(rows) if mean else 1), 2) for j in (2, 3))]


ROWS = [row for group in groups() for row in group]
LONG = [row for group in groups(4000) for row in group]
WITH_TOTALS = {
    "last, above a footnote": ([*ROWS, total(ROWS, ["TOTAL:", ""]), ["Source: ours", "", "", ""]], 42),
    "first": ([total(ROWS, ["All", ""]), *ROWS], 2),
    "a mean": ([*ROWS, total(ROWS, ["Average", ""], mean=True)], 42),
    "out of date": ([*ROWS[:20], ["Gesamt", "", 1, 2], *ROWS[20:]], 22),
    "by name": ([row for g in groups() for row in [*g, [f"{g[0][0]} Total", "", 1, 2]]], 10),
    "in the second column": ([row for g in groups() for row in [*g, total(g, [g[0][0], "Subtotal"])]], 10),
    "above each group": ([row for g in groups() for row in [total(g, ["Sum", ""]), *g]], 2),
    "of a long table": ([*LONG, total(LONG, ["All", ""])], 32002),
}


@pytest.mark.parametrize("name", WITH_TOTALS)
def test_totals_are_not_fitted_wherever_they_stand(hetra, name):
    rows, line = WITH_TOTALS[name]
    message = hetra.error(*FIT, stdin=text(rows))
    assert f"line {line}, " in message
    assert "looks like a row of totals" in message
    assert hetra.json(*FIT, "--keep-totals", stdin=text(rows))["rows"] == sum(row[3] != "" for row in rows)


@pytest.mark.parametrize("label", ["Total", "All", "Total Energies", "subtotal"])
def test_a_domain_that_is_named_like_a_total_is_data(hetra, label):
    expected = hetra.json(*FIT, stdin=text(ROWS))["log_likelihood"]
    for name in ("S0", "S2", "S4"):
        assert hetra.json(*FIT, stdin=text(ROWS).replace(name, label))["log_likelihood"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "header",
    ["Place,Inputs,,Outcome\ng,t,x,y", "Report\nPlace,In,In,Outcome\ng,t,x,y", "g,Inputs,,y\n,t,x,", "g,A,,B\n,t,x,y"],
)
def test_headings_may_stand_above_the_names(hetra, header):
    assert hetra.json(*FIT, stdin=text(ROWS, header))["global"] == hetra.json(*FIT, stdin=text(ROWS))["global"]


def test_a_repeated_name_takes_its_heading_and_two_full_headers_are_named(hetra):
    found = hetra.json("spec", "create", "-", "-o", "s.json", "--size", "2", stdin=text(ROWS, "g,Old,,New\n,t,x,x"))
    assert found["columns"][-3:] == ["t", "Old x", "New x"]
    assert "but line 2 has that name" in hetra.error(*FIT, stdin=text(ROWS, "Place,Time,Input,Outcome\ng,t,x,y"))


PERIODS = {
    "202012": lambda t: f"{2020 + (t + 8) // 12}{(t + 8) % 12 + 1:02}",
    "2020-12": lambda t: f"{2020 + (t + 8) // 12}-{(t + 8) % 12 + 1:02}",
    "2020M9": lambda t: f"{2020 + (t + 8) // 12}M{(t + 8) % 12 + 1}",
    "2019Q1": lambda t: f"{2019 + t // 4}Q{t % 4 + 1}",
    "q1 2019": lambda t: f"q{t % 4 + 1} {2019 + t // 4}",
    "20191": lambda t: f"{2019 + t // 4}{t % 4 + 1}",
}


@pytest.mark.parametrize("spelling", PERIODS)
def test_consecutive_months_and_quarters_are_one_step_apart(hetra, spelling):
    def results(spell):
        flags = ["--time", "t", "--errors", "ar1", "-o", "model.json"]
        fit = hetra.json(*FIT, *flags, stdin=text([g, spell(t), x, y] for g, t, x, y in ROWS))
        later = hetra.json("diffs", "predict", "model.json", "-", stdin=text([["S1", spell(8), 5, ""]]))
        return [fit["log_likelihood"], fit["autocorrelation"], later["predictions"][0]["prediction"]]

    months = 3 if spelling in ("2019Q1", "q1 2019", "20191") else 1
    assert results(PERIODS[spelling]) == pytest.approx(results(lambda t: months * t), abs=1e-3)


def test_a_year_with_its_week_is_no_number(hetra):
    weeks = [[g, 202049 + t if t < 5 else 202096 + t, x, y] for g, t, x, y in ROWS]
    assert "a year and a week" in hetra.error(*FIT, "--time", "t", stdin=text(weeks))


def test_a_million_empty_rows_are_skipped_and_billions_refused(hetra):
    assert hetra.json(*FIT, stdin=text(ROWS) + ",,,\n" * 1_048_576)["rows"] == 40
    (hetra.folder / "blank.gz").write_bytes(gzip.compress(b"\n" * 10**7) * 1000)
    assert "empty rows" in hetra.error("spec", "create", "blank.gz", "-o", "spec.json")
