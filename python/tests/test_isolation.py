"""A crash or an endless loop at a made-up input ends a worker, and the report says so."""

import concurrent.futures
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from unittest import mock

import pytest
import torch

import crashing
import gradvet
from gradvet._isolation import forked, patience

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the default worker needs Linux")

X = torch.tensor([0.3, -0.7, 1.1, 0.6])
REVERSE = {"checks": ["reverse"]}


@pytest.fixture
def apart():
    """Runs a test's body in a process of its own, so that a crash fails that test alone."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "pytest"])
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        yield lambda body, *args: pool.submit(body, *args).result(timeout=600)


def summary(report):
    findings = [(each.verdict, str(each), each.inputs) for each in report.findings]
    return report.ok, report.verdicts, findings, str(report)


def check_exp(disaster, where, when):
    patience._FIRST_SECONDS = 2.0
    return summary(gradvet.check(crashing.exp(disaster, **{where: when}), X, **REVERSE))


def leave():
    sys.exit(3)


DISASTERS = [
    (os.abort, crashing.is_long, "died of SIGABRT"),
    (crashing.segfault, crashing.is_single, "died of SIGSEGV"),
    (leave, crashing.is_single, "exited with code 3"),
    (crashing.spin, crashing.is_single, "did not return within"),
]


@pytest.mark.parametrize(("disaster", "when", "cause"), DISASTERS)
def test_a_disaster_in_the_backward_pass_is_a_finding_with_its_input(apart, disaster, when, cause):
    ok, _, [(verdict, text, inputs)], _ = apart(check_exp, disaster, "backward", when)
    assert (ok, verdict) == (False, "error")
    assert cause in text
    assert when(torch.tensor(inputs["x"]))


@pytest.mark.parametrize(("disaster", "when", "cause"), [DISASTERS[0], DISASTERS[-1]])
def test_a_disaster_in_the_forward_pass_drops_the_point_with_a_note(apart, disaster, when, cause):
    ok, _, _, text = apart(check_exp, disaster, "forward", when)
    assert ok
    assert cause in text


def check_reading_data():
    class Triple(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 3 * x)
        backward = staticmethod(lambda ctx, grad: 3 * grad.data)

    return summary(gradvet.check(Triple.apply, X, order=1))


def test_a_crash_of_pytorchs_own_batching_is_no_fault(apart):
    ok, verdicts, _, text = apart(check_reading_data)
    assert ok, text
    assert verdicts["reverse"] == "pass"


def check_crashing_reference():
    reference = crashing.exp(forward=crashing.is_long)
    return gradvet.check(torch.exp, X, reference=reference, checks=["value", "reverse"]).ok


def test_the_reference_is_isolated_too(apart):
    assert apart(check_crashing_reference)


def check_with_threads():
    torch.set_num_threads(2)
    torch.ones(1 << 18).exp()

    def fn(x):
        assert torch.get_num_threads() == 2 or not forked._release_threads()
        return crashing.exp(backward=crashing.is_single)(x) * torch.ones(1 << 17).cos().mean()

    return gradvet.check(fn, X, **REVERSE).verdicts


def test_a_child_keeps_pytorchs_threads(apart):
    assert apart(check_with_threads) == {"reverse": "error"}


def check_in_several_threads():
    before = [*warnings.filters]
    functions = [crashing.exp(), crashing.exp(factor=2), crashing.exp(backward=crashing.is_single)]
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        reports = pool.map(lambda fn: gradvet.check(fn, X, **REVERSE), functions)
        return [report.verdicts["reverse"] for report in reports], warnings.filters == before


def test_checks_in_several_threads_do_not_disturb_each_other(apart):
    assert apart(check_in_several_threads) == (["pass", "fail", "error"], True)


def check_beside_jax():
    import jax

    jax.jit(jax.numpy.sin)(1.0).block_until_ready()
    return check_exp(os.abort, "backward", crashing.is_single)[1]


def test_a_process_that_has_started_jax_still_isolates_pytorch(apart):
    assert apart(check_beside_jax) == {"reverse": "error"}


def check_after_compiling():
    gradvet.check(torch.compile(torch.sin, backend="aot_eager"), X, explore=False, **REVERSE)
    return check_exp(os.abort, "backward", crashing.is_single)[1]


def test_a_check_of_compiled_code_leaves_later_checks_isolated(apart):
    assert apart(check_after_compiling) == {"reverse": "error"}


def check_jax():
    import jax

    @jax.custom_vjp
    def sine(x):
        return jax.numpy.sin(x)

    def backward(x, cotangent):
        return (os.abort() if x.size == 1 else cotangent * jax.numpy.cos(x),)

    sine.defvjp(lambda x: (sine(x), x), backward)
    jax.config.update("jax_enable_x64", True)
    return summary(gradvet.check(sine, jax.numpy.arange(3) / 9, isolate=True, **REVERSE))


def test_jax_gets_a_spawned_worker_with_its_settings(apart):
    _, _, [(verdict, text, inputs)], whole = apart(check_jax)
    assert verdict == "error"
    assert "SIGABRT" in text
    assert inputs["x"].dtype == "float64"
    assert "skipped" not in whole


@pytest.fixture
def spawning(monkeypatch):
    """As on a GPU, or on macOS."""
    monkeypatch.setattr(forked, "can_fork", lambda library: False)


@pytest.mark.slow
def test_a_spawned_worker_judges_a_module_under_the_callers_settings(spawning):
    class Doubled(torch.nn.Linear):
        def forward(self, x):
            noise = torch.rand(2, dtype=torch.float32)
            return crashing.exp(factor=2)(super().forward(x)) * noise

    with torch.autocast("cpu"):
        report = gradvet.check(Doubled(4, 2), X, isolate=True, explore=False, **REVERSE)
    assert report.verdicts == {"reverse": "fail"}
    assert not report.skipped


def test_a_spawned_worker_that_computes_something_else_is_not_trusted(spawning, monkeypatch):
    monkeypatch.setattr(crashing, "is_long", lambda x: True)

    def fn(x):
        return x.sin() if crashing.is_long(x) else x.cos()

    report = gradvet.check(fn, X, isolate=True, explore=False, **REVERSE)
    assert not report.ok
    assert "not pickled" in report.skipped[0].reason


def test_what_cannot_be_pickled_is_named(spawning):
    lock = threading.Lock()
    with pytest.raises(RuntimeError, match=r"cannot be pickled.*lock"):
        gradvet.check(lambda x: lock and x.sin(), X, isolate=True, **REVERSE)


def test_a_function_that_needs_this_process_runs_in_it():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        gradvet.assert_gradients(lambda x: x.sin() * pool.submit(int, 2).result(), X, **REVERSE)


class Counted:
    calls = 0

    def __init__(self):
        self.own = 0


def recorders():
    """Ways to count calls, each as what does it and what reads the count."""
    seen, cell, box, spy, counted = [], 0, {"n": 0}, mock.Mock(), Counted()

    def rebind():
        nonlocal cell
        cell += 1

    def on_class():
        Counted.calls += 1

    return [
        (lambda: seen.append(None), lambda: len(seen)),
        (rebind, lambda: cell),
        (lambda: box.update(n=box["n"] + 1), lambda: box["n"]),
        (spy, lambda: spy.call_count),
        (lambda: setattr(counted, "own", counted.own + 1), lambda: counted.own),
        (on_class, lambda: Counted.calls),
    ]


def only_when_single(effect):
    """Has the effect at one explored size. The calls at long ones depend on the clock."""
    return lambda x: [crashing.is_single(x) and effect(), x.sin()][1]


@pytest.mark.parametrize("way", range(len(recorders())))
def test_what_a_function_records_is_there_afterwards(way):
    record, count = recorders()[way]
    counts = [count()]
    for isolate in (False, None, True):
        gradvet.assert_gradients(only_when_single(record), X, isolate=isolate, **REVERSE)
        counts.append(count() - sum(counts))
    _, unisolated, by_default, on_request = counts
    assert by_default == unisolated > 0
    assert on_request == 0


def test_what_a_function_prints_is_captured(capsys):
    printed = []
    for isolate in (False, None):
        gradvet.check(only_when_single(lambda: print("single")), X, isolate=isolate, **REVERSE)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""


def test_a_breakpoint_stops_in_this_process(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "breakpointhook", (tmp_path / "stopped").touch)
    gradvet.assert_gradients(only_when_single(lambda: breakpoint()), X, **REVERSE)
    assert (tmp_path / "stopped").exists()


def processes_of(log, **options):
    """The processes in which a check runs its function."""

    def fn(x):
        with open(log, "a") as file:
            file.write(f"{os.getpid()}\n")
        return x.sin()

    gradvet.assert_gradients(fn, X, **options)
    return {*map(int, log.read_text().split())}


def test_one_child_serves_every_call_and_is_gone_afterwards(tmp_path):
    (child,) = processes_of(tmp_path / "log", order=1) - {os.getpid()}
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_ctrl_c_in_a_check_that_runs_in_the_child_gives_its_report(capfd):
    parent = os.getpid()

    def fn(x):
        if crashing.is_long(x):
            os.kill(parent, signal.SIGINT)
            time.sleep(60)
        return x.sin()

    with pytest.raises(KeyboardInterrupt) as caught:
        gradvet.check(fn, X)
    assert caught.value.report.partial
    assert caught.value.report.verdicts["reverse"] == "pass"
    assert "interrupted while it ran the function" in capfd.readouterr().err


def test_nothing_is_forked_under_a_debugger(tmp_path):
    earlier = sys.gettrace()
    sys.settrace(lambda *_: None)
    try:
        assert processes_of(tmp_path / "log", **REVERSE) == {os.getpid()}
    finally:
        sys.settrace(earlier)


@pytest.mark.parametrize("shape", [(3, 4), (200, 300)])
def test_isolation_changes_no_report(shape):
    x = torch.randn(shape).T
    fn, options = crashing.exp(factor=1.1), {"order": 1, "explore": x.numel() < 100}
    here, there = (gradvet.check(fn, x, isolate=way, **options) for way in (False, None))
    assert str(here) == str(there)


def test_a_wrong_switch_is_refused():
    with pytest.raises(ValueError, match="`isolate` must be True, False or None, but it is 'fork'"):
        gradvet.check(torch.sin, X, isolate="fork")


UNISOLATED = """
import crashing, gradvet, torch

def test_it():
    fn = crashing.exp(crashing.segfault, backward=crashing.is_long)
    gradvet.check(fn, torch.ones(4), checks=["reverse"], isolate=False)
"""


def test_without_isolation_a_dying_process_names_the_input_past_pytests_capture(new_pytest):
    result = new_pytest(UNISOLATED)
    assert result.returncode == -11
    assert "got SIGSEGV while it ran the function under reverse mode, on\n  x: f" in result.stderr
    assert "Fatal Python error" in result.stderr
