"""What each layer may include, what a program must load, and what no source may use."""

import json
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import BUILD, DIGITS, ROOT

READERS = "learnware/models/readers"
SEES = {
    "hetra_core": {"core"},
    "hetra_numerics": {"numerics", "core"},
    "hetra_mixed": {"mixed", "numerics", "core"},
    "hetra_subgroups": {"subgroups", "mixed", "numerics", "core"},
    "hetra_batches": {"batches", "mixed", "numerics", "core"},
    "hetra_learnware": {"learnware", "numerics", "core", "plugins"},
    "hetra_files": {"files"},
    "hetra_tables": {"tables", "files", "plugins"},
    "hetra_formula": {"mixed/formula", "tables", "files"},
    "hetra_reading": {"mixed/reading", "mixed/formula", "tables", "files"},
    "hetra_storage": {"storage", "files", READERS},
    "hetra_readers": {READERS, "storage", "files"},
    "hetra_training": {"learnware/models/training", READERS, "plugins"},
    "hetra_loader": {"plugins"},
    "hetra_jobs": {"jobs"},
    "hetra_server": {"frontends/server", "jobs"},
    "hetra_cli": {"frontends/cli", "frontends/server", "jobs"},
    "hetra_c": {"frontends/c", "jobs"},
}


def sources(*folders):
    return [file for folder in folders for file in (ROOT / folder).rglob("*.[ch]pp")]


@pytest.mark.parametrize("target", SEES)
def test_a_target_finds_only_the_headers_of_its_layers(target):
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    words = shlex.split(next(entry["command"] for entry in entries if f"/{target}.dir/" in entry["command"]))
    headers = [file.relative_to(ROOT / "src").as_posix() for file in sources("src")]
    probe = "".join(f'#if __has_include("{file}")\n"{file}"\n#endif\n' for file in [*headers, "backend.hpp"])
    command = [words[0], *(word for word in words if word.startswith("-I")), "-E", "-P", "-x", "c++", "-"]
    found = shlex.split(subprocess.check_output(command, input=probe, text=True, cwd=BUILD))
    folders = tuple(f"{layer}/" for layer in SEES[target] | {"support"})
    kernels = ["backend.hpp"] if "core" in SEES[target] else []
    assert found == [file for file in headers if file.startswith(folders)] + kernels


def test_no_include_climbs_out_of_its_layer():
    assert [file for file in sources("src", "kernels", "include") if '#include "..' in file.read_text()] == []


def test_no_result_rests_on_the_standard_librarys_own_choices():
    banned = re.compile(r"std::(ranges::)?(hash|shuffle|sample|generate_canonical|\w+_distribution)\b")
    assert [
        file for file in sources("src", "kernels", "include", "experiments") if banned.search(file.read_text())
    ] == []


def test_no_library_or_program_loads_the_trainers_libraries():
    for file in [*BUILD.glob("lib/libhetra*.so"), BUILD / "bin/hetra"]:
        loaded = subprocess.check_output(["ldd", file], text=True)
        assert "libhetra" in loaded or file.name == "libhetra.so"
        assert not re.search(
            "libsvm|xgboost|udunits|lightgbm|arrow|pugixml|xlsreader|readstat|curl|microhttpd", loaded
        ), file


def test_without_the_trainers_a_market_works_and_training_says_what_it_lacks(hetra, market):
    expected = hetra("reuse", market, "user.csv")
    shutil.copytree(BUILD / "lib", hetra.folder / "lib", ignore=shutil.ignore_patterns("cuda.so", "trainers"))
    (hetra.folder / "bin").mkdir()
    hetra.program = shutil.copy(hetra.program, hetra.folder / "bin")
    assert hetra("reuse", market, "user.csv") == expected
    assert not hetra.json("info")["models"]["forest_training"]
    train = ["train", DIGITS, "--target", "digit", "-o", "new.json"]
    assert "built without LIBLINEAR" in hetra.error(*train, "--model", "linear-svm")
    assert "built without XGBoost" in hetra.error(*train, "--model", "forest")
    assert hetra.json(*train)["rows"] == 1797


def test_a_warning_is_an_error_even_when_the_cache_has_the_object(tmp_path):
    ccache = shutil.which("ccache") or pytest.skip("ccache is not installed")
    (tmp_path / "a.cpp").write_text("int f() { int unused; return 0; }\n")
    launcher = ["env", f"CCACHE_DIR={tmp_path}/cache", "sh", ROOT / "cmake/cached-compile.sh", ccache, tmp_path, "c++"]

    def compiles(*flags):
        return subprocess.run([*launcher, *flags, "-c", "a.cpp"], cwd=tmp_path, check=False).returncode == 0

    assert [compiles("-Wall"), compiles("-Wall", "-Werror"), compiles("-Werror")] == [True, False, True]
