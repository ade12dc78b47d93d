#!/usr/bin/env python3
"""Times searches of a large served market on the loopback interface. It needs the hetra package.

Each learnware has 50 points about a centre of its own, in two thirds of the columns. A user has rows of one of them.
"""

import argparse
import json
import os
import secrets
import socket
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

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
    market = hetra.Market.from_bytes(context=hetra.Context(threads=1))
    for task in range(count):
        market.add(*learnware(task, columns))
    path.write_bytes(market.to_bytes())


def searches(url: str, bodies: list[bytes], first: int, seconds: float) -> list[float]:
    """One client's times in milliseconds. It sends its next search as soon as it has an answer."""
    connection, times = HTTPConnection(url.removeprefix("http://")), list[float]()
    while sum(times) < 1e3 * seconds:
        start = time.perf_counter()
        connection.request("POST", "/api/v1/search", bodies[(first + len(times)) % len(bodies)])
        response = connection.getresponse()
        if not response.read() or response.status != 200:
            raise RuntimeError(f"a search had the status {response.status}")
        times.append(1e3 * (time.perf_counter() - start))
    return times


def beside_rude_clients(url: str, bodies: list[bytes]) -> None:
    def request(query: str, body: bytes, lacking: int = 0) -> bytes:
        head = f"POST /api/v1/search?{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body) + lacking}"
        return head.encode() + b"\r\n\r\n" + body

    many_keys = json.dumps([dict.fromkeys(map(str, range(9999)), 0)] * 60).encode()
    for title, count, sent in [
        ("connections that never finish their headers", 300, b"G"),
        ("stalled bodies", 300, request("", b"{", 1000)),
        ("subspace searches", 16, request("method=subspace&sweeps=2000", bodies[0])),
        ("JSON files of 7 MB", 16, request("", many_keys)),
    ]:
        with ExitStack() as stack:
            for _ in range(count):
                stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port or 80))).sendall(sent)
            print(f"Beside {count} {title}, the slowest search: {max(searches(url, bodies, 0, 2)):.0f} ms")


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

    bodies = [user_spec.to_bytes() for user_spec in user_specs.values()]
    _, model, spec = learnware(0, columns)
    with ThreadPoolExecutor(8) as pool:
        clients, writes = [pool.submit(searches, url, bodies, 5 * first, 20) for first in range(8)], 0
        while not all(each.done() for each in clients):
            served.add("extra", model, spec)
            served.add("extra", model, spec, replace=True)
            served.remove("extra")
            writes += 3
    times = np.concatenate([each.result() for each in clients])
    print(
        f"Eight clients, {len(times)} searches beside {writes} writes: median {np.median(times):.0f} ms, "
        f"99% within {np.quantile(times, 0.99):.0f} ms, the slowest {times.max():.0f} ms"
    )
    beside_rude_clients(url, bodies)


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
