#!/usr/bin/env python3
"""Times whole jobs in pairs that take turns, and prints how they compare. Needs numpy, pandas and pyarrow.

Some pairs set this build against an earlier one, and run only with --baseline.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from timing import Run, ratio, run, spread

FIT = "diffs fit {} --domain domain --response y --global x* --varying z*"
READ = "import pandas, time; t = time.perf_counter(); pandas.read_csv('{}'); print(time.perf_counter() - t)"
Measure = Callable[[], float]


@dataclass(frozen=True)
class Tables:
    """Each is written when it is first asked for, by a process of its own, whose memory no later one inherits."""

    program: Path
    folder: Path

    def simulated(self, options: str) -> str:
        name = options.replace(" ", "") + ".csv"
        return self._made(name.lstrip("-"), (self.program, "diffs", "simulate", *options.split(), "-o"))

    def drawn(self, name: str) -> str:
        return self._made(name, (sys.executable, Path(__file__).resolve().with_name("tables.py")))

    def _made(self, name: str, command: tuple[str | Path, ...]) -> str:
        if not (self.folder / name).exists():
            run([*command, name], self.folder)
        return name


class Pairs:
    """Each public method gives a title and the two measurements."""

    def __init__(self, build: Path, baseline: Path | None, folder: Path) -> None:
        self._build, self._baseline, self._folder = build, baseline or build, folder
        self._tables = Tables(build / "bin/hetra", folder)

    def _run(self, command: str, build: Path | None = None, cores: int | None = None) -> Run:
        return run([(build or self._build) / "bin/hetra", *command.split(), "--quiet"], self._folder, cores)

    def _timed(self, command: str, build: Path | None = None, cores: int | None = None) -> Measure:
        return lambda: self._run(f"{command} --device cpu", build, cores).seconds

    def _against_baseline(self, command: str) -> tuple[Measure, Measure]:
        return self._timed(command, self._baseline), self._timed(command)

    def _stages(self, command: str, build: Path | None = None, cores: int | None = None) -> tuple[float, float]:
        """The seconds of reading, and those of the work that follows."""
        done = self._run(f"{command} --device cpu --json", build, cores)
        work: float = sum(json.loads(done.printed)["seconds"].values())
        return done.seconds - work, work

    def pandas(self) -> tuple[str, Measure, Measure]:
        table = self._tables.simulated("--domains 10000")
        return (
            "`diffs fit` of 418 MB of CSV, over `pandas.read_csv` of it, on one core",
            self._timed(FIT.format(table) + " --intercept none", cores=1),
            lambda: float(run([sys.executable, "-c", READ.format(table)], self._folder, cores=1).printed),
        )

    def fit(self) -> tuple[str, Measure, Measure]:
        command = FIT.format(self._tables.simulated("--domains 10000")) + " --intercept none"
        return "`diffs fit` of that file: the baseline over this", *self._against_baseline(command)

    def reading(self) -> tuple[str, Measure, Measure]:
        command = FIT.format(self._tables.simulated("--domains 10000")) + " --intercept none --max-subgroups 1"
        return (
            "Reading and summarising that file: one core over two",
            lambda: self._stages(command, cores=1)[0],
            lambda: self._stages(command, cores=2)[0],
        )

    def million(self) -> tuple[str, Measure, Measure]:
        def seconds(build: Path) -> float:
            done = run([build / "bin/hetra_diffs_scale", "--rows", "30", "1000000"], self._folder)
            print(f"({build}: peak of {done.mebibytes / 1024:.2f} GiB)", file=sys.stderr)
            return float(done.printed.splitlines()[1].split()[4])

        title = "A million domains from their summaries: the baseline over this"
        return title, lambda: seconds(self._baseline), lambda: seconds(self._build)

    def columns(self) -> tuple[str, Measure, Measure]:
        command = FIT.format(self._tables.simulated("--domains 1000 --varying 50")) + " --intercept none"
        return "1,000 domains with 50 varying columns: the baseline over this", *self._against_baseline(command)

    def category(self) -> tuple[str, Measure, Measure]:
        command = FIT.format(self._tables.drawn("category.csv"))
        return "500 domains with a varying category of 50 levels: the baseline over this", *self._against_baseline(
            command
        )

    def levels(self) -> tuple[str, Measure, Measure]:
        def peak(levels: int) -> Measure:
            command = FIT.format(self._tables.drawn(f"levels-{levels}.csv"))
            return lambda: self._run(command).mebibytes

        return "Peak MiB for 2,000 domains: a global category of 200 levels over one of 20", peak(200), peak(20)

    def predict(self) -> tuple[str, Measure, Measure]:
        table = self._tables.simulated("--domains 100000 --rows 10 --global 4 --varying 3")
        with (self._folder / table).open() as rows:
            (self._folder / "one.csv").write_text(rows.readline() + rows.readline())

        @cache
        def model(build: Path) -> str:
            name = f"model-{int(build == self._build)}.json"
            self._run(FIT.format(table) + f" --intercept none --max-subgroups 1 -o {name}", build)
            return name

        older, newer = (self._timed(f"diffs predict {model(b)} one.csv", b) for b in (self._baseline, self._build))
        return "`diffs predict` of one row, from a model of 100,000 domains: the baseline over this", older, newer

    def linear(self) -> tuple[str, Measure, Measure]:
        def train(rows: int) -> Measure:
            return self._timed(f"train {self._tables.drawn(f'classes-{rows}.csv')} --target y --model linear-svm -o m")

        return "`train --model linear-svm`: 100,000 rows over 10,000", train(100_000), train(10_000)

    def precision(self) -> tuple[str, Measure, Measure]:
        command = f"spec create {self._tables.drawn('clusters-100000.parquet')} -o spec.json"
        title = "`spec create` of 100,000 x 64 from Parquet: float64 over float32"
        return title, self._timed(command), self._timed(f"{command} --precision float32")

    def parquet(self) -> tuple[str, Measure, Measure]:
        array, parquet = (self._tables.drawn(f"clusters-1000000.{kind}") for kind in ("npy", "parquet"))
        return (
            "`spec create` of 1,000,000 x 64: the baseline without its reading, over this from Parquet",
            lambda: self._stages(f"spec create {array} -o spec.json", self._baseline)[1],
            self._timed(f"spec create {parquet} -o spec.json"),
        )


ALONE = ["pandas", "reading", "levels", "linear", "precision"]
WITH_BASELINE = ["fit", "million", "columns", "category", "predict", "parquet"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--baseline", type=Path, help="the build folder of an earlier version")
    parser.add_argument("--only", nargs="+", choices=ALONE + WITH_BASELINE)
    parser.add_argument("--repeats", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--tables", type=Path, help="a folder that keeps the tables, of 2 GB, for the next run")
    args = parser.parse_args()
    names = args.only or ALONE + (WITH_BASELINE if args.baseline else [])
    if not args.baseline and set(names) & set(WITH_BASELINE):
        parser.error(f"{', '.join(WITH_BASELINE)} need --baseline")
    if not (args.build / "bin/hetra").exists():
        parser.error(f"{args.build} has no bin/hetra; run scripts/test, or give --build")
    print("| Pair | First | Second | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        pairs = Pairs(args.build.resolve(), args.baseline and args.baseline.resolve(), args.tables or Path(folder))
        for name in names:
            title, first, second = getattr(pairs, name)()
            firsts, seconds = zip(*((first(), second()) for _ in range(args.repeats)), strict=True)
            print(f"| {title} | {spread(firsts)} | {spread(seconds)} | {ratio(firsts, seconds)} |", flush=True)


if __name__ == "__main__":
    main()
