"""A budget, Ctrl-C and the progress line."""

import contextlib
import io
import os
import pty
import signal
import sys
import time

import pytest
import torch

import crashing
import gradvet
from gradvet import _progress

X = torch.tensor([0.3, -0.7, 1.1, 0.6], dtype=torch.float64)


def stalling(after, stall, factor=1):
    """An `exp` that does `stall` in the call of that number, and the list of its calls."""
    calls, exp = [], crashing.exp(factor=factor)

    def fn(x):
        calls.append(None)
        if len(calls) == after:
            stall()
        return exp(x)

    return fn, calls


@pytest.fixture(scope="module")
def enough():
    """A count of calls that is past reverse mode at the given input. It also loads PyTorch."""
    fn, calls = stalling(None, None)
    gradvet.assert_gradients(fn, X, checks=["reverse"], explore=False)
    return 2 * len(calls)


def test_the_call_that_spends_the_budget_is_the_last(enough):
    fn, calls = stalling(enough, lambda: time.sleep(3))
    report = gradvet.check(fn, X, budget=3, isolate=False)
    assert len(calls) == enough
    assert report.partial
    assert report.ok
    assert report.verdicts["reverse"] == "pass"
    (skipped,) = [each for each in report.skipped if each.name == "second-order"]
    assert str(report).count(skipped.reason) >= 1
    assert "second-order" in report._repr_html_()


def test_a_budget_that_judged_nothing_is_not_ok():
    report = gradvet.check(torch.sin, X, budget=1e-9)
    assert (report.ok, report.partial) == (False, True)
    assert "reverse" in [skipped.name for skipped in report.skipped]


@pytest.mark.parametrize("budget", [1e6, 1e300, float("inf")])
def test_an_ample_budget_changes_nothing(budget):
    report = gradvet.check(torch.sin, X, checks=["reverse"], explore=False, budget=budget)
    assert (report.ok, report.partial, report.skipped) == (True, False, [])


@pytest.mark.parametrize("budget", [0, -1, float("nan"), "30s", True])
def test_a_wrong_budget_is_refused(budget):
    with pytest.raises(ValueError, match="`budget` must be a positive number of seconds"):
        gradvet.check(torch.sin, X, budget=budget)


def test_ctrl_c_shows_the_partial_report_and_the_input(enough, capsys):
    fn, calls = stalling(enough, lambda: signal.raise_signal(signal.SIGINT))
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt) as caught:
        gradvet.check(fn, X, isolate=False)
    report = caught.value.report
    assert len(calls) == enough
    assert (report.partial, report.verdicts["reverse"]) == (True, "pass")
    assert str(report) in capsys.readouterr().err
    assert signal.getsignal(signal.SIGINT) is handler


def test_ctrl_c_does_not_wait_for_an_isolated_call():
    parent = os.getpid()

    def interrupt_and_spin():
        os.kill(parent, signal.SIGINT)
        crashing.spin()

    fn = crashing.exp(interrupt_and_spin, forward=crashing.is_long)
    with pytest.raises(KeyboardInterrupt) as caught:
        gradvet.check(fn, X, isolate=True)
    assert "did not return" not in str(caught.value.report)
    assert caught.value.report.verdicts["reverse"] == "pass"


INTERRUPTED = """
import signal, gradvet, torch

def test_it():
    def fn(x):
        if x.numel() > 32:
            signal.raise_signal(signal.SIGINT)
        return x.sin()

    gradvet.check(fn, torch.ones(4), isolate=False)
"""


def test_ctrl_c_under_pytest_gets_past_its_capture(new_pytest):
    result = new_pytest(INTERRUPTED)
    assert result.returncode == pytest.ExitCode.INTERRUPTED
    assert "the process was interrupted while it ran the function" in result.stderr
    assert "gradvet got this far" in result.stdout
    assert "reverse       pass" in result.stdout


def check_on(stream, progress):
    with contextlib.redirect_stderr(stream):
        gradvet.check(torch.sin, X, checks=["reverse"], explore=False, progress=progress)


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(_progress, "_SILENT_SECONDS", 0)


@pytest.mark.parametrize("progress", [None, True, False])
def test_a_terminal_gets_a_line_that_is_wiped(at_once, progress):
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, open(screen, "rb", buffering=0) as shown:
        check_on(stream, progress)
        print("end", end="", file=stream, flush=True)
        text = b""
        while not text.endswith(b"end"):
            text += shown.read(1 << 16)
    if progress is False:
        assert text == b"end"
    else:
        assert text.startswith(b"\rgradvet: ")
        assert text.endswith(b"  \rend")


@pytest.mark.parametrize(("progress", "lines"), [(None, 0), (True, 1)])
def test_a_log_gets_whole_lines_on_request(at_once, progress, lines):
    log = io.StringIO()
    check_on(log, progress)
    assert min(log.getvalue().count(" calls, "), 1) == lines
    assert "\r" not in log.getvalue()


def test_a_short_check_shows_nothing(monkeypatch):
    monkeypatch.setattr(_progress, "_SILENT_SECONDS", 3600)
    log = io.StringIO()
    check_on(log, True)
    assert log.getvalue() == ""


CELL = """
import crashing, gradvet, torch
from gradvet import _progress

_progress._SILENT_SECONDS = 0
fn = crashing.exp(backward=crashing.is_single)
print(gradvet.check(fn, torch.ones(3), checks=["reverse"]).verdicts)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the default worker needs Linux")
def test_a_notebook_gets_the_line_and_survives_a_crash(tmp_path):
    jupyter = pytest.importorskip("jupyter_client")
    manager = jupyter.KernelManager(transport="ipc", connection_file=str(tmp_path / "k.json"))
    paths = {"PYTHONPATH": os.pathsep.join(sys.path), "IPYTHONDIR": str(tmp_path)}
    manager.start_kernel(env=os.environ | paths)
    client, shown = manager.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        client.execute_interactive(CELL, output_hook=shown.append, timeout=300)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    outputs = [message["content"] for message in shown]
    text = "".join(output["text"] for output in outputs if output.get("name") == "stdout")
    assert text.startswith("\rgradvet: "), outputs
    assert text.endswith("  \r{'reverse': 'error'}\n")
