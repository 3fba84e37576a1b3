import os

import pytest

from catsdk.store import Store
from tests.postgres import db, postgres  # noqa: F401
from tests.service.support import in_process, new_key
from tests.store.support import prepare


@pytest.fixture
def url(request):
    """The test's scratch SQLite database; or each kind, if it asks for `db`."""
    if "db" in request.fixturenames:
        return request.getfixturevalue("db")
    return os.environ["CATSDK_DB"]


@pytest.fixture
def store(url):
    """With the bank b, and the design d on it."""
    with Store(url) as store:
        yield prepare(store)


@pytest.fixture
def secret(store):
    return new_key(store)


@pytest.fixture
def client(url, secret):
    with in_process(url, secret) as client:
        yield client
