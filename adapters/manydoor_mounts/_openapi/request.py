"""Checks a call's arguments against the whole of their schemas, and makes the HTTP request of them."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import httpx2

from manydoor import Failure
from manydoor_mounts._arguments import ArgumentChecker
from manydoor_mounts._headers import without_rival_password
from manydoor_mounts._openapi import styles
from manydoor_mounts._openapi.encoding import Payload, body_value, encode_body
from manydoor_mounts._openapi.model import Api, Operation, Parameter, Place
from manydoor_mounts._openapi.paths import fill_path
from manydoor_mounts._openapi.routes import Rivals
from manydoor_mounts._openapi.schemas import standalone

_LONGEST_URL = 65_536


class RequestMaker:
    """Makes the requests of one operation.

    Args:
        mount: The mount's name.
        operation: What is called.
        address: The URL that its path follows.
        api: The document that it is from.
        multi_segment: The path parameters that the config allows to hold slashes.
    """

    def __init__(
        self,
        mount: str,
        operation: Operation,
        address: str,
        api: Api,
        multi_segment: Collection[str],
    ) -> None:
        self._mount = mount
        self._operation = operation
        self._address = httpx2.URL(address)
        self._definitions = api.definitions
        self._rivals = Rivals(operation, api.operations.values())
        self._multi_segment = multi_segment

    def make(self, arguments: dict[str, Any], configured: Mapping[Place, str]) -> httpx2.Request:
        """Make the request, with the values that the config adds.

        Raises:
            Failure: The arguments break a rule of the document, or cannot be sent as they are.
        """
        try:
            self._parameters_checker.check({key: item for key, item in arguments.items() if item is not None})
            payload = self._payload(arguments)
            headers = self._headers(arguments, configured, payload)
            url = without_rival_password(self._url(arguments, configured), headers)
            return httpx2.Request(
                self._operation.method, url, headers=headers, content=payload.content, files=payload.parts
            )
        except UnicodeEncodeError:
            raise Failure("An argument holds half of a surrogate pair.", "invalid_argument") from None

    @cached_property
    def _parameters_checker(self) -> ArgumentChecker:
        return ArgumentChecker(standalone(self._operation.parameters_schema, self._definitions))

    @cached_property
    def _body_checker(self) -> ArgumentChecker:
        body = self._operation.body
        assert body
        schema = {"properties": {body.argument: body.schema}} if body.argument else body.schema
        return ArgumentChecker(standalone(schema, self._definitions))

    def _payload(self, arguments: dict[str, Any]) -> Payload:
        """The encoded body, which is empty if none is to be sent.

        Raises:
            Failure: It breaks its schema.
        """
        body = self._operation.body
        value = body and body_value(self._operation, body, arguments)
        if body is None or value is None:
            return Payload()
        try:
            self._body_checker.check({body.argument: value} if body.argument else value)
        except Failure as failure:
            raise Failure(f"{failure.message} {body.advice}".strip(), failure.code) from None
        return encode_body(body, value, arguments)

    def _url(self, arguments: dict[str, Any], configured: Mapping[Place, str]) -> httpx2.URL:
        """The address with a longer path and a query. Nothing else of it can change.

        Raises:
            Failure: It would be too long, or another operation's.
        """
        base_path, _, base_query = self._address.raw_path.decode().partition("?")
        filled = fill_path(self._mount, self._operation, arguments, self._multi_segment)
        self._rivals.check(filled)
        path, _, own_query = filled.partition("?")
        fixed = [pair for pair in f"{base_query}&{own_query}".split("&") if pair]
        query = "&".join(self._pairs("query", fixed, arguments, configured))
        target = base_path.rstrip("/") + path + (f"?{query}" if query else "")
        if len(target) > _LONGEST_URL:
            raise Failure(f"The arguments make a URL of over {_LONGEST_URL} characters.", "too_large")
        return self._address.copy_with(raw_path=target.encode(), fragment=None)

    def _headers(
        self, arguments: dict[str, Any], configured: Mapping[Place, str], payload: Payload
    ) -> dict[str, str]:
        """The headers, by their names in lower case.

        Raises:
            Failure: One holds what could end it, or what a server would misread.
        """
        headers = {"accept": self._operation.accept}
        for parameter, value in self._given("header", arguments):
            headers[parameter.name.lower()] = styles.in_header(parameter, value).strip(" ")
        headers |= {name: text for (location, name), text in configured.items() if location == "header"}
        if payload.parts:
            headers.pop("content-type", None)  # httpx writes it, with the boundary.
        elif payload.media_type:
            headers["content-type"] = payload.media_type
        fixed = [pair.strip() for pair in headers.get("cookie", "").split(";") if pair.strip()]
        if cookies := self._pairs("cookie", fixed, arguments, configured):
            headers["cookie"] = "; ".join(cookies)
        for name, text in headers.items():
            if not (text.isascii() and text.isprintable()):
                raise Failure(f"The header {name} may hold only printable ASCII.", "invalid_argument")
        return headers

    def _pairs(
        self, location: str, fixed: list[str], arguments: dict[str, Any], configured: Mapping[Place, str]
    ) -> list[str]:
        """Each `name=value` of the query or of the cookies: the `fixed` ones, the secrets and the arguments.

        Raises:
            Failure: An argument, such as an object's key, would give a name that is not the caller's to give.
        """
        escape = str if location == "cookie" else styles.percent_encode  # A cookie comes encoded.
        secrets = {name: secret for (where, name), secret in configured.items() if where == location}
        # Of two with one name, a server might read the mount's in place of the caller's.
        fixed = [pair for pair in fixed if _name_in(pair) not in secrets]
        fixed += [f"{escape(name)}={escape(secret)}" for name, secret in secrets.items()]
        taken = set(map(_name_in, fixed))
        pairs = [pair for given in self._given(location, arguments) for pair in styles.in_query(*given)]
        if clash := next((name for name, _ in pairs if unquote(name) in taken), None):
            raise Failure(f"The mount sets {unquote(clash)} itself, so no argument may.", "invalid_argument")
        return fixed + ["=".join(pair) for pair in pairs]

    def _given(self, location: str, arguments: dict[str, Any]) -> Iterable[tuple[Parameter, Any]]:
        for name, parameter in self._operation.parameters.items():
            if parameter.location == location and arguments.get(name) is not None:
                yield parameter, arguments[name]


def _name_in(pair: str) -> str:
    return unquote(pair.partition("=")[0])
