"""The `gradvet` command."""

import gc
import signal
import sys
from pathlib import Path

from gradvet import _native


def main() -> int:
    """Runs the command line, and returns its exit code."""
    # The command handles Ctrl-C itself, as the Rust binary does.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Tracing makes many objects and few cycles, and each full collection walks all of the library.
    gc.set_threshold(100_000)
    # `-P` keeps a stray torch.py in the working directory out of the workers.
    isolated = sys.version_info >= (3, 11) and Path(__file__).parents[1] != Path.cwd()
    worker = ["-P"] * isolated + ["-m", "gradvet"]
    return _native.main(sys.argv[1:], sys.executable, worker)


if __name__ == "__main__":
    sys.exit(main())
