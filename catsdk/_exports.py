"""The names that `catsdk` offers."""

from catsdk.api.banks import open_bank
from catsdk.api.examples import example_path
from catsdk.bank import Bank, Item, Media, Option, Prior, Stimulus
from catsdk.bank.responses import Responses
from catsdk.errors import (
    AnswerConflict,
    BankError,
    CatError,
    DataError,
    DesignError,
    LimitError,
    NotFound,
    PluginError,
    SessionError,
)
from catsdk.formats.banks import Imported, import_bank, read_bank, write_bank
from catsdk.formats.cells import item_from_cells, item_to_cells
from catsdk.formats.responses import read_responses, write_responses
from catsdk.formats.tables.table import read_table, write_table
from catsdk.store import Store
