"""Where `bench/run` has put the Rust programs."""

import os
from pathlib import Path


def program(name: str) -> Path:
    return Path(os.environ["CARGO_TARGET_DIR"], "release", name)
