"""The state that changes what a function computes, for a spawned worker to take on."""

import contextlib
import random
from typing import Any

import numpy as np

from gradvet._driver import Driver


class Settings:
    """The settings of a library in this thread, and the states of the global random generators."""

    def __init__(self, driver: Driver) -> None:
        self._own, self._random = driver.settings(), random.getstate()
        self._numpy: Any = np.random.get_state(legacy=False)

    def apply(self, driver: Driver, scope: contextlib.ExitStack) -> None:
        """Takes them on, for as long as `scope` lasts."""
        driver.take_on(self._own, scope)
        random.setstate(self._random)
        np.random.set_state(self._numpy)
