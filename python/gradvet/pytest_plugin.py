"""The pytest plugin.

`--gradvet` puts gradvet's `gradcheck` and `gradgradcheck` in place of PyTorch's.
`suite_tests` offers a library's audit as ordinary tests.

pytest loads this module in every run, also a version that gradvet does not support. So it
imports nothing heavy, and touches nothing of pytest 7, until it is used.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING

import pytest

from gradvet import _last_words, _versions

if TYPE_CHECKING:
    from gradvet.catalog import Catalog

_FLAGS = {
    "--gradvet": "judge with gradvet wherever a test calls torch's gradcheck or gradgradcheck",
    "--gradvet=report": "change no verdict, and list what gradvet.check finds beyond gradcheck",
    "--gradvet=full": "as --gradvet, and also fail on what the whole of gradvet.check finds",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds the flags. Each is whole, since an optional value would swallow a path after it."""
    for flag, meaning in _FLAGS.items():
        mode = flag.partition("=")[2] or True
        parser.getgroup("gradvet").addoption(
            flag, action="store_const", const=mode, default=False, dest="gradvet", help=meaning
        )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Prepares this process, or an xdist worker, before tests load and output is captured."""
    scope = contextlib.ExitStack()
    config.add_cleanup(scope.close)
    with contextlib.suppress(OSError):  # There is no standard error.
        scope.enter_context(_last_words.uncaptured())
    config.addinivalue_line("markers", "no_gradvet: keep PyTorch's gradcheck under --gradvet")
    if mode := config.getoption("gradvet"):
        try:
            _versions.require("pytest", pytest.__version__)
            _versions.require("torch", importlib.import_module("torch").__version__)
            plugin = importlib.import_module("gradvet.torch._gradcheck.in_pytest")
        except ImportError as error:
            raise pytest.UsageError(f"--gradvet cannot run: {error}") from error
        config.pluginmanager.register(plugin.Replacement(config, mode))


@pytest.hookimpl(tryfirst=True)
def pytest_keyboard_interrupt(excinfo: pytest.ExceptionInfo[BaseException]) -> None:
    """Shows the partial report of an interrupted check, which pytest has captured."""
    if type(getattr(excinfo.value, "report", None)).__module__ == "gradvet._report":
        excinfo.value.args = (f"gradvet got this far:\n{vars(excinfo.value)['report']}",)


def suite_tests(
    library: str | Catalog,
    *,
    ops: Sequence[str] = (),
    dtypes: Sequence[str] = (),
    checks: Sequence[str] = (),
    seed: int = 0,
    expect: str | PathLike[str] | None = None,
) -> Callable[..., None]:
    """A test function with one case for each operator, dtype and check of a library or a catalog.

    Assign it to a name that pytest collects: `test_torch = suite_tests("torch")`. The filters
    and `expect` are those of `gradvet suite`. A known failure is an xfail; a test that is skipped,
    unsupported or inconclusive is a skip.
    """
    from gradvet import _native

    _versions.require("pytest", pytest.__version__)
    suite = _native.Suite(library, seed, expect)
    tests = suite.tests(*([f] if isinstance(f, str) else list(f) for f in (ops, dtypes, checks)))

    @pytest.mark.parametrize(("op", "dtype", "check"), tests)
    def test(op: str, dtype: str, check: str) -> None:
        outcome, text = suite.run(op, dtype, check)
        if outcome in ("fail", "error"):
            pytest.fail(text, pytrace=False)
        if outcome == "expected":
            pytest.xfail(text)
        if outcome != "pass":
            pytest.skip(text)

    return test
