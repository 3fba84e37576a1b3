"""From a QTI item to the fields of ours."""

import math
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element

from catsdk.bank.typed import read_number
from catsdk.formats.markup import Flattener
from catsdk.formats.parameters import number_in
from catsdk.formats.qti.package import from_identifier, texts

_NUMERIC = "float", "integer"
_BLANK = "____"


class Unsupported(Exception):
    """The item is of a kind that we cannot hold at all."""


class ItemReader:
    """Reads one item. What it changes or cannot hold is gathered in `flattener`."""

    def __init__(self, root: Element, flattener: Flattener, note: Callable[[str], None]) -> None:
        self._root, self._flattener, self._note = root, flattener, note

    def fields(self, is_dichotomous: bool) -> dict[str, Any]:
        root = self._root
        found = [each for each in root.iter() if each.tag.endswith("interaction")]
        body = root.find("itembody")
        if body is None or len(found) != 1:
            raise Unsupported(f"it has {len(found)} interactions")
        interaction = found[0]
        if interaction.tag not in (
            "choiceinteraction",
            "inlinechoiceinteraction",
            "textentryinteraction",
        ):
            raise Unsupported(f"it has a {interaction.tag.removesuffix('interaction')} interaction")
        if root.find("templateprocessing") is not None or root.get("adaptive") == "true":
            raise Unsupported("its content changes as it is taken")
        declarations = {each.get("identifier"): each for each in root.iter("responsedeclaration")}
        if (declaration := declarations.get(interaction.get("responseidentifier"))) is None:
            raise Unsupported("its response is not declared")
        options = self._take_options(interaction)
        stem, media = self._flattener.from_element(body)
        if stem.rpartition("\n\n")[2] == _BLANK:  # the answer's box, not a gap in a sentence
            stem = stem.rpartition("\n\n")[0]
        fields = {"stem": stem, "media": media, "options": options}
        if root.find("modalfeedback") is not None:
            self._flattener.dropped.add("feedback")
        if interaction.get("shuffle") == "true":
            self._flattener.dropped.add("the shuffling of options")
        return fields | self._scoring(declaration, [o["id"] for o in options], is_dichotomous)

    def _take_options(self, interaction: Element) -> list[dict[str, Any]]:
        options = []
        for choice in [each for each in interaction if each.tag.endswith("choice")]:
            text, media = self._flattener.from_element(choice)
            name = from_identifier(choice.get("identifier", ""))
            options.append({"id": name, "text": text, "media": media})
            interaction.remove(choice)
        if interaction.tag != "choiceinteraction":
            interaction.text = _BLANK
        return options

    def _scoring(self, declaration: Element, ids: list[str], dichotomous: bool) -> dict[str, Any]:
        name = from_identifier if ids else str
        key = [name(value) for value in texts(declaration, "correctresponse/value")]
        is_multiple = declaration.get("cardinality") == "multiple"
        is_number = declaration.get("basetype") in _NUMERIC
        kind = "multiple" if is_multiple else "single" if ids else "number" if is_number else "text"
        fields: dict[str, Any] = {"kind": kind, "key": key}
        mapping = declaration.find("mapping")
        if not self._uses_mapping(mapping is not None) or mapping is None:
            return _without_implied_kind(fields | {"case_sensitive": kind == "text" and bool(key)})
        entries = list(mapping.iter("mapentry"))
        values = {name(e.get("mapkey", "")): _value(e, "mappedvalue", 0) for e in entries}
        if kind == "text":
            fields["case_sensitive"] = self._is_case_sensitive(entries)
        default = _value(mapping, "defaultvalue", 0)
        low, high = (
            _value(mapping, "lowerbound", -math.inf),
            _value(mapping, "upperbound", math.inf),
        )
        values = dict.fromkeys(ids, default) | values
        if is_multiple:
            scores = self._tick_scores(values, low, high)
        else:
            if not ids and default > 0:
                self._flattener.spoiled.add("points for any answer")
            scores = self._ranked(
                {k: min(max(v, low), high) for k, v in values.items()}, dichotomous
            )
        right = [answer for answer, score in scores.items() if score]
        if not is_multiple and set(scores.values()) - {0} == {1} and (not ids or len(right) == 1):
            return _without_implied_kind(fields | {"key": right})
        kept = {answer: score for answer, score in scores.items() if score or answer in key}
        return _without_implied_kind(fields | {"scores": kept})

    def _uses_mapping(self, has_mapping: bool) -> bool:
        processing = self._root.find("responseprocessing")
        if processing is None:
            return has_mapping
        template = processing.get("template", "").rpartition("/")[2].removesuffix(".xml")
        if template in ("match_correct", "map_response"):
            return template == "map_response"
        if template or len(processing):
            self._flattener.spoiled.add("its own response processing")
        return has_mapping

    def _is_case_sensitive(self, entries: list[Element]) -> bool:
        flags = {entry.get("casesensitive") for entry in entries}
        if None in flags:
            self._note("Took typed answers as case-sensitive where the package does not say.")
        if "false" in flags and len(flags) > 1:
            self._flattener.spoiled.add("answers of which only some are case-sensitive")
        return flags != {"false"}

    def _ranked(self, values: dict[str, float], dichotomous: bool) -> dict[str, int]:
        """Points become score categories: 0, 0.5 and 1 are 0, 1 and 2."""
        levels = sorted({value for value in values.values() if value > 0})
        if any(value < 0 for value in values.values()):
            self._flattener.dropped.add("penalties for wrong answers")
        if all(level.is_integer() for level in levels) and not (dichotomous and len(levels) == 1):
            return {answer: int(max(value, 0)) for answer, value in values.items()}
        if levels != [1]:
            self._note(
                f"Took the points {', '.join(map('{:g}'.format, levels))} as scores from 1 up."
            )
        return {k: levels.index(value) + 1 if value > 0 else 0 for k, value in values.items()}

    def _tick_scores(self, values: dict[str, float], low: float, high: float) -> dict[str, int]:
        """Our rule: whole points add up, any other tick costs one, and the least is 0."""
        earning = {answer: value for answer, value in values.items() if value > 0}
        is_ours = all(
            value == -1 or (value > 0 and value.is_integer()) for value in values.values()
        )
        if not is_ours or (low != 0 and len(earning) < len(values)) or high < sum(earning.values()):
            self._flattener.spoiled.add("its own rule for adding up ticks")
        return {answer: math.ceil(value) for answer, value in earning.items()}


def _value(element: Element, name: str, default: float) -> float:
    return float(default) if element.get(name) is None else number_in(name, element.get(name))


def _without_implied_kind(fields: dict[str, Any]) -> dict[str, Any]:
    accepted = [*fields["key"], *fields.get("scores", ())]
    numeric = bool(accepted) and all(read_number(text) is not None for text in accepted)
    several = len(fields["key"]) > 1
    implied = "multiple" if several else "single", "number" if numeric else "text"
    return fields | {"kind": None} if fields["kind"] in implied else fields
