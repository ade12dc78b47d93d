"""pip builds a wheel from a git URL, and it works far from the checkout."""

import os
import shutil
import sys

from conftest import BUILD, GAPMINDER
from projects import git_origin, run

import hetra

PROGRAM = f"""
import pandas, hetra
from sklearn.linear_model import Ridge
life = pandas.read_csv("{GAPMINDER}")
print(hetra.__file__)
print(len(hetra.diffs.fit(life, domain="country", response="life_expectancy").domains))
inputs = life[["log_gdp"]]
spec = hetra.spec.create(inputs, size=5, steps=2)
hetra.train(life[:99], target="year", columns="log_gdp")
if {(BUILD / "lib/hetra/onnx-runner").exists()}:
    hetra.Market("m.db").add("line", Ridge().fit(inputs, life["year"]), spec)
"""


def test_wheel_from_git(tmp_path):
    origin = git_origin(tmp_path / "origin")
    environment = os.environ | {"PYTHONPATH": ""}
    # With the flags and relative paths of this build, nearly all comes from the compiler's cache.
    cached = {"TMPDIR": str(tmp_path), "SKBUILD_BUILD_DIR": "build"}
    wheel = ["wheel", "--no-deps", "--config-settings=cmake.define.HETRA_CUDA=OFF", f"git+file://{origin}"]
    run(sys.executable, "-m", "pip", *wheel, env=environment | cached)
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"), env=environment)
    shutil.rmtree(origin)
    assert {"py.typed", "_core.pyi"} <= {file.name for file in (site / "hetra").iterdir()}
    assert (
        run(site / "bin/hetra", "--version", env=environment | {"PYTHONPATH": str(site)}).strip() == hetra.__version__
    )
    printed = run(sys.executable, "-c", PROGRAM, env=environment | {"PYTHONPATH": str(site)})
    assert printed.split() == [str(site / "hetra/__init__.py"), "142"]
