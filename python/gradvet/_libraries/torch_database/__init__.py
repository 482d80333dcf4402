"""PyTorch's own catalogs of operators and modules, read from the installed version."""

from importlib import import_module
from importlib.util import find_spec

from gradvet._driver import Driver
from gradvet._function import describe
from gradvet._libraries.catalog import Library
from gradvet._libraries.torch_database.library import Database
from gradvet._native import Unsupported
from gradvet._warnings import quiet

_TESTED = "2.16"


def opened(driver: Driver, name: str) -> Library:
    """The catalog "opinfo" or "moduleinfo". Importing one freezes the flags of `torch.backends`."""
    if name not in ("opinfo", "moduleinfo"):
        raise Unsupported(f"torch has no catalog `{name}`; it has opinfo and moduleinfo")
    if find_spec("expecttest") is None:
        raise Unsupported(
            f"PyTorch's {name} needs the package expecttest: `pip install expecttest`"
        )
    try:
        with quiet():
            return Database(driver, import_module(f"{__name__}.{name}").sources())
    except Exception as error:
        raise Unsupported(
            f"the {name} of this PyTorch cannot be read ({describe(error)}). gradvet is tested "
            f"with that of {_TESTED}: `pip install 'torch=={_TESTED}.*'`"
        ) from error
