"""The Python examples of the manual run, each page from top to bottom."""

import re
import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "page",
    [
        "pytorch.md",
        "jax.md",
        "running.md",
        "gradcheck.md",
        "models.md",
        "right-code.md",
        "kernels.md",
        "libraries.md",
        "adapters.md",
        "own-operators.md",
        "compiled.md",
        "../README.md",
    ],
)
def test_the_examples_run(page, tmp_path):
    examples = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
    assert examples
    (tmp_path / "examples.py").write_text("\n".join(examples))
    runpy.run_path(str(tmp_path / "examples.py"), run_name="__main__")
