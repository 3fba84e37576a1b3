"""The docs' examples run, their links lead somewhere, and their references are current."""

import re

import pytest

from catsdk import Design
from catsdk.plugin import installed
from tests.docs import examples, reference
from tests.docs.examples import run_examples
from tests.support import ROOT

PAGES = sorted(
    page
    for pattern in ("*.md", "docs/**/*.md", "plugins/*/README.md", "itembanks/README.md")
    for page in ROOT.glob(pattern)
)
TESTED_WITH_THE_SERVICE = "integrations.md", "platform.md"


def label(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples.blocks(page) and page.name not in TESTED_WITH_THE_SERVICE],
    ids=label,
)
def test_examples_run(page, tmp_path):
    assert "Traceback" not in run_examples(page, tmp_path)


@pytest.mark.parametrize("block", ["sh\nfalse\ntrue", "sh\nfalse | cat", "python\n1 / 0"])
def test_a_failing_example_is_noticed(block, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError):
        run_examples(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=label)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text(encoding="utf-8"))
    assert text.startswith("# ")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [label(page) for page in ROOT.glob("docs/**/*.md") if label(page) not in readme] == []


@pytest.mark.parametrize("name", reference.PAGES)
def test_references_are_current(name):
    written = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert written == reference.PAGES[name](), "run `make docs`"


def test_every_option_is_explained():
    unexplained = [
        f"{name}.{option}"
        for named in reference.schemas().values()
        for name, schema in named.items()
        for option in schema.model_fields.keys() - reference.meanings(schema).keys()
    ]
    assert unexplained == []


def test_every_key_of_a_design_is_explained():
    page = (ROOT / "docs" / "designs.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (.*?) \|", page.partition("\n## ")[0])
    listed = re.findall(r"`(\w+)`", " ".join(rows))
    assert sorted(listed) == sorted([*Design.model_fields, *installed().names("controls")])
