#!/usr/bin/env python3
"""The learnware paper's six-model market on raw Digits, built and used through the command line.

The 64 pixels are cut into three blocks. Each learnware has two blocks and two of six groups of digits. A user
has the last two blocks, in shuffled order, and the test rows of one to three learnwares. Every such user is
scored, beside a random choice between the two models that have exactly her columns.
"""

import argparse
import csv
import io
import itertools
import random
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LABEL = "digit"
BLOCKS = [slice(0, 21), slice(21, 42), slice(42, 64)]
USER_BLOCKS = (1, 2)
# Each learnware's blocks, and its groups: a digit's group is its remainder modulo 6.
LEARNWARES = [
    ((0, 1), (0, 1)),
    ((0, 1), (2, 3)),
    ((1, 2), (2, 5)),
    ((1, 2), (3, 4)),
    ((0, 2), (0, 5)),
    ((0, 2), (1, 4)),
]
MIXES = (1, 2, 3)

Row = dict[str, str]


@dataclass(frozen=True)
class Score:
    mix: int
    mixture: float
    subspace: float
    random: float


def read_digits() -> list[Row]:
    with (ROOT / "data" / "digits.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def stratified_split(rows: Sequence[Row], generator: random.Random) -> tuple[list[Row], list[Row]]:
    """70% of each digit for the developers, and the rest for the users."""
    train: list[Row] = []
    test: list[Row] = []
    for digit in range(10):
        own = [row for row in rows if int(row[LABEL]) == digit]
        generator.shuffle(own)
        cut = round(0.7 * len(own))
        train += own[:cut]
        test += own[cut:]
    return train, test


def task_rows(rows: Sequence[Row], learnware: int) -> list[Row]:
    return [row for row in rows if int(row[LABEL]) % 6 in LEARNWARES[learnware][1]]


def pixel_columns(row: Row, blocks: Sequence[int]) -> list[str]:
    pixels = [name for name in row if name != LABEL]
    return [name for block in blocks for name in pixels[BLOCKS[block]]]


def as_csv(rows: Sequence[Row], columns: Sequence[str]) -> str:
    return "".join(",".join(cells) + "\n" for cells in [columns, *([row[c] for c in columns] for row in rows)])


class Market:
    def __init__(self, program: Path, folder: Path, seed: int) -> None:
        self.program, self.folder, self.seed = program, folder, seed
        self.file = folder / "market.db"

    def run(self, *arguments: object, table: str = "") -> str:
        command = [str(word) for word in (self.program, *arguments, "--seed", self.seed)]
        return subprocess.run(command, input=table, stdout=subprocess.PIPE, text=True, check=True).stdout

    def submit(self, name: str, table: str) -> None:
        model, spec = self.folder / "model.json", self.folder / "spec.json"
        self.run("train", "-", "--target", LABEL, "--model", "linear-svm", "-o", model, table=table)
        self.run("spec", "create", "-", "--exclude", LABEL, "-o", spec, table=table)
        self.run("market", "add", self.file, "--name", name, "--tag", name, "--model", model, "--spec", spec)

    def accuracy(self, rows: Sequence[Row], columns: Sequence[str], *flags: str) -> float:
        output = self.run("reuse", self.file, "-", *flags, table=as_csv(rows, columns))
        predictions = csv.DictReader(io.StringIO(output))
        return statistics.fmean(p["prediction"] == row[LABEL] for p, row in zip(predictions, rows, strict=True))


def score_split(program: Path, seed: int) -> list[Score]:
    generator = random.Random(seed)
    train, test = stratified_split(read_digits(), generator)
    columns = pixel_columns(test[0], USER_BLOCKS)
    generator.shuffle(columns)
    same_columns = [str(i) for i, (blocks, _) in enumerate(LEARNWARES) if blocks == USER_BLOCKS]
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        market = Market(program, Path(folder), seed)
        for i, (blocks, _) in enumerate(LEARNWARES):
            market.submit(str(i), as_csv(task_rows(train, i), [LABEL, *pixel_columns(train[0], blocks)]))
        for mix in MIXES:
            for tasks in itertools.combinations(range(len(LEARNWARES)), mix):
                rows = [row for task in tasks for row in task_rows(test, task)]
                baseline = statistics.fmean(market.accuracy(rows, columns, "--tag", i, "--force") for i in same_columns)
                subspace = market.accuracy(rows, columns, "--method", "subspace")
                scores.append(Score(mix, market.accuracy(rows, columns), subspace, baseline))
    return scores


def mean_by_mix(scores: Sequence[Score], method: str) -> list[float]:
    return [statistics.fmean(getattr(s, method) for s in scores if s.mix == mix) for mix in MIXES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10, help="train/test splits, with seeds from 0")
    parser.add_argument("--hetra", type=Path, default=ROOT / "build" / "bin" / "hetra", help="the program")
    arguments = parser.parse_args()
    if arguments.splits < 2:
        parser.error("--splits must be at least 2")
    splits = [score_split(arguments.hetra, seed) for seed in range(arguments.splits)]
    print("method    " + "".join(f"  mix {mix}" for mix in MIXES) + "   mean  sd between splits")
    for method in ("mixture", "subspace", "random"):
        cells = [mean_by_mix(scores, method) for scores in splits]
        means = [statistics.fmean(split) for split in cells]
        by_mix = "".join(f"{statistics.fmean(column):7.3f}" for column in zip(*cells, strict=True))
        print(f"{method:10}{by_mix}{statistics.fmean(means):7.3f}{statistics.stdev(means):7.3f}")


if __name__ == "__main__":
    main()
