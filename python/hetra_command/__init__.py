"""Starts the command line. It is a package apart, because importing hetra would take longer than most commands."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.dirname(__file__)), "hetra", "bin", "hetra")
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, ["hetra", *sys.argv[1:]])
