import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive

import gradvet
from gradvet.adapter import assert_conforms


def test_it_conforms():
    assert {"vjp", "nested vjp", "jvp"} <= {*assert_conforms("autograd")}


def test_right_code_passes():
    gradvet.assert_gradients(lambda x: anp.sin(x) / (1 + anp.sum(x * x)), np.linspace(-1, 2, 4))


def test_a_wrong_rule_fails():
    @primitive
    def cube(x):
        return x**3

    defvjp(cube, lambda _, x: lambda cotangent: 2 * x * x * cotangent)
    report = gradvet.check(cube, np.linspace(-1, 2, 4))
    assert report.findings[0].cause == "constant-factor"
