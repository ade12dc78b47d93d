"""--report writes one page that shows what the JSON says."""

import re
from html.parser import HTMLParser

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, read_csv, write_csv

HOSTILE = '</title><script>alert("x")</script>&amp;'
FIT = ["diffs", "fit", GAPMINDER, *GAPMINDER_FIT]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(path.read_text())
        assert not {"script", "link", "img", "iframe"} & set(self.tags)
        assert not [name for name in self.attributes if name in ("src", "href") or name.startswith("on")]
        assert not re.search(r"\b(nan|inf)\b", path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)

    def says(self, text):
        return any(text in each for each in self.texts)


def test_a_fit_shows_its_verdict_warnings_estimates_and_domains(hetra):
    fit = hetra.json(*FIT, "--subgroup-count", 5, "--report", "fit.html")
    page = Page(hetra.folder / "fit.html")
    assert page.says(f"found 5 subgroups, but they are not stable (stability {fit['stability']:.2f}")
    assert fit["notes"]
    assert all(note in page.texts for note in fit["notes"])
    for coefficient in [*fit["global"], *fit["subgroups"][1]["coefficients"], *fit["plain"]["global"]]:
        assert f"{coefficient['estimate']:#.5g}" in page.texts
    # A dot for each domain, five in the legend, one for each of ten intervals, and a residual for each row.
    assert page.tags.count("circle") == 142 + 5 + 10 + fit["rows"]


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        (["--max-subgroups", 1, "--time", "year"], "The noise is AR(1)"),
        ([], "suggests 3 subgroups, but they are not adopted"),
        (["--subgroups", "continent"], "5 subgroups that you gave"),
        (["--method", "pairwise"], "The pairwise search found"),
    ],
)
def test_other_kinds_of_fit(hetra, options, verdict):
    hetra(*FIT, *options, "--report", "fit.html")
    assert Page(hetra.folder / "fit.html").says(verdict)


def test_names_stay_text_and_one_term_gets_a_histogram(hetra):
    rows = [{HOSTILE: row["life_expectancy"], "site": row["country"] + HOSTILE} for row in read_csv(GAPMINDER)]
    write_csv(hetra.folder / "table.csv", rows, [HOSTILE, "site"])
    hetra("diffs", "fit", "table.csv", "--domain", "site", "--response", HOSTILE, "--report", "fit.html")
    page = Page(hetra.folder / "fit.html")
    assert "Chile" + HOSTILE in page.texts
    assert page.tags.count("rect") > 5


def test_a_reuse_shows_its_learnwares_and_errors(hetra, market):
    rows = read_csv(hetra.folder / "user.csv")
    write_csv(hetra.folder / "few.csv", rows[:20], list(rows[0]))
    labelled = ["--labelled", "few.csv", "--target", "digit"]
    found = hetra.json("reuse", market, "user.csv", *labelled, "-o", "out.csv", "--report", "reuse.html")
    page = Page(hetra.folder / "reuse.html")
    assert page.says(f"Its distance is {found['distance']:.2f}")
    assert {f"{found['learnwares'][0]['weight']:.3f}", "blend, which was used", "without the market"} <= set(page.texts)


def test_a_report_replaces_no_other_file_and_a_failure_leaves_none(hetra, market):
    (hetra.folder / "fit.html").write_text("earlier")
    assert "no other output" in hetra.error(*FIT, "-o", "same", "--report", "./same", status=2)
    assert "needs a file" in hetra.error(*FIT, "--report", "-", status=2)
    assert "replace the input" in hetra.error("reuse", market, "user.csv", "--report", "user.csv", status=2)
    assert "absent" in hetra.error(*FIT, "-o", "model.json", "--report", "absent/fit.html")
    assert "absent" in hetra.error(*FIT, "-o", "absent/model.json", "--report", "fit.html")
