"""hetra-mpi against one process, with ranks that mpirun starts on this machine."""

import json
import random
import subprocess

import pytest
from conftest import BUILD, DIGITS, GAPMINDER, GAPMINDER_FIT, needs, read_csv, write_csv
from visits import visits

RANKS = [1, 2, 3, 4]
PARTS = ["0.csv", "1.csv", "2.csv"]  # so that the fourth rank has no rows
# Shared memory alone, with the launcher on the loopback interface.
LOCAL = "--host localhost:4 --bind-to none --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"


@pytest.fixture
def mpirun(hetra):
    needs((BUILD / "bin/hetra-mpi").exists(), "MPI")
    hetra.environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    hetra.environment |= {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_mpi_yield_when_idle": "1"}
    # Open MPI keeps memory until the end.
    hetra.environment["ASAN_OPTIONS"] = "detect_leaks=0"

    def run(ranks, *arguments, program=BUILD / "bin/hetra-mpi", status=0):
        command = ["mpirun", *LOCAL.split(), "-n", *map(str, [ranks, program, *arguments])]
        result = subprocess.run(
            command, cwd=hetra.folder, env=hetra.environment, input="", capture_output=True, text=True, timeout=300
        )
        assert result.returncode == status, result.stderr
        return result

    return run


def deal(hetra, rows):
    """Writes the rows to three files of unequal length, with their columns in different orders."""
    random.Random(1).shuffle(rows)
    cuts = [0, len(rows) // 2, len(rows) // 2 + 7, len(rows)]
    for k, name in enumerate(PARTS):
        write_csv(hetra.folder / name, rows[cuts[k] : cuts[k + 1]], list(rows[0])[:: -1 if k else 1])


# Degrees of freedom and the variances' intervals come from differences of gradients, which keep fewer digits.
FROM_DIFFERENCES = {"df", "denominator_df", "lower", "upper", "p_value", "slopes"}


def agreeing(value, tolerance=1e-8):
    """What equals this JSON value, with numbers to the tolerance and without timings."""
    if isinstance(value, dict):
        return {
            key: agreeing(item, max(tolerance, 1e-4) if key in FROM_DIFFERENCES else tolerance)
            for key, item in value.items()
            if key not in ("seconds", "checksum")
        }
    if isinstance(value, list):
        return [agreeing(item, tolerance) for item in value]
    return pytest.approx(value, rel=tolerance, abs=tolerance) if isinstance(value, float) else value


def assert_same_on_all_ranks(hetra, mpirun, *command, tolerance=1e-8, counts=RANKS):
    printed = hetra.json(*command, "-o", "out.json")
    stored = json.loads((hetra.folder / "out.json").read_text())
    for ranks in counts:
        (hetra.folder / "out.json").unlink()
        found = json.loads(mpirun(ranks, *command, "--json", "-o", "out.json").stdout)
        del found["seconds"]
        assert found == agreeing(printed, tolerance), ranks
        found = json.loads((hetra.folder / "out.json").read_text())
        found.pop("checksum", None)  # which changes with the last digit of any number
        assert found == agreeing(stored, tolerance), ranks
    return printed


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--subgroup-count", 3],
        ["--method", "pairwise"],
        ["--subgroups", "continent", "--covariance", "unstructured"],
    ],
)
def test_a_fit_is_that_of_one_process(hetra, mpirun, flags):
    rows = read_csv(GAPMINDER)
    rows[5]["log_gdp"] = ""
    deal(hetra, rows)
    fit = assert_same_on_all_ranks(hetra, mpirun, "diffs", "fit", *PARTS, *GAPMINDER_FIT, *flags)
    assert fit["dropped_rows"] == 1
    assert (len(fit["subgroups"]) if flags else fit["suggested"]["subgroups"]) > 1


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_krylov_solver_on_ranks_gives_the_exact_fit(hetra, mpirun, family):
    draw = random.Random(4)
    first, second = ([draw.gauss(0, 0.6) for _ in range(count)] for count in (300, 150))
    pairs = [(draw.randrange(300), draw.randrange(150)) for _ in range(2500)]
    deal(hetra, [{"a": a, "b": b, "y": max(0, round(3 + first[a] + second[b] + draw.gauss(0, 1.5)))} for a, b in pairs])
    command = ["diffs", "fit", *PARTS, "--formula", "y ~ (1 | a) + (1 | b)", "--family", family, "--max-subgroups", 1]
    exact = hetra.json(*command)
    for ranks in (2, 4):
        found = json.loads(mpirun(ranks, *command, "--solver", "krylov", "--json").stdout)
        assert abs(found["log_likelihood"] - exact["log_likelihood"]) < 4 * found["log_likelihood_error"] + 0.01
        for own, known in zip(found["variances"], exact["variances"], strict=True):
            assert own["estimate"] == pytest.approx(known["estimate"], abs=(known["upper"] - known["lower"]) / 80)


def test_so_is_one_that_starts_on_a_sample_and_has_a_level_on_one_rank(hetra, mpirun):
    hetra(
        "diffs",
        "simulate",
        "--domains",
        2500,
        "--rows",
        12,
        "--global",
        1,
        "--varying",
        3,
        "--subgroups",
        3,
        "-o",
        "t.csv",
    )
    deal(hetra, [row | {"kind": "ab"[i % 2]} for i, row in enumerate(read_csv(hetra.folder / "t.csv"))])
    rows = read_csv(hetra.folder / PARTS[1])
    write_csv(hetra.folder / PARTS[1], [row | {"kind": "Rare"} for row in rows], list(rows[0]))
    flags = "--domain domain --response y --global x0,kind --varying z* --intercept global".split()
    fit = assert_same_on_all_ranks(hetra, mpirun, "diffs", "fit", *PARTS, *flags)
    assert [term["term"] for term in fit["global"]] == ["(Intercept)", "x0", "kind[a]", "kind[b]"]


def test_so_is_one_with_dates_outliers_and_subgroups_in_doubt(hetra, mpirun):
    draw = random.Random(3)
    rows = []
    for domain in range(150):
        level, noise = 4 * (domain % 2) + draw.gauss(0, 0.7) + 40 * (domain == 7), draw.gauss(0, 1)
        for month in range(1, 11):
            noise = 0.5 * noise + draw.gauss(0, 0.5 + domain % 3 / 2)
            x = round(draw.gauss(2000, 1), 2)
            rows.append({"d": domain, "when": f"2020-{month:02}-01", "x": x, "y": round(x + level + noise, 3)})
    deal(hetra, rows)
    # A profile's minimum is found to the square root of its rounding, and all else follows from it.
    command = "diffs fit 0.csv 1.csv 2.csv --domain d --response y --global x --time when".split()
    fit = assert_same_on_all_ranks(hetra, mpirun, *command, tolerance=1e-4)
    assert (len(fit["subgroups"]), fit["errors"], fit["outliers"]) == (2, "ar1", ["7"])
    assert fit["noise_df"] > 0


def test_a_specification_with_ties_is_that_of_one_process(hetra, mpirun):
    deal(hetra, read_csv(DIGITS))
    assert_same_on_all_ranks(hetra, mpirun, "spec", "create", *PARTS, "--categorical", "digit")


def test_so_is_one_of_a_long_table_with_repeated_rows_text_and_gaps(hetra, mpirun):
    draw = random.Random(2)
    rows = [
        {
            "x": round(draw.gauss(i % 3, 0.3), 1),
            "y": "" if i % 50 == 0 else draw.randrange(9),
            "kind": draw.choice(["ash", "oak", "Oak"]),
        }
        for i in range(21_000)
    ]
    deal(hetra, rows)
    made = assert_same_on_all_ranks(hetra, mpirun, "spec", "create", *PARTS, "--size", 12, "--exact-rows", 2000)
    assert (made["rows"], made["filled_cells"], made["mmd2_exact"]) == (21_000, 420, False)


@pytest.mark.parametrize("command", ["diffs fit --domain d --response y --varying x", "spec create"])
def test_ranks_share_their_notes_on_a_column_and_must_agree_on_its_unit(hetra, mpirun, command):
    words = command.split()
    words[2:2] = PARTS
    deal(hetra, [{"d": f"d{i % 9}", "y": i * 7 % 11, "x": f"{i} €"} for i in range(90)])
    assert assert_same_on_all_ranks(hetra, mpirun, *words)["note_kinds"].count("assumed_notation") == 1
    (hetra.folder / PARTS[2]).write_text((hetra.folder / PARTS[2]).read_text().replace("€", "£"))
    assert "write both in one way" in mpirun(3, *words, "-o", "out.json", status=1).stderr


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("d,y,x\na,1,2\nb,oops,3\n", "2.csv: line 3, column 'y'"),
        ("d,y\na,1\n", "2.csv: there is no column 'x'"),
        ("d,y,x\na,1,word\n", "numbers in one file and words such as 'word' in another"),
        (None, "cannot open 2.csv"),
    ],
)
@pytest.mark.parametrize("command", ["diffs fit --domain d --response y --varying x", "spec create"])
def test_bad_input_on_one_rank_ends_all_with_its_message(hetra, mpirun, command, last, message):
    for name, text in zip(PARTS, ["d,y,x\n" + "a,1,2\nb,2,5\n" * 5] * 2 + [last], strict=True):
        if text:
            (hetra.folder / name).write_text(text)
    words = command.split()
    result = mpirun(4, *words[:2], *PARTS, *words[2:], "-o", "out.json", status=1)
    assert (result.stdout, result.stderr.count(message)) == ("", 1), result.stderr
    assert not (hetra.folder / "out.json").exists()


def test_wrong_usage_and_a_failed_write_are_told_once(mpirun):
    assert mpirun(2, "diffs", "fit", status=2).stderr.count("hetra: ") == 1
    fit = ["diffs", "fit", GAPMINDER, *GAPMINDER_FIT, "-o", "absent/model.json"]
    assert mpirun(3, *fit, status=1).stderr.count("cannot write absent/model.json") == 1


def test_each_rank_takes_the_gpu_of_its_local_rank(hetra, mpirun, emulator):
    # The emulator has two, with different names. Ranks on unlike hardware must still keep in step.
    deal(hetra, read_csv(GAPMINDER)[:200])
    command = ["spec", "create", *PARTS, "--columns", "log_gdp,decades", "--size", 4, "--steps", 5, "-o", "s.json"]
    expected = hetra.json(*command)["mmd2"]
    assert json.loads(mpirun(3, *command, "--device", "cuda", "--json").stdout)["mmd2"] == pytest.approx(
        expected, abs=1e-8
    )
    ranks = json.loads(mpirun(3, "info", "--json").stdout)["ranks"]
    assert [rank["cuda"]["reason"] for rank in ranks] == ["host emulation", "second host emulation", "host emulation"]
    contexts = sorted([gpu["has_context"] for gpu in emulator(back)["gpus"]] for back in (1, 2, 3))
    assert contexts == [[False, True], [True, False], [True, False]]


@pytest.mark.parametrize(
    "command", [["diffs", "fit", *GAPMINDER_FIT], ["spec", "create", "--columns", "log_gdp,decades"]]
)
def test_when_one_ranks_gpu_fails_it_goes_on_with_its_cpu(hetra, mpirun, emulator, command):
    deal(hetra, read_csv(GAPMINDER)[:240])
    command = [*command[:2], *PARTS, *command[2:], "-o", "out.json", "--json"]
    expected = json.loads(hetra(*command, "--device", "cpu"))
    hetra.environment["HETRA_PREFER_GPU"] = "1"
    mpirun(2, *command)
    late = min(emulator(back)["launches"] for back in (1, 2)) * 3 // 4
    # After the colon come the second rank's environment and program.
    fault = ["env", "HETRA_EMULATOR_FAULT=no-kernel", f"HETRA_EMULATOR_FAULT_AFTER={late}", BUILD / "bin/hetra-mpi"]
    done = mpirun(1, *command, ":", "-n", 1, *fault, *command)
    assert done.stderr.count("rank 1 is going on with the CPU: ") == 1
    found = json.loads(done.stdout)
    assert found["backend"] == "cuda"
    key = "mmd2" if "mmd2" in found else "reml_log_likelihood"
    assert found[key] == pytest.approx(expected[key], rel=1e-6)
    cuda = [*command, "--device", "cuda"]
    assert "no kernel image" in mpirun(1, *cuda, ":", "-n", 1, *fault, *cuda, status=1).stderr


def test_the_check_fails_if_any_ranks_does(hetra, mpirun, emulator):
    hetra.environment["HETRA_EMULATOR_FAULT"] = "no-kernel"
    check = ["info", "--check", "--json"]
    done = mpirun(1, *check, "--device", "cpu", ":", "-n", 1, BUILD / "bin/hetra-mpi", *check, status=1)
    report = json.loads(done.stdout)
    assert [each["check"]["ok"] for each in [report, *report["ranks"]]] == [False, True, False]


def test_the_example_gives_one_answer_on_any_ranks(mpirun):
    outputs = {mpirun(ranks, program=BUILD / "bin/hetra_example_ranks").stdout for ranks in (1, 3)}
    assert len(outputs) == 1
    assert outputs.pop().startswith("3 subgroups")


def test_c_callers_work_on_their_own_communicators(mpirun):
    lines = sorted(mpirun(4, program=BUILD / "bin/hetra_test_halves").stdout.splitlines())
    failure = "the rows: row 3, column 'response' is nan;"
    assert lines == ["0: mean 4.000", "1: mean 4.000", f"2: {failure}", f"3: {failure}"]


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_rank_gives_the_whole_fits_prediction_and_file_or_refuses(hetra, mpirun, ranks):
    assert mpirun(ranks, program=BUILD / "bin/hetra_test_shares").stdout == "passed\n" * ranks
    files = hetra.files()
    assert sorted(files) == ["all.json", "first.json", "whole.json"]
    assert files["all.json"] == files["first.json"]
    assert len(json.loads(files["all.json"])["domains"]) == 60


def test_fortran_callers(mpirun):
    needs((BUILD / "bin/hetra_test_sections").exists(), "Fortran")
    assert mpirun(2, program=BUILD / "bin/hetra_test_sections").stdout == "passed\npassed\n"


def test_a_formula_has_the_levels_and_polynomials_of_all_ranks(hetra, mpirun):
    deal(hetra, read_csv(GAPMINDER))
    formula = "log(life_expectancy) ~ poly(log_gdp, 2) * continent + decades + (decades | continent:country)"
    assert_same_on_all_ranks(
        hetra, mpirun, "diffs", "fit", *PARTS, "--formula", formula, "--max-subgroups", 1, tolerance=1e-6
    )


@pytest.mark.parametrize(
    "model",
    [
        "y~x+(x||patient) --weights w --likelihood ml",
        "y~x+(x|patient)+(x|rater)+(1|clinic) --weights w",
        "y~x+(1|patient)+(1|clinic) --time t --weights w",
        "yes~x+(1|patient)+(x|rater) --family binomial",
        "count~x+(x|patient) --family poisson",
        "yes~x+(x|patient) --family binomial --link probit --quadrature 5",
        "count~x+(1|patient)+(1|rater) --family negative-binomial --zero ~x --hurdle",
        "count~x+(1|rater) --family poisson",
        "w~x+(1|patient) --family ordinal",
        "y~x+(1|patient) --dispersion ~factor(w)",
        "y~x+clinic",
    ],
)
def test_every_kind_of_model_is_fitted_over_ranks(hetra, mpirun, model):
    deal(hetra, visits())
    # The optimiser stops within about 1e-5 of the optimum, at a point that depends on the order of the sums.
    assert_same_on_all_ranks(
        hetra, mpirun, "diffs", "fit", *PARTS, "--formula", *model.split(), tolerance=2e-4, counts=[2, 4]
    )


def test_files_of_sums_are_fitted_over_ranks(hetra, mpirun):
    deal(hetra, visits())
    model = ["--formula", "y ~ x + (x | patient) + (1 | clinic)", "--weights", "w", "--min-rows", 1]
    for name in PARTS:
        hetra("diffs", "summarise", name, *model, "-o", name[0])
    # The tolerance has the reason of the test above.
    assert_same_on_all_ranks(hetra, mpirun, "diffs", "fit", *"012", "--likelihood", "ml", tolerance=2e-4, counts=[3])


def test_the_ranks_share_many_responses(hetra, mpirun):
    species = GAPMINDER.with_name("species.csv")
    command = ["diffs", "fit-each", species, "--formula", "y ~ treatment + (1 | plot)", "--family", "poisson"]
    for chosen in ("*_*", "Dipodomys*"):  # fewer than the ranks
        known = hetra.json(*command, "--responses", chosen, "-o", "one.csv")
        for ranks in (2, 4):
            found = json.loads(mpirun(ranks, *command, "--responses", chosen, "-o", "many.csv", "--json").stdout)
            assert (found["models"], found["coefficients"]) == (known["models"], known["coefficients"])
            assert read_csv(hetra.folder / "many.csv") == read_csv(hetra.folder / "one.csv")


def test_the_ranks_share_the_replicates_of_a_bootstrap(hetra, mpirun):
    deal(hetra, read_csv(GAPMINDER))
    formulas = [f"life_expectancy ~ {terms} + (1 | country) + (1 | continent)" for terms in ("1", "factor(year)")]
    command = ["diffs", "fit", *PARTS, "--formula", formulas[1], "--max-subgroups", 1, "--bootstrap", 41]
    known = hetra.json(*command)["bootstrap"]
    for ranks in (2, 4):
        assert json.loads(mpirun(ranks, *command, "--json").stdout)["bootstrap"] == agreeing(known, 1e-4)
    for name, formula in zip(["small.json", "large.json"], formulas, strict=True):
        hetra("diffs", "fit", GAPMINDER, "--formula", formula, "--max-subgroups", 1, "-o", name)
    command = ["diffs", "compare", "small.json", "large.json", "--table", GAPMINDER, "--bootstrap", 41]
    assert json.loads(mpirun(3, *command, "--json").stdout) == hetra.json(*command)
