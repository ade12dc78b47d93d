#!/usr/bin/env python3
"""Prints each CUDA kernel's registers, spills and inner loops from the machine code. It needs no GPU.

A loop is the code between a backward branch and its target, and its counts are of the instructions that stand
there, on every path. A loop's row leaves out the loops within it, which follow it, indented.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = os.pathsep.join([os.environ["PATH"], str(ROOT / "build/cuda-tools/nvidia/cu13/bin")])
# By the start of the opcode; the first that matches counts.
KINDS = {
    "tensor": ("DMMA", "HMMA"),
    "arithmetic": ("DFMA", "DADD", "DMUL", "FFMA", "FADD", "FMUL", "MUFU"),
    "spill": ("LDL", "STL"),
    "shared": ("LDS", "STS"),
    "global": ("LDG", "STG", "LD.", "ST."),
    "move": ("MOV", "IMAD.MOV", "CS2R"),
    "other": ("",),
}
INSTRUCTION = re.compile(r"^\s+/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\w+\s+)?([A-Z][\w.]*)(.*?);", re.MULTILINE)


@dataclass
class Loop:
    depth: int
    counts: dict[str, int]


@dataclass
class Kernel:
    name: str
    registers: int
    stack_bytes: int
    shared_bytes: int
    loops: list[Loop]


def cuobjdump(*arguments: str | Path) -> str:
    program = shutil.which("cuobjdump", path=TOOLS)
    if program is None:
        raise SystemExit("cuobjdump was not found; scripts/test installs it")
    return subprocess.check_output([program, *arguments], text=True, env=os.environ | {"PATH": TOOLS})


def short_name(demangled: str) -> str:
    name = re.sub(r"hetra::backend::(cuda::)?|\(anonymous namespace\)::|^void ", "", demangled)
    return name.split("(")[0].replace(" >", ">")


def kind_of(opcode: str) -> str:
    return next(kind for kind, starts in KINDS.items() if opcode.startswith(starts))


def loops_of(listing: str) -> list[Loop]:
    code = [(int(address, 16), opcode, rest) for address, opcode, rest in INSTRUCTION.findall(listing)]
    ends: dict[int, int] = {}
    for address, opcode, rest in code:
        target = re.search(r"0x([0-9a-f]+)\s*$", rest)
        if opcode.startswith("BRA") and target and int(target[1], 16) < address:
            ends[int(target[1], 16)] = address
    # Code that the compiler has moved to the end jumps back as a loop would, but over the kernel's exit.
    exits = [address for address, opcode, _ in code if opcode == "EXIT"]
    spans = sorted((start, end) for start, end in ends.items() if not start < max(exits, default=0) < end)
    counts = {span: Counter[str]() for span in spans}
    for address, opcode, _ in code:
        if around := [span for span in spans if span[0] <= address <= span[1]]:
            counts[around[-1]][kind_of(opcode)] += 1
    return [
        Loop(sum(a < start and end <= b for a, b in spans), {kind: counts[start, end][kind] for kind in KINDS})
        for start, end in spans
    ]


def read_kernels(module: Path, architecture: str) -> list[Kernel]:
    """hetra's own, without those that Thrust makes of element-wise steps."""
    resources = cuobjdump("--dump-resource-usage", "--gpu-architecture", architecture, module)
    usage = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)", resources)
    parts = re.split(r"Function : (\S+)", cuobjdump("--dump-sass", "--gpu-architecture", architecture, module))
    listings = dict(zip(parts[1::2], parts[2::2], strict=True))
    names = subprocess.check_output(["c++filt"], input="\n".join(row[0] for row in usage), text=True).splitlines()
    kernels = [
        Kernel(short_name(name), int(registers), int(stack), int(shared), loops_of(listings[symbol]))
        for name, (symbol, registers, stack, shared) in zip(names, usage, strict=True)
        if "cub::" not in name
    ]
    return sorted(kernels, key=lambda kernel: kernel.name)


def print_kernel(kernel: Kernel, shortest: int) -> None:
    print(
        f"\n{kernel.name}: {kernel.registers} registers, {kernel.stack_bytes} bytes spilled or on the stack, "
        f"{kernel.shared_bytes} of static shared memory"
    )
    loops = [loop for loop in kernel.loops if sum(loop.counts.values()) >= shortest]
    if loops:
        print(" " * 14 + "".join(f"{heading:>11}" for heading in ["all", *KINDS]))
    for loop in loops:
        counts = [sum(loop.counts.values()), *loop.counts.values()]
        print(f"{'  ' * (loop.depth + 1) + 'loop':<14}" + "".join(f"{count:>11}" for count in counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", nargs="?", type=Path, default=ROOT / "build/lib/hetra/cuda.so")
    parser.add_argument("--architecture", default="sm_90")
    parser.add_argument("--only", default="", help="the kernels whose names match this regular expression")
    parser.add_argument("--shortest", type=int, default=40, help="leave out loops of fewer instructions")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if not args.module.exists():
        parser.error(f"{args.module} is not there; run scripts/test on a machine with the CUDA toolkit")
    kernels = [each for each in read_kernels(args.module, args.architecture) if re.search(args.only, each.name)]
    if not kernels:
        parser.error(f"{args.module} has no such kernel for {args.architecture}")
    if args.json:
        print(json.dumps([asdict(kernel) for kernel in kernels]))
        return
    for kernel in kernels:
        print_kernel(kernel, args.shortest)


if __name__ == "__main__":
    main()
