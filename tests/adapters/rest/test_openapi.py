"""The OpenAPI document is valid, and describes what the door really sends."""

import jsonschema
import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator, validate

from tests.doors.project.guarded import SECRET
from tests.doors.test_parity import RESULTS


@pytest.fixture(scope="module")
def document(web):
    return web.get("/openapi.json").json()


def assert_described(document, path, response):
    described = document["paths"][path][response.request.method.lower()]["responses"][
        str(response.status_code)
    ]
    if "$ref" in described:
        described = document["components"]["responses"][described["$ref"].rpartition("/")[2]]
    schema = described["content"][response.headers["content-type"]]["schema"]
    jsonschema.Draft202012Validator(schema | {"components": document["components"]}).validate(response.json())


@pytest.mark.slow
def test_it_passes_the_validator(document):
    validate(document, cls=OpenAPIV31SpecValidator)


def test_a_secret_default_is_left_out(document):
    assert SECRET not in str(document)
    assert document["components"]["schemas"]["guarded_preset.arguments"]["properties"] == {
        "api_key": {"type": "string"}
    }


def test_results_and_errors_fit_it(web, document):
    calls = [(f"kinds_{name}", arguments) for name, arguments, _ in RESULTS]
    calls += [("guarded_login", {}), ("desk_chart", {}), ("desk_move", {}), ("kinds_count", {"to": 9000})]
    for name, arguments in calls:
        path = f"/v1/tools/{name}"
        response = web.post(path, json=arguments, headers={"manydoor-ask": "true", "manydoor-form": "true"})
        assert_described(document, path, response)


def test_descriptions_fit_it(web, document):
    for path in ("tools", "resources", "prompts", "plugins", "skills", "tools/kinds_add"):
        assert_described(document, f"/v1/{path}", web.get(f"/v1/{path}"))
    assert_described(document, "/v1/skills/{name}", web.get("/v1/skills/closing?file=seal.bin"))
