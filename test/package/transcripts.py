#!/usr/bin/env python3
"""usage: transcripts.py PAGE

Follows a page of the manual in the current directory, as its reader would.

Each `diff` block is applied to the file that its first line names. In a `console` block, each line
that starts with `$ ` is run, and must print the lines that follow it. `...` stands for any lines,
or for the rest of a line. A GPU's last bits differ from the CPU's, so there only the first line
that is shown must be printed, with any numbers.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^```(diff|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
ANY_LINES = r"(?:.*\n)*?"


def apply(diff: str) -> None:
    heading, *lines = diff.splitlines(keepends=True)
    file = Path(heading.removeprefix("--- ").strip())
    before = "".join(line[1:] for line in lines if line[0] != "+")
    after = "".join(line[1:] for line in lines if line[0] != "-")
    source = file.read_text(encoding="utf-8")
    if source.count(before) != 1:
        sys.exit(f"{file} does not hold these lines exactly once:\n{before}")
    file.write_text(source.replace(before, after), encoding="utf-8")


def pattern_of(line: str, any_numbers: bool = False) -> str:
    if line == "...":
        return ANY_LINES
    start = line.removesuffix(" ...")
    pieces = re.split(r"\d[\d.]*", start) if any_numbers else [start]
    return r"[\d.]+".join(map(re.escape, pieces)) + ("\n" if start == line else ".*\n")


def expected(shown: list[str]) -> str:
    if os.environ["DEVBUF_DEVICE"] == "cpu":
        return "".join(map(pattern_of, shown))
    first = next((line for line in shown if line != "..."), "...")
    return ANY_LINES + pattern_of(first, any_numbers=True) + ANY_LINES


def run(command: str, shown: list[str]) -> None:
    printed = subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ).stdout
    if not re.fullmatch(expected(shown), printed):
        sys.exit(f"The page is stale. This is what the command prints:\n$ {command}\n{printed}")


if __name__ == "__main__":
    blocks = BLOCK.findall(Path(sys.argv[1]).read_text(encoding="utf-8"))
    for language, block in blocks:
        if language == "diff":
            apply(block)
        else:
            for command, shown in COMMAND.findall(block):
                run(command, shown.splitlines())
    sys.exit(None if blocks else "the page has no transcript")
