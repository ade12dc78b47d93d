"""pip builds a wheel from a git URL, and it works far from the checkout."""

import os
import shutil
import subprocess
import sys

from conftest import BUILD, GAPMINDER, ROOT

PROGRAM = f"""
import pandas, hetra
from sklearn.linear_model import Ridge
life = pandas.read_csv("{GAPMINDER}")
print(hetra.__file__)
print(len(hetra.diffs.fit(life, domain="country", response="life_expectancy").domains))
inputs = life[["log_gdp"]]
spec = hetra.spec.create(inputs, size=5, steps=2)
if {(BUILD / "lib/hetra/onnx-runner").exists()}:
    hetra.Market("m.db").add("line", Ridge().fit(inputs, life["year"]), spec)
"""


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_wheel_from_git(tmp_path):
    origin = tmp_path / "origin"
    for name in ("cmake", "include", "kernels", "python", "scripts", "src"):
        shutil.copytree(ROOT / name, origin / name)
    for name in ("CMakeLists.txt", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, origin)
    for words in ("init -b main", "add .", "-c user.name=test -c user.email=test@localhost commit -m all"):
        run("git", *words.split(), cwd=origin)
    # Without CUDA or optimisation, which only make the build longer.
    environment = os.environ | {"PYTHONPATH": "", "CMAKE_ARGS": "-DHETRA_CUDA=OFF -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG"}
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+file://{origin}", env=environment)
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"), env=environment)
    shutil.rmtree(origin)
    assert {"py.typed", "_core.pyi"} <= {file.name for file in (site / "hetra").iterdir()}
    printed = run(sys.executable, "-c", PROGRAM, env=environment | {"PYTHONPATH": str(site)})
    assert printed.split() == [str(site / "hetra/__init__.py"), "142"]
