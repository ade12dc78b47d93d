"""tidy.py BUILD [FILE]...: runs clang-tidy once on each source file of a configured build.

The build compiles the CPU back end once for each instruction set, and the CUDA back end both with nvcc and as
plain C++. Given that list as it is, clang-tidy would repeat the one and fail on the other.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

# Older versions also run every check over the system's headers, which takes five times as long.
CLANG_TIDY = "clang-tidy-22"


def openmp_header_folder() -> str:
    """GCC's, because Debian cannot hold LLVM's omp.h in two versions, and the sanitizers need the default one."""
    return subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()


def is_c_or_cpp(entry: dict[str, str]) -> bool:
    return "nvcc" not in entry["command"] and not entry["file"].endswith(".f90")


def is_clean(command: list[str], file: str) -> bool:
    result = subprocess.run([*command, file], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main(build: str, *only: str) -> int:
    entries = json.loads((Path(build) / "compile_commands.json").read_text())
    by_file = {entry["file"]: entry for entry in entries if is_c_or_cpp(entry)}
    # What the build generates is not there until it has run, and what it installs is not ours.
    sources = [file for file in by_file if not Path(file).resolve().is_relative_to(Path(build).resolve())]
    files = list(only or sources)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        (Path(database) / "compile_commands.json").write_text(json.dumps(list(by_file.values())))
        command = [CLANG_TIDY, "--quiet", "-p", database, f"--extra-arg=-idirafter{openmp_header_folder()}"]
        clean = sum(pool.map(partial(is_clean, command), files))
    print(f"clang-tidy: {clean} of {len(files)} files are clean")
    return 0 if clean == len(files) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
