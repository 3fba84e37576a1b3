"""Schemathesis against our own OpenAPI document. FUZZ_EXAMPLES=100 makes it a long run."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.service.support import bearer, in_process, start_by_link
from tests.service.test_ims import Platform, encoded

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 4))
CHECKS = not_a_server_error, status_code_conformance, response_schema_conformance


@pytest.mark.filterwarnings("ignore:Use 'content=")
@pytest.mark.parametrize("db", ["postgresql"], indirect=True)  # it refuses more than SQLite
def test_no_request_gives_a_server_error(db, secret):
    with in_process(db, secret, link_rate=1e6) as client:
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
        schema.config.generation.update(allow_x00=True)
        section = Platform(client, secret).section(encoded({"design": "d"}))
        for operation in schema.get_all_operations():
            fuzz(client, operation.ok(), section.removeprefix("/sections/"))


def fuzz(client, operation, section_id):
    """Made-up ids would all stop at 404, so most cases get real ones."""
    valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in GenerationMode)
    has_input = operation.body or operation.path_parameters or operation.query

    @settings(
        max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    @given(case=valid | invalid if has_input else valid, real=st.sampled_from([True, True, False]))
    def send(case, real):
        session = (
            start_by_link(client) if "se" in operation.path or "sit" in operation.path else None
        )
        if real:
            known = {"name": "b" if "banks" in case.path else "d", "section_id": section_id}
            known |= {"design": "d", "bank": "b"}
            if session:
                known |= {"session_id": session["id"], "item_id": session["item"]["id"]}
            if case.method == "PUT":
                known["name"] = "other"
            if case.method == "DELETE" and case.path.endswith("{section_id}"):
                del known["section_id"]
            for part in case.path_parameters, case.body:
                if isinstance(part, dict):
                    part.update({name: known[name] for name in known.keys() & part.keys()})
        secret = session["link"]["token"] if "sitting" in case.path else None
        request = case.as_transport_kwargs(base_url="http://testserver")
        headers = {k: v for k, v in request["headers"].items() if k.lower() != "authorization"}
        reply = client.request(
            request["method"],
            request["url"],
            params=request["params"],
            json=request.get("json"),
            data=request.get("data"),
            headers=headers | (bearer(secret) if secret else {}),
        )
        case.validate_response(reply, checks=CHECKS)

    send()
