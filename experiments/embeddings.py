#!/usr/bin/env python3
"""A market of classifiers on embeddings of real text or images. Needs hetra[text] or hetra[images].

Each site has two classes, and each user has other items of one site's classes, or of two sites'. One more
user has only classes that no site has, so the right answer for them is that nothing matches.

text: the one-line descriptions of Debian's packages, by section, from `apt-cache dumpavail`.
images: Fashion-MNIST (Zalando, MIT licence), from Debian's package dataset-fashion-mnist.
"""

import argparse
import gzip
import subprocess
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hetra

SECTIONS = "games sound fonts mail science math graphics net doc gnu-r haskell electronics hamradio video".split()


def descriptions() -> Any:
    packages = subprocess.check_output(["apt-cache", "dumpavail"], text=True).split("\n\n")
    fields = (dict(line.split(": ", 1) for line in each.splitlines() if ": " in line) for each in packages)
    table = pd.DataFrame(fields, columns=["Package", "Source", "Section", "Description"])
    # The packages of one source have nearly one description.
    table = table[table["Section"].isin(SECTIONS) & ~table["Source"].fillna(table["Package"]).duplicated()]
    return pd.DataFrame({"item": table["Description"], "label": table["Section"]})


def garments() -> Any:
    def content(name: str, head: int) -> Any:
        packed = Path(f"/usr/share/datasets/fashion-mnist/t10k-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=head)

    images = list(content("images-idx3", 16).reshape(-1, 28, 28))
    return pd.DataFrame({"item": images, "label": [f"class {k}" for k in content("labels-idx1", 8)]})


def measure(table: Any, seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    *sites, absent = rng.permutation(table["label"].unique()).reshape(-1, 2)
    is_known = rng.random(len(table)) < 0.6
    market = hetra.Market.from_bytes()
    for name, classes in enumerate(sites):
        rows = table[is_known & table["label"].isin(classes)]
        market.add(str(name), hetra.train(rows, target="label"), hetra.spec.create(rows, exclude="label"))
    asked = table[~is_known].drop(columns="label")
    answers = [market.reuse(asked, names=[str(k)], force=True, probabilities=True) for k in range(len(sites))]
    alone = pd.concat([each["prediction"] for each in answers], axis=1)
    # The sites share no class, so the mean of their probabilities is largest for the most confident model's class.
    average = pd.concat([each.filter(regex="^p_") for each in answers], axis=1).idxmax(axis=1).str.removeprefix("p_")
    results = []
    for sources in [*([k] for k in range(len(sites))), *([k, k + 1] for k in range(len(sites) - 1)), []]:
        rows = table[~is_known & table["label"].isin(np.ravel([sites[k] for k in sources]) if sources else absent)]
        inputs = rows.drop(columns="label")
        found = market.search(hetra.spec.create(inputs))
        result: dict[str, Any] = {"sources": len(sources), "match": found.match}
        if sources:
            best = (found.details["learnwares"] or found.details["nearest"])[: len(sources)]
            result |= {
                "right sources": {each["name"] for each in best} == set(map(str, sources)),
                "reuse": (market.reuse(inputs, force=True)["prediction"] == rows["label"]).mean(),
                "random model": alone.loc[rows.index].eq(rows["label"], axis=0).to_numpy().mean(),
                "average": (average[rows.index] == rows["label"]).mean(),
            }
        results.append(result)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["text", "images"])
    parser.add_argument("--items", type=int, default=200, help="of each class, at most")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hetra.Note)
    is_text = arguments.kind == "text"
    items = (
        (descriptions() if is_text else garments())
        .sample(frac=1, random_state=0)
        .groupby("label")
        .head(arguments.items)
    )
    encoder = hetra.embed.TextEncoder() if is_text else hetra.embed.ImageEncoder()
    table = encoder(items["item"]).assign(label=items["label"])
    results = pd.DataFrame(row for seed in range(arguments.repeats) for row in measure(table, seed)).astype(float)
    print(results.groupby("sources").mean().assign(users=results.groupby("sources").size()).round(3).to_string())


if __name__ == "__main__":
    main()
