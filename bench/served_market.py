#!/usr/bin/env python3
"""Times searches of a large served market on the loopback interface. It needs the hetra package.

Each learnware has 50 points about a centre of its own, in two thirds of the columns. A user has rows of one of them.
"""

import argparse
import os
import secrets
import sqlite3
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hetra


def rows_of(task: int, columns: int, seed: int) -> Any:
    """Two classes, each about its own centre."""
    centres = np.random.default_rng(task).normal(0, 1.5, (2, columns))
    labels = np.arange(300) % 2
    values = centres[labels] + np.random.default_rng([task, seed]).normal(size=(300, columns))
    table = pd.DataFrame(values, columns=[f"c{j}" for j in range(columns)])
    return table.loc[:, np.arange(columns) % 3 != task % 3].assign(label=labels)


def learnware(task: int, columns: int) -> tuple[str, Any, Any]:
    rows = rows_of(task, columns, 0)
    spec = hetra.spec.create(rows, exclude="label", steps=0)
    return str(task), hetra.train(rows[:8], target="label", model="linear-svm"), spec


def fill(path: Path, count: int, columns: int) -> None:
    """An addition checks the whole file, so small markets are filled and then joined."""
    for first in range(0, count, 20):
        part = hetra.Market.from_bytes(context=hetra.Context(threads=1))
        for task in range(first, min(count, first + 20)):
            part.add(*learnware(task, columns))
        (path.with_suffix(".part") if first else path).write_bytes(part.to_bytes())
        if first:
            with closing(sqlite3.connect(path)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("ATTACH ? AS part", [str(path.with_suffix(".part"))])
                for table in ("learnwares", "checksums", "details"):
                    database.execute(f"INSERT INTO {table} SELECT * FROM part.{table}")


def milliseconds(call: Callable[[int], Any], count: int) -> str:
    times = []
    for k in range(count):
        start = time.perf_counter()
        call(k)
        times.append(1e3 * (time.perf_counter() - start))
    return f"{statistics.median(times):.0f} ms ({min(times):.0f} to {max(times):.0f})"


def measure(program: Path, path: Path, url: str, user_specs: dict[int, Any], columns: int) -> None:
    served, tasks = hetra.Market(url), list(user_specs)
    for task, user_spec in user_specs.items():
        user_spec.save(path.with_name(f"{task}.json"))

    def command(market: str | Path, k: int) -> None:
        subprocess.run(
            [program, "market", "search", market, path.with_name(f"{tasks[k]}.json")], check=True, capture_output=True
        )

    right = sum(
        list(served.search(user_spec, force=True).learnwares.index[:1]) == [str(task)]
        for task, user_spec in user_specs.items()
    )
    print(f"The right learnware comes first for {right} of {len(user_specs)} users")
    print("From Python, by URL:", milliseconds(lambda k: served.search(user_specs[tasks[k]]), len(tasks)))
    print("The command, by URL:", milliseconds(lambda k: command(url, k), len(tasks)))
    print("The command, on the file:", milliseconds(lambda k: command(path, k), 3))

    def client(first: int) -> str:
        return milliseconds(lambda k: served.search(user_specs[tasks[(first + k) % len(tasks)]]), 5)

    _, model, spec = learnware(0, columns)
    with ThreadPoolExecutor(8) as pool:
        clients, writes = [pool.submit(client, first) for first in range(8)], 0
        while not all(each.done() for each in clients):
            served.add("extra", model, spec)
            served.remove("extra")
            writes += 2
        print(f"Eight clients beside {writes} writes, with no error:", ", ".join(each.result() for each in clients))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/bin/hetra"))
    parser.add_argument("--learnwares", type=int, default=10_000)
    parser.add_argument("--columns", type=int, default=30)
    parser.add_argument("--users", type=int, default=40)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the market for the next run")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    with tempfile.TemporaryDirectory() as scratch:
        path, token = (arguments.keep or Path(scratch)) / "market.db", Path(scratch) / "token"
        if not path.exists():
            fill(path, arguments.learnwares, arguments.columns)
        tasks = np.linspace(1, arguments.learnwares - 1, arguments.users, dtype=int).tolist()
        user_specs = {task: hetra.spec.create(rows_of(task, arguments.columns, 1), exclude="label") for task in tasks}
        token.write_text(os.environ.setdefault("HETRA_TOKEN", secrets.token_hex()))
        serve = [arguments.program, "market", "serve", path, "--port", "0", "--token-file", token, "--quiet"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                measure(arguments.program, path, server.stdout.readline().strip(), user_specs, arguments.columns)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
