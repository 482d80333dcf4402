from fused_ops.catalog import OPS

from gradvet.pytest_plugin import suite_tests

test_ops = suite_tests(OPS)
