"""Completes an argument of a prompt or a resource template from the choices in its schema."""

import json

import mcp_types as types

from manydoor import Caller, Gateway, Spec
from manydoor.doors import Unknown
from manydoor.schemas import alternatives
from manydoor_mcp._requests import RequestContext, caller_of
from manydoor_mcp._results import Json

_MOST_VALUES = 100  # MCP allows no more.
_LONGEST_QUOTED = 200


class Completion:
    """Serves `completion/complete`."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def complete(self, ctx: RequestContext, params: types.CompleteRequestParams) -> Json:
        """The choices that start with what is typed. Raises `Failure` for an unknown prompt or template."""
        spec = await self._gateway.app.in_thread(self._find, params.ref, caller_of(ctx))
        typed = params.argument.value.casefold()
        values = [text for text in _choices(spec, params.argument.name) if text.casefold().startswith(typed)]
        found = {"values": values[:_MOST_VALUES], "total": len(values), "hasMore": len(values) > _MOST_VALUES}
        return {"resultType": "complete", "completion": found}

    def _find(self, ref: types.PromptReference | types.ResourceTemplateReference, caller: Caller) -> Spec:
        if isinstance(ref, types.PromptReference):
            return self._gateway.spec("prompt", ref.name, caller)
        for spec in self._gateway.served(caller):
            if spec.uri == ref.uri:
                return spec
        uri = ref.uri[:_LONGEST_QUOTED]
        raise Unknown(f"There is no resource template {uri}. List them to see which exist.")


def _choices(spec: Spec, argument: str) -> list[str]:
    """The values that an argument's schema names, as a client would type them."""
    schema = spec.input_schema.get("properties", {}).get(argument)
    choices: list[object] = []
    for shape in alternatives(schema, spec.input_schema):
        choices += [True, False] if shape.get("type") == "boolean" else shape.get("enum", [])
    texts = (choice if isinstance(choice, str) else json.dumps(choice) for choice in choices)
    return list(dict.fromkeys(texts))
