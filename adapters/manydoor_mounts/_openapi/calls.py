"""Runs the calls of one API. Only a call imports this module, and with it the HTTP client."""

from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import httpx2

from manydoor import Context, Failure, too_large
from manydoor.doors import Limits, offload
from manydoor_mounts._config import Mount
from manydoor_mounts._openapi import replies
from manydoor_mounts._openapi.client import Client
from manydoor_mounts._openapi.model import SAFE_METHODS, Api
from manydoor_mounts._openapi.request import RequestMaker
from manydoor_mounts._openapi.security import Security


class Calls:
    """The calls of the mount `name`. An operation's checks are built when it is first called."""

    def __init__(
        self, name: str, mount: Mount, api: Api, security: Security, client: Client, limits: Limits
    ) -> None:
        self._name = name
        self._mount = mount
        self._api = api
        self._security = security
        self._client = client
        self._limits = limits
        self._makers: dict[str, RequestMaker] = {}

    async def call(self, own_name: str, address: str, arguments: dict[str, Any], context: Context) -> Any:
        """Call one operation, whose path follows `address`.

        Raises:
            Failure: The arguments are wrong, or the API is out of reach, refuses, or sends too much.
        """
        operation = self._api.operations[own_name]
        if own_name not in self._makers:
            multi_segment = self._mount.multi_segment
            self._makers[own_name] = RequestMaker(self._name, operation, address, self._api, multi_segment)
        configured = self._security.values(operation, context.credentials)
        request = await offload(arguments, self._makers[own_name].make, arguments, configured)
        may_follow = partial(self._may_follow, request.url)
        answer = await self._client.send(request, self._limits.message_bytes, may_follow)
        if replies.is_failure(answer):
            advice = self._security.advice(operation)
            raise await offload(answer.body, replies.failure_of, self._name, answer, advice, context.redactor)
        if answer.response.is_success and not answer.is_whole:
            has_run = "" if operation.method in SAFE_METHODS else "The call ran. "
            raise Failure(has_run + too_large("result", self._limits).message, "too_large")
        return await offload(answer.body, replies.result_of, answer)

    def _may_follow(self, asked: httpx2.URL, target: httpx2.URL) -> bool:
        """An argument may decide where an API redirects to, so another host needs the config's leave."""
        if (target.scheme, target.netloc) == (asked.scheme, asked.netloc):
            return True
        return any(fnmatchcase(target.host, pattern.lower()) for pattern in self._mount.redirect_hosts)
