from tests.postgres import db, postgres, store  # noqa: F401
