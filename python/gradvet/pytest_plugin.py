"""The pytest plugin.

`--gradvet` puts gradvet's `gradcheck` and `gradgradcheck` in place of PyTorch's.
`suite_tests` offers a library's audit as ordinary tests.
"""

import importlib
import sys
from collections.abc import Sequence

import pytest

_CHECKERS = ("gradcheck", "gradgradcheck")


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds `--gradvet`."""
    parser.getgroup("gradvet").addoption(
        "--gradvet",
        action="store_true",
        help="judge with gradvet wherever a test calls torch.autograd.gradcheck or gradgradcheck",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Replaces PyTorch's checkers, in this process or an xdist worker, before tests are imported."""
    if not config.getoption("gradvet"):
        return
    try:
        ours = importlib.import_module("gradvet.torch")
    except ImportError as error:
        raise pytest.UsageError(f"--gradvet needs PyTorch: {error}") from error
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    home = sys.modules["torch.autograd.gradcheck"]
    replacements = {id(getattr(home, name)): getattr(ours, name) for name in _CHECKERS}
    # A conftest.py, and whatever it imports, may already hold PyTorch's under any name.
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] != "gradvet":
            namespace = getattr(module, "__dict__", {})
            for key, value in list(namespace.items()):
                if id(value) in replacements:
                    patch.setitem(namespace, key, replacements[id(value)])


def pytest_report_header(config: pytest.Config) -> Sequence[str]:
    """Says that the checkers are replaced."""
    replaced = ["gradvet: in place of PyTorch's gradcheck and gradgradcheck"]
    return replaced if config.getoption("gradvet") else []
