import shutil
import subprocess

import pytest
from conftest import BUILD, GAPMINDER, GAPMINDER_FIT, VARIANCES


def test_info_has_the_contracts_keys(hetra):
    info = hetra.json("info", "--threads", "3")
    assert info["version"] == hetra("--version").strip()
    assert info["cpu"]["threads"] == 3
    assert info["cuda"]["built"] == (BUILD / "lib" / "hetra" / "cuda.so").exists()
    assert info["cuda"]["reason"] in hetra("info")
    if not info["cuda"]["available"]:
        assert info["cuda"]["reason"] in hetra.error(
            "diffs", "fit", GAPMINDER, *GAPMINDER_FIT, *VARIANCES, "--device", "cuda"
        )


def test_the_best_vector_level_is_chosen_unless_one_is_forced(hetra):
    hetra.environment.pop("HETRA_CPU_LEVEL", None)
    with open("/proc/cpuinfo") as file:
        flags = set(file.read().split())
    best = "x86-64-v4" if "avx512vl" in flags else "x86-64-v3" if "avx2" in flags else "baseline"
    assert hetra.json("info")["cpu"]["level"] == best
    hetra.environment["HETRA_CPU_LEVEL"] = "baseline"
    assert hetra.json("info")["cpu"]["level"] == "baseline"
    hetra.environment["HETRA_CPU_LEVEL"] = "z80"
    assert "'z80' is not available" in hetra.error("info")


def test_a_moved_copy_finds_its_own_modules(hetra):
    hetra.environment.pop("HETRA_CUDA_MODULE", None)
    shutil.copytree(BUILD / "lib", hetra.folder / "lib", ignore=shutil.ignore_patterns("cuda.so"))
    (hetra.folder / "bin").mkdir()
    level = hetra.json("info")["cpu"]["level"]
    hetra.program = shutil.copy(hetra.program, hetra.folder / "bin")
    info = hetra.json("info")
    assert info["cpu"]["level"] == level
    assert info["cuda"] == {
        "built": False,
        "available": False,
        "reason": "this build was made without the CUDA toolkit",
    }


def test_a_back_end_exports_one_symbol():
    for module in (BUILD / "lib/hetra").glob("*.so"):
        listing = subprocess.check_output(["nm", "-DC", "--defined-only", "--format=just-symbols", module], text=True)
        assert listing == "hetra_create_backend\n"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "info, diffs"),
        ("market", "add, list"),
        ("difs", "difs"),
        ("info --colour", "--colour"),
        ("info --device tpu", "tpu"),
        ("info --threads -2", "threads"),
        ("info --seed -1", "--seed"),
        ("diffs simulate --domains 2", "as many domains as subgroups"),
        ("diffs fit t.csv --response y", "--domain"),
        ("diffs fit t.csv --domain d --response y --noise-variance 1", "or neither"),
        ("diffs fit t.csv --domain d --response y --correction bonferroni", "--method pairwise"),
        ("diffs fit t.csv --domain d --response y --noise-variance 0 --effect-variance 1", "noise variance"),
        ("diffs fit t.csv --domain d --response y --method pairwise --significance 1", "signif"),
        ("spec create t.csv --size 0 -o s.json", "size"),
        ("spec create t.csv --columns a --exclude b -o s.json", "not both"),
        ("spec create t.csv --json -o -", "standard output"),
    ],
)
def test_wrong_usage_is_status_2(hetra, arguments, named):
    assert named in hetra.error(*arguments.split(), status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("difs fit t.csv --domain d", "there is no command 'difs'; the nearest name is 'diffs'"),
        ("market serach m.db s.json", "there is no command 'serach'; the nearest name is 'search'"),
        ("fit t.csv", "the nearest name is 'diffs fit'"),
        ("spec xyzzy", "the commands are create, compare"),
        ("train t.csv -o m --target y --modle forest", "the nearest name is '--model'"),
    ],
)
def test_a_typo_gets_the_nearest_name(hetra, arguments, message):
    assert message in hetra.error(*arguments.split(), status=2)


def test_a_failed_write_is_an_error(hetra):
    assert "nowhere/t.csv" in hetra.error("diffs", "simulate", "-o", "nowhere/t.csv")
    assert "No space left" in hetra.error("diffs", "simulate", "-o", "/dev/full")
