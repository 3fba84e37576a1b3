"""`catsdk take`: sitting a test in the terminal."""

import shlex
import signal

import click

from catsdk.bank import Item
from catsdk.cli import take_screen as screen
from catsdk.cli.arguments import db_option
from catsdk.cli.design import DesignRequest, design_options
from catsdk.cli.designs import save_requested
from catsdk.cli.output import json_option, print_json
from catsdk.errors import AnswerConflict, DataError, LimitError, NotFound, SessionError
from catsdk.store import SessionState, Store, StoreUnavailable

OWNER = "catsdk take"


@click.command()
@click.argument("bank", required=False)
@design_options
@click.option("--stored", metavar="DESIGN", help="Sit a stored design.")
@click.option("--resume", metavar="ID", help="Carry on with a session; 'last' is the newest open.")
@click.option("--examinee", help="Who is sitting it. A retake then has other items.")
@click.option("--repeat-items", is_flag=True, help="Let a retake repeat items.")
@click.option("--seed", type=click.IntRange(0), help="Fix the random draws.")
@db_option
@json_option
def command(
    bank: str | None,
    design: DesignRequest,
    stored: str | None,
    resume: str | None,
    examinee: str | None,
    repeat_items: bool,
    seed: int | None,
    db: str | None,
    as_json: bool,
) -> None:
    """Sit a test on BANK, which is a file, or a stored NAME or NAME@VERSION.

    Every answer is stored at once. Leave with Ctrl-C, and come back with --resume.
    """
    described = bank or design.files or design.selectors or design.changes
    if (stored or resume) and described:
        raise click.UsageError("a stored design or session has its bank and options already")
    if resume and (stored or repeat_items or seed is not None or (examinee and resume != "last")):
        raise click.UsageError("--resume takes no options for starting a session")
    with Store(db) as store:
        if resume:
            state = store.sessions.begin(_last(store, examinee) if resume == "last" else resume)
        else:
            label = stored or save_requested(store, bank, design).label
            state = store.sessions.start(
                label, examinee_id=examinee, owner=OWNER, repeat_items=repeat_items, seed=seed
            )
        state = _sit(store, state)
        if not state.finished:
            where = f" --db {shlex.quote(str(store.database))}" if db else ""
            click.echo("\n\nYour answers are stored. To carry on:", err=True)
            click.echo(f"  catsdk take --resume {state.id}{where}", err=True)
    if as_json:
        print_json({"session_id": state.id, "finished": state.finished, "result": state.result})
    elif state.result:
        click.echo()
        screen.print_result(state.result)


def _last(store: Store, examinee: str | None) -> str:
    found = store.sessions.list(
        owner=OWNER, examinee_id=examinee, finished=False, newest_first=True, limit=1
    )
    if not found:
        raise NotFound("no test that was begun in the terminal is open")
    return found[0].id


def _sit(store: Store, state: SessionState) -> SessionState:
    screen.say(f"Session {state.id}")
    if not state.finished:
        screen.say("Type :skip to pass a question, :pause to come back later, :quit to end here.")
    # polars installs a handler under which a waiting read ignores Ctrl-C until Enter is pressed.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        while (item := state.item) is not None:
            screen.show_item(state, item)
            state = _answer(store, state, item)
    except (KeyboardInterrupt, EOFError):
        pass
    return state


def _answer(store: Store, state: SessionState, item: Item) -> SessionState:
    while True:
        text = screen.ask(state, item)
        try:
            if text == ":pause":
                raise EOFError
            if text == ":quit":
                return store.sessions.abandon(state.id)
            if text == ":skip":
                return store.sessions.skip(state.id, item.id)
            return store.sessions.answer(state.id, item.id, *screen.as_answer(item, text))
        except AnswerConflict as error:  # the session went on somewhere else
            screen.say(f"Not recorded: {error}.")
            return store.sessions.load(state.id)
        except (SessionError, LimitError, DataError, StoreUnavailable) as error:
            screen.say(f"Please try again: {error}.")
