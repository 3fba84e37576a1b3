"""Run by Alembic, inside the transaction that `upgrade` has opened."""

from alembic import context

from catsdk.store.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
