#!/usr/bin/env python3
"""Times whole commands, with reading and copies, at one size and at ten times that, on each device there is."""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from timing import run, spread

FIT = "diffs fit table.csv --domain domain --response y --global x* --varying z* --intercept none"
SPEC = "spec create table.csv --exclude domain,subgroup,y -o spec.json"
# A market keeps its subspace, so each search gets a fresh copy.
SEARCH = "market search copy.db need.json"
JOBS = {
    "`diffs fit`": FIT,
    "`diffs fit --method pairwise`": f"{FIT} --method pairwise --noise-variance 2 --effect-variance 1",
    "`spec create`": SPEC,
    "`spec create --precision float32`": f"{SPEC} --precision float32",
    "`market search`": SEARCH,
    "`market search --method subspace`": f"{SEARCH} --method subspace",
    "The same with `--memory 0.02`": f"{SEARCH} --method subspace --memory 0.02",
}


@dataclass
class Workshop:
    program: Path
    folder: Path

    def run(self, command: str) -> tuple[float, float]:
        """Seconds, and the peak of host memory in MiB."""
        done = run([self.program, *command.split(), "--quiet"], self.folder)
        return done.seconds, done.mebibytes

    def write_task(self, task: int, absent_third: int) -> None:
        """500 rows about a centre of the task's own, in two thirds of 63 columns."""
        generator = random.Random(task)
        centre = {f"c{j}": generator.gauss(0, 2) for j in range(63)}
        columns = [name for j, name in enumerate(centre) if j // 21 != absent_third]
        rows = [",".join(f"{generator.gauss(centre[name], 1):.3f}" for name in columns) for _ in range(500)]
        lines = [",".join(["label", *columns]), *(f"{i % 2},{row}" for i, row in enumerate(rows))]
        (self.folder / "task.csv").write_text("\n".join(lines))

    def fill(self, scale: int) -> None:
        self.run(f"diffs simulate --domains {1000 * scale} -o table.csv")
        for task in range(9 * scale):
            self.write_task(task, task % 3)
            self.run("train task.csv --target label --model linear-svm -o model.json")
            self.run("spec create task.csv --exclude label -o spec.json")
            self.run(f"market add market.db --name {task} --model model.json --spec spec.json")
        self.write_task(0, 1)
        self.run("spec create task.csv --exclude label -o need.json")

    def measure(self, command: str, repeats: int) -> str:
        runs = []
        for _ in range(repeats):
            shutil.copy(self.folder / "market.db", self.folder / "copy.db")
            runs.append(self.run(command))
        seconds, peaks = zip(*runs, strict=True)
        return f"{spread(seconds)} | {statistics.median(peaks):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/bin/hetra")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N")
    args = parser.parse_args()
    if not args.program.exists():
        parser.error(f"{args.program} is not there; run scripts/demo, or give --program")
    has_gpu = json.loads(subprocess.check_output([args.program, "info", "--json"]))["cuda"]["available"]
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        workshops = {scale: Workshop(args.program.resolve(), Path(path)) for scale, path in ((1, small), (10, large))}
        for scale, workshop in workshops.items():
            workshop.fill(scale)
        print("| Job | Device | Seconds | Peak, MiB | Seconds at 10x | Peak at 10x, MiB |\n" + "|---" * 6 + "|")
        for name, command in JOBS.items():
            for device in ("cpu", "cuda", "auto") if has_gpu else ("cpu",):
                cells = [each.measure(f"{command} --device {device}", args.repeats) for each in workshops.values()]
                print("| " + " | ".join([name, device, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
