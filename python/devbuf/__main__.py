"""Runs the `devbuf` command, which a wheel keeps beside the library."""

import importlib.resources
import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the command would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(str(importlib.resources.files("devbuf") / "devbuf"), ["devbuf", *sys.argv[1:]])


if __name__ == "__main__":
    main()
