"""What a job takes of a GPU, as the emulator counts it: contexts, memory and waits."""

import pytest
from conftest import GAPMINDER, GAPMINDER_FIT, VARIANCES

SIMULATED = "diffs fit t.csv --domain domain --response y --global x* --varying z* --intercept none".split()


def test_work_on_the_second_gpu_leaves_the_first_without_a_context(hetra, market, emulator):
    hetra("spec", "create", "user.csv", "--columns", "r1*", "--size", 4, "-o", "need.json", "--device", "cpu")
    for command in (
        ["info"],
        ["diffs", "fit", GAPMINDER, *GAPMINDER_FIT],
        ["market", "search", market, "need.json", "--method", "subspace", "--sweeps", 3],
    ):
        hetra(*command, "--device", "cuda", "--gpu", 1)
        assert [gpu["has_context"] for gpu in emulator()["gpus"]] == [False, True], command


@pytest.mark.parametrize("fault", ["wrong", "no-kernel", "full"])
def test_so_does_a_failure_there(hetra, emulator, fault):
    hetra.environment["HETRA_EMULATOR_FAULT"] = fault
    assert not hetra.json("info", "--gpu", 1)["cuda"]["available"]
    assert [gpu["has_context"] for gpu in emulator()["gpus"]] == [False, True]


def test_the_pairs_pass_through_a_gpu_that_cannot_hold_them(hetra, emulator):
    hetra("diffs", "simulate", "--domains", 1000, "--rows", 8, "--global", 1, "--varying", 2, "-o", "t.csv")
    fit = [*SIMULATED, "--method", "pairwise", *VARIANCES]
    expected = hetra.json(*fit, "--device", "cpu")["domains"]
    hetra.environment["HETRA_EMULATED_MEMORY"] = "1000000"  # the distances take four times as much
    found = hetra.json(*fit, "--device", "cuda")["domains"]
    assert [domain["subgroup"] for domain in found] == [domain["subgroup"] for domain in expected]
    assert emulator()["gpus"][0]["peak_bytes"] < 500_000


def test_a_fit_waits_only_for_its_passes_over_all_domains(hetra, emulator):
    hetra("diffs", "simulate", "--domains", 5000, "--rows", 12, "--global", 1, "--varying", 3, "-o", "t.csv")
    expected, found = (hetra.json(*SIMULATED, "--device", device) for device in ("cpu", "cuda"))
    assert 20 < emulator()["waits"] < 300
    assert len(found["subgroups"]) > 1
    for ours, theirs in zip(found["domains"], expected["domains"], strict=True):
        assert ours["subgroup"] == theirs["subgroup"]
        assert ours["coefficients"] == pytest.approx(theirs["coefficients"], abs=1e-6)


def test_a_step_of_a_specification_is_one_wait(hetra, emulator):
    waits = []
    for steps in (0, 20):
        columns = ["--columns", "log_gdp,decades,life_expectancy", "--exact-rows", 0]
        hetra("spec", "create", GAPMINDER, *columns, "--size", 8, "--steps", steps, "--device", "cuda", "-o", "s.json")
        waits.append(emulator()["waits"])
    # A line search may try a second point.
    assert 20 <= waits[1] - waits[0] <= 40
