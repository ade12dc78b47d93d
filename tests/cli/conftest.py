import csv
import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HETRA_BUILD", ROOT / "build"))
GAPMINDER = ROOT / "data" / "gapminder.csv"
DIGITS = ROOT / "data" / "digits.csv"
GAPMINDER_FIT = "--domain country --response life_expectancy --global log_gdp --varying decades".split()
VARIANCES = "--noise-variance 3 --effect-variance 4".split()


def needs(present, name):
    """For a dependency that is optional, except in CI."""
    if not present:
        assert "CI" not in os.environ, f"CI needs {name}"
        pytest.skip(f"built without {name}")


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows, columns):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


class Hetra:
    """Runs the program in a scratch folder."""

    def __init__(self, folder):
        self.folder = folder
        self.program = BUILD / "bin" / "hetra"
        self.environment = dict(os.environ)
        self.limits = {}

    def prepare(self):
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
        for kind, most in self.limits.items():
            resource.setrlimit(kind, (most, most))

    def start(self, *arguments):
        command = [str(word) for word in (self.program, *arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, preexec_fn=self.prepare)

    def run(self, *arguments, stdin=""):
        command = [str(word) for word in (self.program, *arguments)]
        options = {"cwd": self.folder, "env": self.environment, "preexec_fn": self.prepare if self.limits else None}
        return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False, **options)

    def __call__(self, *arguments, stdin=""):
        result = self.run(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *arguments, stdin=""):
        return json.loads(self(*arguments, "--json", stdin=stdin))

    def error(self, *arguments, status=1, stdin=""):
        """The one line of a failure that printed no result and changed no file."""
        before = self.files()
        result = self.run(*arguments, stdin=stdin)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1), result.stderr
        assert self.files() == before
        return result.stderr

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}


@pytest.fixture
def hetra(tmp_path):
    return Hetra(tmp_path)


@pytest.fixture
def emulator(hetra, tmp_path_factory):
    """Puts the emulator behind `--device cuda`, and gives a function for its record of the last process."""
    record = tmp_path_factory.mktemp("emulator") / "record.jsonl"
    module = os.environ.get("HETRA_CUDA_ON_HOST", str(BUILD / "tests/cuda_on_host/cuda_on_host.so"))
    hetra.environment |= {"HETRA_CUDA_MODULE": module, "HETRA_EMULATOR_RECORD": str(record)}
    return lambda back=1: json.loads(record.read_text().splitlines()[-back])


@pytest.fixture
def shared():
    folder = Path(os.environ.get("HETRA_SHARED_DIR", ROOT.parent / "shared"))
    if not folder.exists():
        pytest.skip(f"{folder} is absent; set HETRA_SHARED_DIR")
    return folder


@pytest.fixture
def market(hetra):
    """market.db with three models on overlapping pixels, and user.csv with the digits of the first."""
    rows = read_csv(DIGITS)
    pixels = list(rows[0])[1:]
    for name, digits, columns in [("a", "01", pixels[:48]), ("b", "23", pixels[16:]), ("c", "47", pixels[16:])]:
        write_csv(hetra.folder / "train.csv", [r for r in rows[:900] if r["digit"] in digits], ["digit", *columns])
        hetra("train", "train.csv", "--target", "digit", "-o", "model.json")
        hetra("spec", "create", "train.csv", "--exclude", "digit", "-o", "spec.json")
        hetra(
            "market", "add", "market.db", "--name", name, "--model", "model.json", "--spec", "spec.json", "--tag", name
        )
    write_csv(hetra.folder / "user.csv", [r for r in rows[900:] if r["digit"] in "01"], ["digit", *pixels[:7:-1]])
    return "market.db"


@pytest.fixture(params=["mixture", "subspace"])
def method(request, hetra, market):
    """Each matcher, with a user whose model it can be expected to find.

    Given pixels that only the other models take, the subspace ranks one of those first for a fifth of the seeds.
    """
    if request.param == "subspace":
        rows = read_csv(hetra.folder / "user.csv")
        write_csv(hetra.folder / "user.csv", rows, [name for name in rows[0] if not name.startswith(("r6", "r7"))])
    return request.param
