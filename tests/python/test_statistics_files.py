"""The labels, formats and members of Stata, SPSS and SAS files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from conftest import needs

import hetra

pytestmark = pytest.mark.filterwarnings("ignore::hetra.Note")
WRITERS = {"t.sav": pyreadstat.write_sav, "t.dta": pyreadstat.write_dta}
SCALE = dict(enumerate(["Never", "Seldom", "Sometimes", "Often", "Always"], 1))


@pytest.fixture
def table():
    needs("dta" in hetra.info()["table_formats"], "ReadStat")
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.repeat(np.arange(8.0), 15), "age": random.integers(18, 91, 120).astype(float)})
    frame["often"] = random.integers(1, 6, 120).astype(float)
    return frame.assign(y=frame.age / 20 + frame.often + random.normal(size=120) + frame.g)


def likelihood(source, formula, **options):
    return hetra.diffs.fit(source, f"{formula} + (1 | g)", max_subgroups=1, **options).details["log_likelihood"]


@pytest.mark.parametrize("name", WRITERS)
def test_a_labelled_column_gives_its_codes_where_a_number_is_needed(table, name):
    WRITERS[name](table, name, variable_value_labels={"often": SCALE})
    for formula in ["y ~ scale(often)", "y ~ often + I(often^2)", "y ~ I(often > 2)", "often ~ y", "log(often) ~ y"]:
        assert likelihood(name, formula) == pytest.approx(likelihood(table, formula)), formula
    assert likelihood(name, "y ~ age", weights="often") == pytest.approx(likelihood(table, "y ~ age", weights="often"))
    assert likelihood(name, "y ~ often") == pytest.approx(likelihood(table, "y ~ factor(often)"))
    assert likelihood(name, 'y ~ I(often == "Never")') == pytest.approx(likelihood(table, "y ~ I(often == 1)"))


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("column", "code", "label"),
    [("age", 999, "Verweigert"), ("age", -1, "k. A."), ("age", 0, "Not asked"), ("often", 9, "Weiss nicht")],
)
def test_a_code_for_a_gap_is_no_number(table, name, column, code, label):
    gaps = table.assign(**{column: table[column].mask(table.index % 20 == 3)})
    labels = {code: label} | (SCALE if column == "often" else {})
    WRITERS[name](gaps.fillna(code), name, variable_value_labels={column: labels})
    formula = f"y ~ scale({column})"
    with pytest.raises(hetra.DataError, match=f"row 4, column '{column}': {code} is labelled '{label}'; give na"):
        likelihood(name, formula)
    for word in (label, str(code) if code else label):  # a missing 0 would take a site with it
        assert likelihood(name, "y ~ I(age + often)", na=[word]) == pytest.approx(
            likelihood(gaps, "y ~ I(age + often)")
        )
    assert likelihood(name, formula, na=[""]) == pytest.approx(likelihood(gaps.fillna(code), formula))


def test_labels_at_the_ends_of_a_scale_leave_it_numbers(table):
    labels = {"age": {90: "90 or older"}, "often": {1: "Never", 5: "Always"}}
    pyreadstat.write_sav(table, "t.sav", variable_value_labels=labels)
    assert likelihood("t.sav", "y ~ age + often") == pytest.approx(likelihood(table, "y ~ age + often"))


def test_a_format_of_sas_is_known_by_its_whole_name(table):
    days = ["MMYY7.", "YYQ6.", "JULIAN7.", "EURDFDD10.", "NLDATE20.", "YYMMDDN8.", "E8601DA10."]
    seconds = ["DATETIME20.", "NLDATM30.", "E8601DT19."]
    own = ["TIMEPT.", "DATEGRP.", "TODAYF.", "BEST12."]
    values = dict.fromkeys(days, 22000) | dict.fromkeys(seconds, 22000 * 86400) | dict.fromkeys(own, 22000 - 3653)
    frame = pd.DataFrame({f"V{k}": np.full(20, float(value)) for k, value in enumerate(values.values())})
    pyreadstat.write_xport(frame.assign(Y=table.y[:20]), "t.xpt", variable_format=dict(zip(frame, values, strict=True)))
    spec = hetra.spec.create("t.xpt", size=1)
    assert spec.points[list(frame)].to_numpy() == pytest.approx(22000 - 3653)
    assert not any(f"'V{len(days + seconds) + k}'" in note for note in spec.details["notes"] for k in range(len(own)))


@pytest.mark.parametrize("version", [5, 8])
def test_one_of_a_transport_files_data_sets_is_chosen_by_name(table, version):
    parts = {"FIRST": table[:75], "SECOND": table[30:]}
    for name, rows in parts.items():
        pyreadstat.write_xport(rows, name, table_name=name, file_format_version=version)
    Path("t.xpt").write_bytes(Path("FIRST").read_bytes() + Path("SECOND").read_bytes()[240:])
    with pytest.raises(hetra.DataError, match="data sets 'FIRST', 'SECOND'; choose one with sheet"):
        likelihood("t.xpt", "y ~ age")
    for name, rows in parts.items():
        assert likelihood("t.xpt", "y ~ age", sheet=name.lower()) == pytest.approx(likelihood(rows, "y ~ age"))
