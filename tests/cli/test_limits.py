"""Input past a limit is refused with a remedy, within 1 GiB, and a small budget holds."""

import gzip
import json
import os
import random
import resource
import subprocess

import pytest
from conftest import ROOT

SPEC = ROOT / "tests/formats/spec-1.json"
CREATE = "spec create input -o s.json"
FIT = "diffs fit input --domain d --response y"
ADD = f"market add m.db --name n --spec {SPEC} --model input"

CASES = {
    "cell": (CREATE, lambda: b"x,y\n1," + b"a" * (40 << 20), "longer than 16 MiB"),
    "quote": (CREATE, lambda: b'x,y\n1,"2\n' + b"3,4\n" * (10 << 20), "close its quote"),
    "columns": (CREATE, lambda: b"x," * 100_001 + b"\n1\n", "transpose"),
    "commas": (CREATE, lambda: gzip.compress(b"x,y\n1,2\n" + b"," * (50 << 20), 1), "more than 100000 cells"),
    "levels": (
        f"{FIT} --global k",
        lambda: b"d,y,k\n" + b"".join(b"1,2,k%d\n" % i for i in range(10_001)),
        "at most 10000 levels; join the rare",
    ),
    "varying levels": (
        f"{FIT} --varying k",
        lambda: b"d,y,k\n" + b"".join(b"1,2,k%d\n" % i for i in range(999)),
        "at most 200 levels; join the rare",
    ),
    "coefficients": (
        "diffs fit input --formula y~a*b+(1|d)",
        lambda: b"d,y,a,b\n" + b"".join(b"%d,1,a%d,b%d\n" % (i % 9, i % 199, i % 197) for i in range(9999)),
        "more than 20000 coefficients",
    ),
    "crossed levels": (
        "diffs fit input --formula y~(1|d)+(1|e) --solver cholesky",
        lambda: b"d,e,y\n" + b"".join(b"%d,%d,%d\n" % (i // 2, (i + 1) // 2, i % 7) for i in range(50_000)),
        "at most 20000",
    ),
    "terms": (
        f"{FIT} --global k* --method pairwise",
        lambda: (
            b"d,y,"
            + b",".join(b"k%d" % j for j in range(20))
            + b"\n"
            + b"".join(b"%d,1" % i + b",k%d" % (i % 199) * 20 + b"\n" for i in range(9999))
        ),
        "at most 2000",
    ),
    "late levels": (
        f"{FIT} --global k --method pairwise",
        lambda: b"d,y,k\n" + b"".join(b"%d,2,k%d\n" % (i % 5000, i // 1000) for i in range(202_000)),
        "join the rare",
    ),
    "summaries": (
        f"{FIT} --varying k --memory 0.1",
        lambda: b"d,y,k\n" + b"".join(b"%d,2,k%d\n" % (i % 2000, i % 199) for i in range(9999)),
        "raise --memory",
    ),
    "rows": (
        f"{CREATE} --categorical k --memory 0.1",
        lambda: b"k\n" + b"".join(b"k%d\n" % (i % 199) for i in range(99_999)),
        "raise --memory",
    ),
    "classes": (
        "train input --target y -o m",
        lambda: b"x,y\n" + b"".join(b"1,k%d\n" % i for i in range(9999)),
        "at most 1000",
    ),
    "pairs": (
        f"{FIT} --method pairwise",
        lambda: b"d,y\n" + b"".join(b"%d,%d\n" % (i, i % 7) for i in range(50_001)),
        "use the mixture",
    ),
    "memory": (
        f"{FIT} --method pairwise",
        lambda: b"d,y\n" + b"".join(b"%d,%d\n" % (i, i % 7) for i in range(30_000)),
        "there is 1.0 GiB",
    ),
    "nesting": (f"spec compare input {SPEC}", lambda: b'{"z":' + b"[" * 10**7, "nested more than 64"),
    "model nesting": (f"diffs predict input {SPEC}", lambda: b'{"a":' * 10**6, "nested more than 64"),
    "keys": (ADD, lambda: b"{" + b"".join(b'"%d":0,' % i for i in range(10**6)), "more than 10000 keys"),
    "binary nesting": (ADD, lambda: b"{L" + (1).to_bytes(8, "big") + b"a" + b"[" * 10**7, "nested more than 64"),
    "binary count": (ADD, lambda: b"{L" + (1).to_bytes(8, "big") + b"a[$Z#L" + (1 << 40).to_bytes(8, "big"), "UBJSON"),
    "bomb": (ADD, lambda: gzip.compress(b" " * (1 << 24), 1) * 100, "a quarter of the memory"),
}


@pytest.mark.parametrize("name", CASES)
def test_refused(hetra, name):
    command, content, remedy = CASES[name]
    (hetra.folder / "input").write_bytes(content())
    hetra.limits = {resource.RLIMIT_AS: 1 << 30}
    assert remedy in hetra.error(*command.split(), "--threads", 1)


def test_a_model_that_outgrows_the_memory_once_parsed(hetra):
    model = json.loads((ROOT / "tests/formats/diffs-3-timed.json").read_text())
    (hetra.folder / "m.json").write_text(json.dumps(model)[:-1] + ',"more":[' + "[1]," * 15_000_000 + "1]}")
    hetra.limits = {resource.RLIMIT_AS: 256 << 20}
    message = hetra.error("diffs", "predict", "m.json", ROOT / "tests/formats/rows.csv", "--threads", 1)
    assert "m.json" in message
    assert "more memory" in message


def test_the_subspace_keeps_to_a_small_budget(hetra):
    """The kernel matrix of these 4,000 points takes 122 MiB, and passes through memory in parts."""
    generator = random.Random(0)
    (hetra.folder / "t.csv").write_text("a,b,y\n" + "".join(f"{i % 7},{i % 11},{i % 2}\n" for i in range(200)))
    hetra("train", "t.csv", "--target", "y", "-o", "model.json")
    hetra("spec", "create", "t.csv", "--exclude", "y", "-o", "need.json")
    spec = json.loads(SPEC.read_text()) | {"columns": ["a", "b"], "num_points": 1000, "beta": [1 / 200] * 200}
    for name in range(20):
        points = [[generator.uniform(0, 7), generator.uniform(0, 11)] for _ in range(200)]
        (hetra.folder / "s.json").write_text(json.dumps(spec | {"z": points}))
        hetra("market", "add", "m.db", "--name", name, "--model", "model.json", "--spec", "s.json")
    hetra.limits = {resource.RLIMIT_DATA: 64 << 20}
    search = "market search m.db need.json --method subspace --sweeps 2 --memory 3e-4 --threads 1 --device cpu --force"
    assert hetra.json(*search.split())["learnwares"]


def test_weights_of_one_keep_no_rows(hetra):
    lines = (f"d{i % 50},{i % 7},{i * i % 11},1\n" for i in range(1_000_000))
    (hetra.folder / "long.csv").write_text("d,x,y,one\n" + "".join(lines))

    def peak(*more):
        model = "diffs fit long.csv --domain d --response y --varying x --max-subgroups 1 --threads 1".split()
        child = subprocess.Popen(
            [hetra.program, *model, *more], cwd=hetra.folder, env=hetra.environment, stdout=subprocess.DEVNULL
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        assert child.returncode == 0
        return usage.ru_maxrss

    # The rows would take 32 MB.
    assert peak("--weights", "one") < peak() + 8000


def test_the_limits_on_varying_terms_hold_in_a_formula(hetra):
    rows = "".join(f"{i % 7},{i % 5},a{i % 250},b{i % 149},c{i % 151},{i * i % 17}\n" for i in range(1000))
    for terms, words in [
        ("(a | g)", "line 202, column 'a': a category may have at most 200 levels"),
        ("(1 | g) + (factor(a) || h)", "line 202, column 'a': a category may have at most 200 levels"),
        ("(1 | g) + (b + c | h)", "299 of them varying, and a fit takes at most 2000 and 256"),
    ]:
        assert words in hetra.error("diffs", "fit", "-", "--formula", f"y ~ {terms}", stdin="g,h,a,b,c,y\n" + rows)
