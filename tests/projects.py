"""For the tests that build hetra as another project would."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def git_origin(folder):
    """A repository with what a build needs of the working tree."""
    for name in ("cmake", "include", "kernels", "packaging", "python", "scripts", "src"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("CMakeLists.txt", "CHANGELOG.md", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    for words in ("init -b main", "add .", "-c user.name=test -c user.email=test@localhost commit -m all"):
        run("git", *words.split(), cwd=folder)
    return folder
