"""What a formula means, where its faults are, and what cannot be combined with it."""

import json
import random

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, ROOT, VARIANCES, read_csv, write_csv

LIFE = "life_expectancy ~ log_gdp + decades + (decades | country)"


@pytest.fixture
def table(hetra):
    draw = random.Random(1)
    rows = [
        {"g": f"g{i % 12}", "h": i % 5, "a": draw.choice("pqr"), "b": draw.choice("uv"), "k": draw.choice([-1, 2, 10])}
        | {name: round(draw.uniform(1, 3), 3) for name in ("y", "x", "t", "my column")}
        | {"n": draw.randrange(6), "yes": draw.randrange(2)}
        for i in range(300)
    ]
    write_csv(hetra.folder / "t.csv", rows, list(rows[0]))
    return rows


def command(formula, *flags):
    return "diffs", "fit", "t.csv", "--formula", formula, "--max-subgroups", 1, *flags


# The right sides are R's model.matrix of the same terms.
@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("a*b", "a[q] a[r] b[v] a[q]:b[v] a[r]:b[v]"),
        ("x:a + t", "t x:a[p] x:a[q] x:a[r]"),
        ("a/x", "a[q] a[r] a[p]:x a[q]:x a[r]:x"),
        ("(b + x)/t", "b[v] x b[u]:x:t b[v]:x:t"),
        ("0 + x + b + a", "x b[u] b[v] a[q] a[r]"),
        ("b*x - 1 - x", "b[u] b[v] b[u]:x b[v]:x"),
        ("-1 + a:b", "a[p]:b[u] a[q]:b[u] a[r]:b[u] a[p]:b[v] a[q]:b[v] a[r]:b[v]"),
        ("(x + t + b)^2 - t:x", "x t b[v] x:b[v] t:b[v]"),
        ("x + x + X", "x"),
        ("factor(k) + I(x>2) + exp( -t )", "factor(k)[2] factor(k)[10] I(x_>_2)[TRUE] exp(-t)"),
        ("`my column` + log(`my column`)", "my_column log(`my_column`)"),
        ("b + poly(t,2):b", "b[v] b[u]:poly(t,_2)1 b[v]:poly(t,_2)1 b[u]:poly(t,_2)2 b[v]:poly(t,_2)2"),
    ],
)
def test_terms_expand_as_in_r(hetra, table, terms, expected):
    found = [term["term"] for term in hetra.json(*command(f"y ~ {terms} + (1 | g)"))["global"]]
    assert [name.replace(" ", "_") for name in found] == expected.split()


@pytest.mark.parametrize(
    ("formula", "problem"),
    [
        ("y ~ x + (1 | g<here>", "closing bracket is missing"),
        ("y ~ x + <here>* t + (1 | g)", "a column, a number or a bracket"),
        ("y ~ my <here>column + (1 | g)", "backquotes"),
        ("y <here>= x + (1 | g)", "a ~ must stand"),
        ("y ~ x + (1 | g)<here>)", "closes nothing"),
        ("y ~ x + 1 <here>| g", "brackets of their own"),
        ("y ~ x<here>^2 + (1 | g)", "I(x^2)"),
        ("y ~ <here>te(x, 3) + (1 | g)", "no function 'te'"),
        ("y ~ poly(x, <here>0) + (1 | g)", "degree is a whole number from 1"),
        ("y ~ x:<here>offset(t) + (1 | g)", "only be added"),
        ("y ~ <here>2*x + (1 | g)", "only 0 and 1"),
        ("y ~ x + (1 | g) + (x <here>| g)", "an earlier bar"),
        ("y ~ x + (1 | g <here>+ h)", "after a bar comes a column"),
        ("<here>y ~ y + (1 | g)", "cannot also be a term"),
    ],
)
def test_a_fault_is_shown_in_its_place(hetra, table, formula, problem):
    error = hetra.error(*command(formula.replace("<here>", "")), status=2)
    assert problem in error
    assert error.strip().endswith(f"character {formula.index('<here>') + 1} of the formula: {formula}")


@pytest.mark.parametrize(
    ("terms", "problem"),
    [
        ("(" * 100 + "x" + ")" * 100, "64 deep"),
        ("x + " * 1500 + "x", "at most 2000"),
        ("-" * 3000 + "x", "at most 2000"),
        ("*".join(f"x{k}" for k in range(40)), "more than 2000 terms"),
    ],
    ids=["deep", "long", "signs", "crossed"],
)
def test_a_formula_past_a_limit_is_refused(hetra, table, terms, problem):
    assert problem in hetra.error(*command(f"y ~ {terms} + (1 | g)"), status=2)


@pytest.mark.parametrize(
    ("formula", "flags", "problem"),
    [
        ("y ~ tt + (1 | g)", [], "no column 'tt'; the nearest name is 't'. That is at character 5"),
        ("y ~ log(n) + (1 | g)", [], "log(n) is not a finite number where n is 0"),
        ("y ~ sqrt(a) + (1 | g)", [], "column 'a' is a category"),
        ("y ~ poly(k, 3) + (1 | g)", [], "needs at least 4 distinct values"),
        ("b ~ x + (1 | g)", [], "for two words use --family binomial"),
        ("a ~ x + (1 | g)", ["--family", "binomial"], "'a' has 3: 'p', 'q', 'r'"),
        ("n ~ x + (1 | g)", ["--family", "binomial"], "cbind(successes, failures)"),
        ("cbind(yes, n - 1) ~ x + (1 | g)", ["--family", "binomial"], "'n - 1' has the value -1"),
        ("y ~ x + (1 | g)", ["--family", "poisson"], "offset(log(exposure))"),
        ("I(0 * n) ~ x + (1 | g)", ["--family", "poisson"], "the response is constant"),
        ("y ~ x + (1 | g)", ["--weights", "k"], "a weight cannot be negative"),
    ],
)
def test_values_that_do_not_suit_the_model_are_named(hetra, table, formula, flags, problem):
    assert problem in hetra.error(*command(formula, *flags))


@pytest.mark.parametrize(
    ("formula", "flags", "problem"),
    [
        ("y ~ x + (1 | g)", ["--varying", "x"], "--formula cannot be combined with --varying"),
        ("n ~ x + (1 | g)", ["--family", "poisson", "--time", "t"], "AR(1) describes normal noise"),
        ("n ~ x + (1 | g)", ["--family", "poisson", *VARIANCES], "the family sets a row's variance"),
        ("y ~ x + (x || g)", ["--covariance", "unstructured"], "uncorrelated effects cannot be combined"),
        ("cbind(yes, n) ~ x + (1 | g)", [], "needs --family binomial"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(hetra, table, formula, flags, problem):
    assert problem in hetra.error(*command(formula, *flags), status=2)


@pytest.mark.parametrize("flags", [[], ["--time", "year"], ["--method", "pairwise"], ["--subgroups", "continent"]])
def test_a_plain_formula_is_the_column_flags(hetra, flags):
    by_formula = hetra.json("diffs", "fit", GAPMINDER, "--formula", LIFE, *flags, "-o", "a.json")
    by_flags = hetra.json(
        "diffs", "fit", GAPMINDER, *GAPMINDER_FIT, "--covariance", "unstructured", *flags, "-o", "b.json"
    )
    for key in ("global", "subgroups", "domains", "log_likelihood"):
        assert by_formula[key] == by_flags[key]
    assert hetra("diffs", "predict", "a.json", GAPMINDER) == hetra("diffs", "predict", "b.json", GAPMINDER)


def test_rows_with_gaps_or_no_weight_count_for_nothing(hetra, table):
    fit = command("y ~ x + a + (1 | g) + (1 | h)", "--weights", "n")
    write_csv(hetra.folder / "t.csv", [row for row in table[3:] if row["n"]], list(table[0]))
    clean = hetra.json(*fit)
    gaps = [row | {name: ""} for row, name in zip(table, "hna", strict=False)]
    write_csv(hetra.folder / "t.csv", gaps + table[3:], list(table[0]))
    found = hetra.json(*fit)
    assert (found["rows"], found["dropped_rows"]) == (clean["rows"], 3)
    assert found["log_likelihood"] == pytest.approx(clean["log_likelihood"], abs=1e-7)
    assert "with the weight 0" in found["notes"][0]


def test_a_weight_narrows_its_rows_interval(hetra, table):
    hetra(*command("y ~ x + (1 | g)", "--weights", "t", "-o", "m.json"))
    light, heavy, assumed = (
        hetra.json("diffs", "predict", "m.json", "-", stdin=rows)
        for rows in ("g,x,t\ng1,2,1\n", "g,x,t\ng1,2,4\n", "g,x\ng1,2\n")
    )
    widths = [each["predictions"][0]["upper"] - each["predictions"][0]["lower"] for each in (light, heavy)]
    assert widths[1] == pytest.approx(widths[0] / 2, rel=0.02)
    assert (assumed["predictions"], assumed["note_kinds"]) == (light["predictions"], ["assumed_weights"])


def test_the_stored_sample_predicts_as_it_did(hetra):
    samples = ROOT / "tests/formats"
    hetra("diffs", "predict", samples / "diffs-3.json", samples / "diffs-3.csv", "-o", "out.csv")
    for found, known in zip(read_csv(hetra.folder / "out.csv"), read_csv(samples / "diffs-3.csv"), strict=True):
        for key in ("prediction", "lower", "upper"):
            assert float(found[key]) == pytest.approx(float(known[key]), rel=1e-9)
    stored = json.loads((samples / "diffs-3.json").read_text())
    for damage in ({"factors": stored["factors"][1:]}, {"design": stored["design"] | {"bases": {}}}):
        (hetra.folder / "bad.json").write_text(json.dumps(stored | damage))
        assert "the model" in hetra.error("diffs", "predict", "bad.json", samples / "diffs-3.csv")
