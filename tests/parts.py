"""What tests need from outside the project: real parts and public data."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def missing(part):
    """Skip on a user's machine, but fail in CI, where every real part must be present."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {part}")
    pytest.skip(f"needs {part}")


def local_model(name):
    """Skip or fail, as `missing` does, unless this model can be started."""
    from surefoot.errors import InputError
    from surefoot.models.local import serve

    try:
        with serve(name):
            pass
    except InputError as error:
        missing(f"{name} ({error})")


def public_data(name):
    """A file of other people's public data, which the project does not ship."""
    path = Path(os.environ.get("SUREFOOT_TEST_DATA") or ROOT.parent / "shared" / "data") / name
    if not path.exists():
        pytest.skip(f"the public data file {name} is absent; SUREFOOT_TEST_DATA names its folder")
    return path
