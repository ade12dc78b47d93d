"""A GPU that gives wrong answers, has no code in this build or lacks memory, as the emulator plays it."""

import json
from unittest.mock import ANY

import pytest
from conftest import DIGITS, GAPMINDER, GAPMINDER_FIT, VARIANCES, read_csv, write_csv

CAUSES = {"wrong": "wrong answer", "no-kernel": "no kernel image", "full": "out of memory"}
SPEC = ["spec", "create", GAPMINDER, "--columns", "log_gdp,decades", "--size", 4, "--steps", 3, "--exact-rows", 99]
FIT = ["diffs", "fit", GAPMINDER, *GAPMINDER_FIT]


@pytest.fixture(params=list(CAUSES))
def cause(request, hetra, emulator):
    hetra.environment["HETRA_EMULATOR_FAULT"] = request.param
    return CAUSES[request.param]


def results(printed):
    return {key: value for key, value in printed.items() if key not in ("seconds", "backend_reason")}


def test_auto_finishes_on_the_cpu_and_says_why(hetra, cause):
    command = ["spec", "create", DIGITS, "-o", "s.json", "--json"]
    done = hetra.run(*command)
    printed = json.loads(done.stdout)
    assert results(printed) == results(json.loads(hetra(*command, "--device", "cpu")))
    assert printed["mmd2"] > 0
    assert cause in printed["backend_reason"]
    assert done.stderr == f"hetra: going on with the CPU: {printed['backend_reason']}\n"
    assert hetra.run(*command, "--quiet").stderr == ""


def test_asking_for_cuda_stops_with_the_cause(hetra, cause):
    assert cause in hetra.error(*SPEC, "-o", "s.json", "--device", "cuda")
    assert cause in hetra.error(*FIT, "--device", "cuda")


def test_info_does_not_call_it_available(hetra, cause):
    cuda = hetra.json("info")["cuda"]
    assert not cuda["available"]
    assert cause in cuda["reason"]


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_the_check_fails_with_a_report(hetra, cause, device):
    done = hetra.run("info", "--check", "--device", device, "--json")
    check = json.loads(done.stdout)["check"]
    assert (done.returncode, done.stderr, check["ok"]) == (1, "hetra: the check failed\n", False)
    computed = [operation for operation in check["operations"] if operation["name"] != "copy"]
    assert len(computed) > 25
    assert [operation["name"] for operation in computed if operation["ok"]] == []
    # cuBLAS and cuSOLVER have messages of their own.
    own = [operation for operation in computed if not operation["name"].startswith(("apply_map", "cholesky"))]
    assert all(cause in operation["failure"] for operation in own)
    text = hetra.run("info", "--check", "--device", device).stdout
    assert all(word in text for word in ("host emulation", "driver", "sm_90", "FAILED", cause))


def test_the_check_of_the_cpu_passes_whatever_the_gpu(hetra, cause):
    check = hetra.json("info", "--check", "--device", "cpu")["check"]
    assert (check["ok"], check["backend"]) == (True, "cpu")
    assert all(operation["error"] <= operation["tolerance"] for operation in check["operations"])


def test_without_a_gpu_the_check_is_of_the_cpu(hetra):
    hetra.environment["HETRA_CUDA_MODULE"] = "absent.so"
    assert "Check of the CPU" in hetra("info", "--check")
    assert "CUDA is not available" in hetra.error("info", "--check", "--device", "cuda")
    assert hetra.run("spec", "create", DIGITS, "-o", "s.json").stderr == ""


def test_a_kernel_is_checked_even_if_the_first_was_right(hetra, emulator):
    hetra("info")
    hetra.environment["HETRA_EMULATOR_FAULT_AFTER"] = str(emulator()["launches"])
    hetra.environment["HETRA_EMULATOR_FAULT"] = "wrong"
    assert hetra.json("info")["cuda"]["available"]
    assert "wrong answer in run_grid/find_invalid" in hetra.error(*FIT, "--device", "cuda")


def job_commands(hetra, market):
    write_csv(hetra.folder / "few.csv", read_csv(hetra.folder / "user.csv")[:14], ["r1c2", "r1c3", "r3c3", "r6c4"])
    return [
        [*SPEC, "-o", "s.json"],
        FIT,
        [*FIT, "--method", "pairwise", *VARIANCES],
        ["reuse", market, "few.csv", "--force"],
        ["reuse", market, "few.csv", "--force", "--method", "subspace", "--sweeps", 3],
    ]


def agreeing(value):
    if isinstance(value, dict):
        unlike = ("seconds", "backend", "backend_reason", "cached")
        return {key: agreeing(item) if key not in unlike else ANY for key, item in value.items()}
    if isinstance(value, list):
        return [agreeing(item) for item in value]
    return pytest.approx(value, rel=1e-6, abs=1e-8) if isinstance(value, float) else value


def test_memory_that_runs_out_in_the_middle_of_any_job_changes_no_result(hetra, market, emulator):
    hetra.environment["HETRA_PREFER_GPU"] = "1"
    stored = (hetra.folder / market).read_bytes()

    def run(*arguments):
        (hetra.folder / market).write_bytes(stored)  # without the subspace of an earlier run
        return hetra.run(*arguments, "--json")

    for command in job_commands(hetra, market):
        hetra.environment["HETRA_EMULATOR_FAULT"] = ""
        expected = agreeing(json.loads(run(*command, "--device", "cpu").stdout))
        assert json.loads(run(*command).stdout)["backend"] == "cuda"
        launches = emulator()["launches"]
        for share in (0.2, 0.5, 0.8):
            hetra.environment["HETRA_EMULATOR_FAULT"] = "full"
            hetra.environment["HETRA_EMULATOR_FAULT_AFTER"] = str(int(share * launches))
            done = run(*command)
            assert done.stderr.count("going on with the CPU: ") == 1, (command, share, done.stderr)
            assert json.loads(done.stdout) == expected, (command, share)


def test_a_fit_that_is_too_large_for_the_gpu_goes_to_the_cpu(hetra, emulator):
    hetra("diffs", "simulate", "--domains", 5000, "--rows", 6, "--global", 1, "--varying", 2, "-o", "t.csv")
    fit = "diffs fit t.csv --domain domain --response y --global x* --varying z* --max-subgroups 1".split()
    expected = hetra.json(*fit, "--device", "cpu")
    hetra.environment |= {"HETRA_PREFER_GPU": "1", "HETRA_EMULATED_MEMORY": "500000"}
    printed = hetra.json(*fit)
    assert printed["backend"] == "cpu"
    assert "does not fit the GPU's budget of 439 KiB" in printed["backend_reason"]
    assert printed == agreeing(expected)
    assert "of GPU memory at once" in hetra.error(*fit, "--device", "cuda")
