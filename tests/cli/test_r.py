"""The R package against an installed hetra. `R CMD check` runs its examples and its own tests."""

import os
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT, needs
from projects import run


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    needs(shutil.which("R"), "R")
    folder = tmp_path_factory.mktemp("r")
    run("R", "CMD", "build", ROOT / "r", cwd=folder)
    return next(folder.glob("*.tar.gz"))


def test_r_cmd_check_finds_nothing(archive, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    environment = os.environ | {
        "PKG_CONFIG_PATH": str(next(tmp_path.glob("prefix/lib*/pkgconfig"))),
        "HETRA_DATA": str(ROOT / "data"),
        "_R_CHECK_TESTS_NLINES_": "0",
        # Otherwise the check would ask CRAN for its list of packages.
        "R_PROFILE_USER": str(tmp_path / "profile.R"),
    }
    (tmp_path / "src/contrib").mkdir(parents=True)
    (tmp_path / "src/contrib/PACKAGES").touch()
    (tmp_path / "profile.R").write_text(f'options(repos = "file://{tmp_path}")\n')
    printed = run("R", "CMD", "check", "--no-manual", archive, cwd=tmp_path, env=environment)
    assert "Status: OK" in printed, printed
    assert "FAIL 0 | WARN 0 | SKIP 0" in (tmp_path / "hetra.Rcheck/tests/testthat.Rout").read_text()


def test_without_the_library_it_says_how_to_get_it(archive, tmp_path):
    command = ["R", "CMD", "INSTALL", "-l", tmp_path, archive]
    environment = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert "scripts/install-r" in result.stderr
