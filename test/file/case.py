"""What the Python suites share. Each takes the path of the devbuf command as its argument."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import unittest
from typing import Any

if not all(importlib.util.find_spec(name) for name in ("numpy", "ml_dtypes", "safetensors")):
    print("python3 needs numpy, ml_dtypes and safetensors")
    sys.exit(77)

COMMAND = os.path.abspath(sys.argv.pop(1))
os.environ["DEVBUF_DEVICE"] = os.environ.get("DEVBUF_TEST_DEVICE", "cpu")


class Case(unittest.TestCase):
    """Each test runs in a directory of its own."""

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        os.chdir(directory.name)

    def attempt(self, words: str, *more: str) -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run([COMMAND, *words.split(), *more], capture_output=True, check=False)

    def devbuf(self, words: str, *more: str, status: int = 0) -> str:
        """Gives the output, or with status 2 the complaint."""
        done = self.attempt(words, *more)
        self.assertEqual(done.returncode, status, done)
        if status != 2:
            self.assertEqual(done.stderr, b"")
        return (done.stderr if status == 2 else done.stdout).decode()

    def diff(self, words: str, *more: str, status: int = 0) -> list[Any]:
        text = self.devbuf(f"diff --json {words}", *more, status=status)
        return [json.loads(line, parse_constant=self.fail) for line in text.splitlines()]
