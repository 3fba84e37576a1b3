"""A bank with every kind of item, and an examinee at a browser."""

import base64
import io
import wave
from dataclasses import dataclass

import httpx
from playwright.sync_api import Page, expect

from catsdk import Bank, Item
from catsdk.bank import Media, Option, Stimulus
from tests.service.support import ok, start_by_link

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
DRAWING = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="60">'
    '<script>top.ran=1</script><circle cx="45" cy="30" r="25"/></svg>'
)


def silence():
    """Half a second, as a WAV file."""
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    return file.getvalue()


def embedded(media_type, content, description=""):
    source = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    return Media(kind=media_type.partition("/")[0], source=source, description=description)


def item(id_, **fields):
    return Item(**{"id": id_, "model": "2pl", "parameters": {"a": 1, "b": 0}, "stem": id_} | fields)


CIRCLE = embedded("image/svg+xml", DRAWING.encode(), "A circle")
KINDS = Bank(
    items=[
        item("single", options=["two", "three", "four"], key="B"),
        item("multiple", options=["two", "three", "four"], key=["A", "C"]),
        item("number", key="0.75"),
        item("text", key="Zoë"),
        item("pictures", options=[Option(id="o", media=[CIRCLE]), "none"], key="o"),
        item(
            "markup",
            stem=MARKUP,
            options=[MARKUP, "plain"],
            key="A",
            concepts=MARKUP,
            media=[CIRCLE.model_copy(update={"description": MARKUP})],
            stimulus_id="markup",
        ),
    ],
    stimuli=[Stimulus(id="markup", text=MARKUP)],
)


@dataclass
class Sitting:
    page: Page
    client: httpx.Client
    id: str
    url: str

    @classmethod
    def begin(cls, page, client, design="d", **options):
        started = start_by_link(client, design, **options)
        return cls(page, client, started["id"], started["link"]["url"])

    def open(self):
        self.page.goto(self.url)
        expect(self.page.get_by_role("heading", level=1)).to_be_visible()
        return self

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def choose(self, option="right"):
        self.page.get_by_label(option).check()
        self.press("Next")

    def reaches(self, heading):
        expect(self.page.get_by_role("heading", level=1)).to_contain_text(heading)

    def is_told(self, words):
        expect(self.page.get_by_role("alert").filter(has_text=words)).to_be_visible()

    def read(self, part=""):
        return ok(self.client.get(f"/v1/sessions/{self.id}{part}"))

    def stored(self):
        """(outcome, response, score) of each item that is no longer waiting."""
        steps = (step for step in self.read("/log")["steps"] if step["outcome"] != "pending")
        return [(step["outcome"], step["response"], step["score"]) for step in steps]
