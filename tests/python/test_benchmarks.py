"""The stand-in GPU counts what it should. Its times are not tested."""

import json
import subprocess
import sys

from conftest import BUILD, ROOT


def test_every_job_runs_on_the_stand_in_and_its_traffic_is_counted():
    command = [sys.executable, ROOT / "bench/gpu_share.py", "--build", BUILD, "--scale", "0.01", "--repeats", "1"]
    printed = subprocess.check_output([*command, "--json"], text=True)
    jobs = {found["job"]: found for found in map(json.loads, printed.splitlines())}
    assert len(jobs) == 22
    # 1,000 domains of 100 rows and 21 columns go up once, and each domain's Gram matrix comes back once.
    assert jobs["gaussian"]["bytes_up"] // (100_000 * 21 * 8) == 1
    assert jobs["gaussian"]["bytes_down"] // (1000 * 21 * 21 * 8) == 1
    assert "kernel_moments" in jobs["spec"]["seconds"]
    assert "factorization" in jobs["subspace"]["seconds"]
    # 200 responses of 1,000 rows go up once, in single precision, and no iteration waits for the host.
    assert jobs["responses"]["bytes_up"] // (200 * 1000 * 4) == 1
    assert jobs["responses"]["waits"] <= 3
