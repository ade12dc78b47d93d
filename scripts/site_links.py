"""MkDocs hooks for the links that leave docs/, and for the README, whose links are checked with the manual's.

In the repository such a link opens a file. On the site, a header's opens its page from Doxygen, and any other
opens a copy as text.
"""

import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]
LINK = re.compile(r"(?<=\]\()(?!\w+:|#)[^)#\s]+")


def place_on_site(path: Path) -> str:
    if path.is_relative_to(ROOT / "docs"):
        return path.relative_to(ROOT / "docs").as_posix()
    if not path.is_file():
        raise PluginError(f"a page links to {path}, which is not a file")
    if path.is_relative_to(ROOT / "include"):
        return f"doxygen/{path.name.replace('_', '__').replace('.', '_8')}.html"
    return f"source/{path.relative_to(ROOT).as_posix()}.txt"


def on_files(files: Any, config: Any) -> None:
    def add(place: str, source: Path, **options: Any) -> None:
        if files.get_file_from_path(place) is None:
            files.append(File.generated(config, place, abs_src_path=str(source), **options))

    add("about.md", ROOT / "README.md", inclusion=InclusionLevel.NOT_IN_NAV)
    generated = ROOT / "build/doxygen"
    for file in generated.rglob("*.*"):
        add(f"doxygen/{file.relative_to(generated).as_posix()}", file)
    for page in files.documentation_pages():
        for link in LINK.findall(page.content_string):
            target = (Path(page.abs_src_path).parent / link).resolve()
            if (place := place_on_site(target)).startswith("source/"):
                add(place, target)


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    def moved(link: re.Match[str]) -> str:
        target = (Path(page.file.abs_src_path).parent / link[0]).resolve()
        return posixpath.relpath(place_on_site(target), posixpath.dirname(page.file.src_uri) or ".")

    return LINK.sub(moved, markdown)
