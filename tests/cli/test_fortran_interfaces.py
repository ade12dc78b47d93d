"""The script that writes Fortran's interfaces from the C header. The programs in tests/callers use what it writes."""

import re
import subprocess

import pytest
from conftest import ROOT

HEADER = (ROOT / "include/hetra/hetra.h").read_text()


def generate(folder, header):
    (folder / "in.h").write_text(header)
    script = ROOT / "src/frontends/fortran/WriteInterfaces.cmake"
    command = ["cmake", "-DHEADER=in.h", "-DOUTPUT=out.f90", "-P", script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_every_call_gets_an_interface(tmp_path):
    assert generate(tmp_path, HEADER).returncode == 0
    bound = re.findall(r'name="(\w+)"', (tmp_path / "out.f90").read_text())
    assert bound == re.findall(r"^HETRA_C_API [^(]*\b(hetra_\w+)\(", HEADER, re.MULTILINE)


@pytest.mark.parametrize(
    ("declaration", "named"),
    [
        ("HETRA_C_API void hetra_new(float scale);", "float scale"),
        ("HETRA_C_API void hetra_new(double** rows);", "double** rows"),
        ("HETRA_C_API void hetra_new(hetra_view* view);", "hetra_view* view"),
        ("HETRA_C_API void hetra_new(int);", "int"),
        ("HETRA_C_API size_t hetra_new(void);", "size_t"),
        ("typedef struct hetra_new { char name[8]; } hetra_new;", "char name[8]"),
        ("typedef enum hetra_new { HETRA_FIRST } hetra_new;", "HETRA_FIRST"),
        ("extern int hetra_new;", "extern int hetra_new;"),
    ],
)
def test_an_unknown_form_stops_it(tmp_path, declaration, named):
    result = generate(tmp_path, HEADER + declaration)
    assert result.returncode != 0
    message = " ".join(result.stderr.split())
    assert f"no Fortran for '{named}' in this declaration: {declaration}" in message
    assert not (tmp_path / "out.f90").exists()
