import os

import pytest
from hypothesis import settings

from tests.support import SHARED

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def shared():
    """The folder of outside data and reference values, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the shared data folder is absent")
    return SHARED


@pytest.fixture(autouse=True)
def scratch_database(tmp_path, monkeypatch):
    """No test touches the user's own database."""
    monkeypatch.setenv("CATSDK_DB", f"sqlite:///{tmp_path / 'catsdk.db'}")
