"""Weights, times, further factors, slopes and files of sums in one model, against nlme 3.1 and lme4 2.0."""

import json

import pytest
from conftest import ROOT, write_csv
from test_summaries import agreeing, estimates
from visits import COLUMNS, visits

CROSSED = "~ x + (x | patient) + (x | rater)"


@pytest.fixture(autouse=True)
def table(hetra):
    rows = visits()
    write_csv(hetra.folder / "t.csv", rows, COLUMNS)
    return rows


def plain(hetra, formula, *flags):
    return hetra.json("diffs", "fit", "t.csv", "--formula", formula, "--max-subgroups", 1, *flags)


def coefficients(fit):
    return [each[key] for key in ("estimate", "std_error") for each in fit["subgroups"][0]["coefficients"]]


def all_coefficients(fit):
    terms = [*fit["subgroups"][0]["coefficients"], *fit["global"]]
    return [each[key] for key in ("estimate", "std_error") for each in terms]


# From lme with corCAR1(form = ~ t | patient), and varFixed(~ I(1 / w)) for the weights: the log-likelihood, then the
# coefficients, their errors, the noise variance and the correlation.
@pytest.mark.parametrize(
    ("bars", "flags", "log_likelihood", "known"),
    [
        ("(1 | patient) + (1 | clinic)", "", -1402.6897, [-0.826376, 0.548011, 0.311773, 0.060986, 2.686858, 0.252276]),
        ("(x | patient)", "--weights w", -1352.8655, [-0.806139, 0.547376, 0.148036, 0.129881, 3.401740, 0.351234]),
        (
            "(x | patient) + (x | clinic)",
            "--weights w --likelihood ml",
            -1323.6763,
            [-0.808014, 0.546959, 0.303144, 0.222917, 3.387435, 0.342837],
        ),
        (
            "(x || patient)",
            "--likelihood ml",
            -1339.4822,
            [-0.815557, 0.557055, 0.151967, 0.127340, 1.852997, 0.333217],
        ),
    ],
)
def test_serial_correlation_is_that_of_nlme(hetra, bars, flags, log_likelihood, known):
    fit = plain(hetra, f"y ~ x + {bars}", "--time", "t", *flags.split())
    assert fit["log_likelihood"] == pytest.approx(log_likelihood, abs=1e-4)
    assert [*all_coefficients(fit), fit["noise_variance"], fit["autocorrelation"]] == pytest.approx(known, rel=2e-4)


# The log-likelihood; the coefficients and their errors; the raters' covariance; the first rater's effects and their
# conditional deviations; those deviations of the first patient; and the fitted values of rows 1 and 700.
@pytest.mark.parametrize(
    ("formula", "flags", "log_likelihood", "known"),
    [
        (
            f"y {CROSSED} + (x || clinic)",
            "--weights w",
            -970.06622,
            "-0.93499 0.54955 0.44057 0.37702  0.70704 0.11150 0.86740  0.43054 -0.55300 0.22947 0.17544"
            "  0.29974 0.32687  -0.76880 0.86600",
        ),
        (
            f"yes {CROSSED}",
            "--family binomial",
            -423.01969,
            "-0.73857 0.64210 0.24570 0.29392  0.30265 0.07137 0.45491  0.32532 -0.49961 0.22993 0.24789"
            "  0.52364 0.63229  0.60787 0.18776",
        ),
        (
            f"count {CROSSED}",
            "--family poisson",
            -921.26428,
            "-0.29683 0.34455 0.13134 0.15614  0.09235 -0.00733 0.15572  0.17285 -0.29332 0.11124 0.11478"
            "  0.26623 0.26469  1.15795 1.59006",
        ),
    ],
)
def test_slopes_on_every_factor_are_those_of_lme4(hetra, formula, flags, log_likelihood, known):
    fit = plain(hetra, formula, *flags.split(), "-o", "m.json")
    assert fit["log_likelihood"] == pytest.approx(log_likelihood, abs=1e-4)
    (first, between), (_, second) = fit["other_effects"][0]["covariance"]
    raters = fit["level_effects"][:2]
    own = [each[key][each["names"].index("r1")] for key in ("effects", "std_errors") for each in raters]
    predicted = hetra.json("diffs", "predict", "m.json", "t.csv")["predictions"]
    found = [*coefficients(fit), first, between, second, *own, *fit["domains"][0]["std_errors"]]
    assert [*found, *(predicted[row]["prediction"] for row in (0, 699))] == pytest.approx(
        list(map(float, known.split())), abs=2e-4
    )


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("yes", "binomial")])
def test_the_order_of_the_bars_does_not_change_the_model(hetra, response, family):
    one, other = (
        plain(hetra, f"{response} ~ x + {bars}", "--family", family)
        for bars in ("(x | patient) + (x | rater) + (1 | clinic)", "(1 | clinic) + (x | rater) + (x | patient)")
    )
    assert one["log_likelihood"] == pytest.approx(other["log_likelihood"], abs=1e-6)
    assert all_coefficients(one) == pytest.approx(all_coefficients(other), rel=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        "--domain patient --response y --varying x",
        "--domain patient --response y --varying x --time t",
        "--formula y~x+(x|patient)+(1|rater)",
        "--formula count~x+(1|patient) --family poisson",
    ],
)
def test_weights_of_one_change_nothing(hetra, model):
    none, ones = (hetra.json("diffs", "fit", "t.csv", *model.split(), *more) for more in ([], ["--weights", "one"]))
    assert ones | {"seconds": 0} == none | {"seconds": 0}


@pytest.mark.parametrize(
    ("bars", "flags"),
    [
        ("(x | patient)", "--weights w"),
        ("(x || patient) + (0 + t | patient)", "--likelihood ml"),
        ("(x | patient) + (x | clinic)", "--weights w --likelihood ml"),
        ("(1 | clinic) + (x | rater)", ""),
    ],
)
def test_files_of_sums_give_the_fit_of_the_rows(hetra, table, bars, flags):
    model = ["--formula", f"y ~ x + {bars}", *flags.replace("--likelihood ml", "").split()]
    fitting = ["--max-subgroups", 1, *(["--likelihood", "ml"] if "ml" in flags else [])]
    for name, rows in (("a", table[:240]), ("b", table[240:])):
        write_csv(hetra.folder / f"{name}.csv", rows, COLUMNS)
        hetra("diffs", "summarise", f"{name}.csv", *model, "--min-rows", 1, "-o", name)
    found, known = (hetra.json("diffs", "fit", *source, *fitting) for source in (["a", "b"], ["t.csv", *model]))
    # Sums in another order stop the optimiser at another point, within about 1e-5 of the optimum.
    assert estimates(found) == agreeing(estimates(known), 1e-4)
    assert found["other_effects"] == agreeing(known["other_effects"], 1e-4)


def test_the_stored_samples_with_slopes_and_with_cells_open(hetra):
    samples = ROOT / "tests/formats"
    predicted = hetra.json("diffs", "predict", samples / "diffs-4-slopes.json", "t.csv")["predictions"]
    assert [predicted[row]["prediction"] for row in (0, 699)] == pytest.approx([-0.76880, 0.86600], abs=1e-4)
    found = hetra.json("diffs", "fit", samples / "summaries-2-cells.jsonl", "--max-subgroups", 1)
    known = plain(hetra, "y ~ x + (x | patient) + (1 | clinic)", "--weights", "w")
    assert found["log_likelihood"] == pytest.approx(known["log_likelihood"], abs=1e-6)


def test_sums_of_thin_cells_are_not_given_away(hetra):
    hetra("diffs", "summarise", "t.csv", "--formula", "y ~ x + (1 | clinic) + (1 | rater)", "-o", "part")
    cells = [json.loads(line) for line in (hetra.folder / "part").read_text().splitlines()[1:]]
    assert 50 < len(cells) < 80
    assert min(cell["rows"] for cell in cells if "rows" in cell) >= 5
    crossed = ["diffs", "summarise", "t.csv", "--formula", "y ~ x + (1 | patient) + (1 | rater)", "-o", "thin"]
    assert "697 of the 720 rows" in hetra.error(*crossed)


def test_a_factor_limits_the_degrees_of_freedom_of_the_terms_that_vary_by_it(hetra):
    fit = plain(hetra, "y ~ x + (1 | patient) + (0 + x | rater)")
    assert (fit["subgroups"][0]["coefficients"][0]["df"], fit["global"][0]["df"]) == pytest.approx((59, 7), rel=0.1)


@pytest.mark.parametrize(
    "more", [f"y {CROSSED}", "y ~ x + (x | patient) --time t", "count ~ (1 | patient) --family poisson"]
)
def test_the_pairwise_search_with_one_subgroup_has_the_plain_models_coefficients(hetra, more):
    formula, _, flags = more.partition(" --")
    flags = f"--{flags}".split() if flags else []
    found = hetra.json(
        "diffs", "fit", "t.csv", "--formula", formula, *flags, "--method", "pairwise", "--significance", 1e-12
    )
    assert len(found["subgroups"]) == 1
    assert all_coefficients(found) == pytest.approx(all_coefficients(plain(hetra, formula, *flags)), abs=0.02)
