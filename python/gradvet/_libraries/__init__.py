"""Libraries that the suite can audit."""

import os
import pkgutil
import sys
from importlib.util import find_spec

from gradvet._adapters import driver_for
from gradvet._function import describe
from gradvet._libraries.catalog import Library
from gradvet._libraries.described import Described
from gradvet._native import Unsupported
from gradvet.catalog import Catalog


def open_library(wanted: str | Catalog) -> Library:
    """The operators of a library by its name, or those of a catalog such as "my_ops:CATALOG"."""
    if isinstance(wanted, Catalog):
        return Described(wanted._location(), wanted)
    if ":" in wanted:
        return Described(wanted, _imported(wanted))
    if find_spec(wanted) is None:
        raise Unsupported(f"{wanted} is not installed in this environment: `pip install {wanted}`")
    return driver_for(wanted).library()


def _imported(name: str) -> Catalog:
    # Last, so that a stray file there hides no library.
    sys.path.append(os.getcwd())
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:
        raise Unsupported(f"the catalog `{name}` fails to import: {describe(error)}") from error
    if not isinstance(found, Catalog):
        raise Unsupported(f"`{name}` is a {type(found).__name__}, and no gradvet.catalog.Catalog")
    return found
