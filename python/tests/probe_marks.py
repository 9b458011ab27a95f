"""Marks for the package's tests."""

from importlib.util import find_spec

import pytest


def needs(*packages):
    """Skips a test unless the packages are installed, without taking the time to import them."""
    missing = [name for name in packages if not find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")
