"""A check silences warnings while it explores, and leaves the filters as they were."""

import threading
import warnings

import torch

import gradvet
from gradvet._warnings import quiet


def test_filters_that_the_function_sets_do_not_stay():
    def fn(x):
        warnings.filterwarnings("ignore", "set by the function")
        return x.sin()

    before = [*warnings.filters]
    gradvet.assert_gradients(fn, torch.randn(3), checks=["reverse"], explore=False)
    assert warnings.filters == before


def test_threads_that_leave_in_the_order_of_their_coming():
    before = [*warnings.filters]
    inside, may_leave = threading.Event(), threading.Event()

    def second():
        with quiet():
            inside.set()
            may_leave.wait()

    thread = threading.Thread(target=second)
    with quiet():
        thread.start()
        inside.wait()
    while_one_is_left = [*warnings.filters]
    may_leave.set()
    thread.join()
    assert while_one_is_left[0] == ("ignore", None, Warning, None, 0)
    assert warnings.filters == before
