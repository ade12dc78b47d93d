"""tidy.py BUILD [FILE]...: runs clang-tidy once on each source file of a configured build.

The build compiles the CPU back end once for each instruction set, and the CUDA back end both with nvcc and as
plain C++. Given that list as it is, clang-tidy would repeat the one and fail on the other.

Files that the build compiles as one are also checked as one. Their texts are joined, because some checks skip an
included file. A FILE that is named is checked alone, which also shows that it has the includes that it needs.

What was clean is not checked again until it, a header that it includes, its flags or clang-tidy changes.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Older versions also run every check over the system's headers, which takes five times as long.
CLANG_TIDY = "clang-tidy-22"
# An empty file for each clean result. Like the compiler's cache, it serves every clone.
CLEAN = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hetra-tidy"

Entry = dict[str, str]


def openmp_header_folder() -> str:
    """GCC's, because Debian cannot hold LLVM's omp.h in two versions, and the sanitizers need the default one."""
    return subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()


def is_c_or_cpp(entry: Entry) -> bool:
    return "nvcc" not in entry["command"] and not entry["file"].endswith(".f90")


def parts_of(entry: Entry) -> list[Path]:
    unit = Path(entry["file"])
    if unit.parent.name != "hetra-unity":
        return [unit]
    return [(unit.parent / name).resolve() for name in re.findall(r'#include "(.*)"', unit.read_text())]


def for_file(entry: Entry, file: Path) -> Entry:
    return entry | {"file": str(file), "command": entry["command"].replace(entry["file"], str(file))}


def joined(entry: Entry, parts: list[Path]) -> Entry:
    if len(parts) == 1:
        return for_file(entry, parts[0])
    whole = Path(entry["file"]).with_suffix(".whole.cpp")
    whole.write_text("".join(part.read_text() for part in parts))
    found = for_file(entry, whole)
    return found | {"command": found["command"] + "".join(f" -iquote {shlex.quote(str(p.parent))}" for p in parts)}


def at_own_lines(report: str, entry: Entry, parts: list[Path]) -> str:
    places = [f"{part}:{line + 1}" for part in parts for line in range(part.read_text().count("\n"))]
    return re.sub(re.escape(entry["file"]) + r":(\d+)", lambda found: places[int(found[1]) - 1], report)


@cache
def digest(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


@cache
def checker() -> bytes:
    settings = [ROOT / ".clang-tidy", *sorted(ROOT.glob("*/.clang-tidy")), Path(__file__)]
    return subprocess.check_output([CLANG_TIDY, "--version"]) + b"".join(map(digest, settings))


def stamp(entry: Entry) -> Path | None:
    """Named after all that the result depends on; None if the file does not even preprocess."""
    command = re.sub(r" -o \S+ -c ", " -M ", entry["command"])
    found = subprocess.run(shlex.split(command), cwd=entry["directory"], capture_output=True, text=True, check=False)
    if found.returncode != 0:
        return None
    read = shlex.split(found.stdout.replace("\\\n", ""))[1:]
    key = hashlib.sha256(checker() + command.replace(str(ROOT), "").replace(" -Werror", "").encode())
    for name in read:
        key.update(digest(Path(entry["directory"], name)))
    return CLEAN / key.hexdigest()


def is_clean(command: list[str], entry: Entry, parts: list[Path]) -> bool:
    known = stamp(entry)
    if known and known.exists():
        return True
    result = subprocess.run([*command, entry["file"]], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(at_own_lines(result.stdout, entry, parts), result.stderr, flush=True)
    elif known:
        known.touch()
    return result.returncode == 0


def main(build: str, *only: str) -> int:
    entries = json.loads((Path(build) / "compile_commands.json").read_text())
    units = {tuple(parts_of(entry)): entry for entry in entries if is_c_or_cpp(entry)}
    if only:
        by_file = {part: entry for parts, entry in units.items() for part in parts}
        units = {(file,): by_file[file] for file in (Path(name).resolve() for name in only)}
    # What the build generates is not there until it has run, and what it installs is not ours. The largest go
    # first, so that none is left running alone at the end.
    groups = [list(parts) for parts in units if not parts[0].is_relative_to(Path(build).resolve())]
    groups.sort(key=len, reverse=True)
    chosen = [joined(units[tuple(parts)], parts) for parts in groups]
    CLEAN.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        (Path(database) / "compile_commands.json").write_text(json.dumps(chosen))
        command = [CLANG_TIDY, "--quiet", "-p", database, f"--extra-arg=-idirafter{openmp_header_folder()}"]
        # Otherwise a compiler's warning would count only in some builds, which share their results.
        command.append("--extra-arg=-Werror")
        # The emulator has flags that only GCC knows.
        command += ["--extra-arg=-Wno-ignored-optimization-argument", "--extra-arg=-Qunused-arguments"]
        clean = sum(pool.map(partial(is_clean, command), chosen, groups))
    print(f"clang-tidy: {clean} of {len(chosen)} translation units are clean")
    return 0 if clean == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
