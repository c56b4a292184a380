#!/usr/bin/env python3
"""Code in the manual is an excerpt of a source file that the tests compile.

A comment `<!-- PATH -->` before a code block names that file. Indentation and blank lines do not
count, and a line `/* ... */` or `// ...` stands for lines left out. Links must lead to a file, and
to a heading if they name one.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMPILED = {"c", "cpp", "c++", "hip", "cuda", "cmake", "meson"}
BLOCK = re.compile(r"(?:<!-- (\S+) -->\s*)?^ *```(\S*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
GAP = re.compile(r"^ *(?:/\* \.\.\. \*/|// \.\.\.|# \.\.\.)$", re.MULTILINE)
LINK = re.compile(r"\]\(([^):#]*)(?:#([^)]*))?\)")
HEADING = re.compile(r"^#+ (.*)$", re.MULTILINE)


def bare(code: str) -> str:
    return "".join(f"\n{line.strip()}\n" for line in code.splitlines() if line.strip())


def is_excerpt(block: str, source: str) -> bool:
    pieces = (re.escape(bare(piece)) for piece in GAP.split(block))
    return re.search(".*?".join(pieces), bare(source), re.DOTALL) is not None


def anchors(page: Path) -> list[str]:
    headings = HEADING.findall(BLOCK.sub("", page.read_text(encoding="utf-8")))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def faults(page: Path) -> Iterator[str]:
    text = page.read_text(encoding="utf-8")
    for match in BLOCK.finditer(text):
        source, language, block = match.groups()
        line = text.count("\n", 0, match.start()) + 1
        if not source:
            if language in COMPILED:
                yield f"{line}: the code names no source file in a <!-- PATH --> line before it"
        elif not (ROOT / source).is_file():
            yield f"{line}: there is no {source}"
        elif not is_excerpt(block, (ROOT / source).read_text(encoding="utf-8")):
            yield f"{line}: the code differs from {source}"
    for name, anchor in LINK.findall(re.sub(r"`[^`]*`", "", BLOCK.sub("", text))):
        target = page.parent / name if name else page
        if not target.exists():
            yield f" the link to {name} leads nowhere"
        elif anchor and anchor not in anchors(target):
            yield f" {target.name} has no heading for the link to #{anchor}"


if __name__ == "__main__":
    pages = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    found = [f"{page.relative_to(ROOT)}:{fault}" for page in pages for fault in faults(page)]
    sys.exit("\n".join(found) or None)
