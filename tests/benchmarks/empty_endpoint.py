"""The service's baseline: FastAPI with nothing around it, committing one row by the bare driver.

It takes the arguments that `tests.service.support.served` gives to `catsdk serve`.
"""

import json
import socket
import sqlite3
import sys
import threading

import psycopg
import uvicorn
from fastapi import FastAPI

DB = next(each for each in sys.argv if each.startswith("--db=")).removeprefix("--db=")
TABLE = "CREATE TABLE IF NOT EXISTS baseline (text TEXT)"
INSERT = "INSERT INTO baseline VALUES ('an answer')"
app = FastAPI()
app.get("/health")(lambda: {})

if DB.startswith("postgresql"):
    own = threading.local()
    with psycopg.connect(DB) as first:
        first.execute(TABLE)

    @app.post("/")
    def commit():
        if not hasattr(own, "connection"):
            own.connection = psycopg.connect(DB, autocommit=True)
        own.connection.execute(INSERT)
        return {}
else:
    shared, lock = (
        sqlite3.connect(DB, isolation_level=None, check_same_thread=False),
        threading.Lock(),
    )
    shared.executescript(f"PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; {TABLE}")

    @app.post("/")
    def commit():
        with lock:
            shared.execute(INSERT)
        return {}


listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
print(json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}), flush=True)
uvicorn.Server(uvicorn.Config(app, access_log=False)).run([listener])
