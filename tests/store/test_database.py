import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from catsdk.store import Store, StoreError, StoreUnavailable, migrations
from catsdk.store.tables import metadata
from tests.support import ROOT, random_bank

START = """
import sys
from catsdk.store import Store
store = Store(sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
store.ping()
print("alembic" in sys.modules)
"""


def start_at_once(db, count):
    """Whether each process imported Alembic."""
    command, pipe = [sys.executable, "-c", START, db], subprocess.PIPE
    processes = [subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe) for _ in range(count)]
    assert [process.stdout.readline() for process in processes] == [b"ready\n"] * count
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * count
    return [process.stdout.read() == b"True\n" for process in processes]


def test_processes_migrate_at_once_and_later_ones_pay_nothing(db):
    assert any(start_at_once(db, 3))
    assert start_at_once(db, 1) == [False]


def test_the_migrations_build_the_tables(store):
    with store.database.connect() as connection:
        options = {"version_table": migrations.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []
        scripts = ScriptDirectory.from_config(migrations.configuration(connection))
    assert scripts.get_current_head() == migrations.HEAD


def test_a_newer_schema_is_refused(store, db):
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE catsdk_schema SET version_num = '9999'")
    with Store(db) as later, pytest.raises(StoreError, match="schema 9999"):
        later.ping()


def test_sqlite_commits_reach_the_disk():
    with Store() as store, store.database.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_a_new_file_is_its_owners_alone(tmp_path):
    with Store(tmp_path / "new.db") as store:
        store.ping()
        assert [file.stat().st_mode & 0o077 for file in tmp_path.glob("new.db*")] == [0, 0, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="the data folder is set as on Linux")
def test_the_default_is_a_private_data_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("CATSDK_DB")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with Store() as store:
        store.ping()
    assert (tmp_path / "catsdk" / "catsdk.db").exists()
    assert (tmp_path / "catsdk").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("sqlite://", "in memory"),
        ("mysql://127.0.0.1/x", "SQLite or PostgreSQL"),
        ("://", "not valid"),
        ("{folder}/no/such.db", "does not exist"),
        ("{folder}/items.csv", "not a database"),
    ],
)
def test_what_is_no_database(tmp_path, location, message):
    (tmp_path / "items.csv").write_text("item_id,a,b\n" * 100)
    with pytest.raises(StoreError, match=message):
        Store(location.format(folder=tmp_path)).ping()
    assert (tmp_path / "items.csv").read_text() == "item_id,a,b\n" * 100


def test_a_database_that_is_down_says_so_and_recovers(postgres):
    with Store(postgres.new_database()) as store:
        store.banks.save(random_bank(3), "b")
        postgres.stop()
        try:
            for _ in range(2):  # on the connection that it had, then on a new one
                with pytest.raises(StoreUnavailable, match="is unavailable") as raised:
                    store.banks.set_status("b", ["q0"], "retired")
                assert postgres.password not in str(raised.value)
        finally:
            postgres.start()
        assert store.banks.set_status("b", ["q0"], "retired").version == 2
