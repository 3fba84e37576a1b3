"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from catsdk.errors import DataError
from catsdk.store import migrations
from catsdk.store.errors import StoreError, StoreUnavailable

Location = str | os.PathLike[str] | None

_LOCK_WAIT_SECONDS = 60
_POOL = {"pool_size": 10, "max_overflow": 10, "pool_use_lifo": True}
# Without these, a server that vanishes would keep a request waiting for many minutes.
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "5",
    "tcp_user_timeout": "15000",
    "keepalives_idle": "15",
}
_making_file = threading.Lock()


class Database:
    """Connects, and brings the schema up to date, on first use."""

    def __init__(self, db: Location = None) -> None:
        self.url = database_url(db)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgresql_engine(self.url)
        # SQLite has one writer, and its own waiting is by sleeping. A lock hands over at once.
        self._writer: AbstractContextManager[Any] = (
            threading.RLock() if self.is_sqlite else nullcontext()
        )
        self._schema_is_current = False

    def __str__(self) -> str:
        """Its address without secrets."""
        return str(self.url.database if self.is_sqlite else self.url.set("postgresql", query={}))

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection on which each statement commits by itself."""
        try:
            with self.engine.connect() as connection:
                if not self._schema_is_current:
                    migrations.upgrade(connection)
                    self._schema_is_current = True
                yield connection
        except exc.IntegrityError:
            raise
        except (exc.DataError, UnicodeEncodeError) as error:
            raise DataError(f"the database cannot hold this value: {_cause(error)}") from error
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            raise StoreUnavailable(
                f"the database {self} is unavailable: {_cause(error)}"
            ) from error
        except exc.DatabaseError as error:
            raise StoreUnavailable(
                f"the database {self} cannot be used: {_cause(error)}"
            ) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """For a single statement that writes: durable when it returns, in one round trip."""
        with self._writer, self.connect() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Statements that commit together, durably, when the block ends without an error."""
        with self.write() as connection, migrations.transaction(connection):
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see the database at one moment, and keep no writer waiting."""
        with self.connect() as connection:
            connection.rollback()
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    def upsert(self, table: Table) -> Any:
        """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)


def database_url(db: Location) -> URL:
    """From a URL or the path of a SQLite file; else CATSDK_DB; else the user's data folder."""
    text = os.fspath(db or os.environ.get("CATSDK_DB") or _default_file())
    if "://" not in text:
        return URL.create("sqlite", database=str(_sqlite_file(text)))
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise StoreError("the database URL is not valid") from None
    if url.get_backend_name() == "sqlite":
        return URL.create("sqlite", database=str(_sqlite_file(url.database or ":memory:")))
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **url.query})
    raise StoreError(f"the database must be SQLite or PostgreSQL, not {url.drivername}")


def _default_file() -> Path:
    folder = user_data_path("catsdk", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / "catsdk.db"


def _sqlite_file(text: str) -> Path:
    if text == ":memory:":
        raise StoreError("a database in memory would lose answers; name a file")
    path = Path(text).expanduser().absolute()
    if not path.parent.is_dir():
        raise StoreError(f"the database's folder {path.parent} does not exist")
    return path


def _engine(url: URL, **connect_args: Any) -> Engine:
    return create_engine(
        url, isolation_level="AUTOCOMMIT", hide_parameters=True, connect_args=connect_args, **_POOL
    )


def _postgresql_engine(url: URL) -> Engine:
    try:
        return _engine(url, client_encoding="utf8")
    except ImportError:
        raise StoreError(
            "PostgreSQL needs its driver. Run: pip install 'psycopg[binary]'"
        ) from None


def _sqlite_engine(url: URL) -> Engine:
    engine = _engine(url, timeout=_LOCK_WAIT_SECONDS)
    event.listen(engine, "do_connect", lambda *_: _make_private_file(Path(str(url.database))))
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _make_private_file(path: Path) -> None:
    """It will hold keys and people's scores. If it cannot be made, SQLite says so."""
    # Closing a file drops the process's locks on it, so no thread may connect meanwhile.
    with _making_file, suppress(OSError):
        path.touch(mode=0o600, exist_ok=False)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # This one statement does not wait for another process that is making the same file.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    for pragma in "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON":
        connection.execute(f"PRAGMA {pragma}")


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]
