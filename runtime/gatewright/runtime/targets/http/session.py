"""One conversation with a service."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from pydantic import JsonValue

from gatewright.compiler.plan import conversation
from gatewright.runtime.contract.reply import AgentError, Reply
from gatewright.runtime.contract.request import Request
from gatewright.runtime.setup.timing import Stopwatch
from gatewright.runtime.targets.http.client import (
    HttpClient,
    HttpRequest,
    HttpResponse,
    new_cookie_jar,
)
from gatewright.runtime.targets.http.replies import ServiceReply, require_success
from gatewright.runtime.targets.http.templates import (
    RequestValues,
    message_request,
    session_field,
    session_request,
)
from gatewright.spec.service import Service

_METHOD_REFUSALS = (405, 501)


class ServiceCaller:
    """What all the sessions of a run share."""

    def __init__(self, service: Service, variables: Mapping[str, str]) -> None:
        self.service = service
        self.secrets = {name: variables.get(name, "").strip() for name in service.secret_names}
        # Messages show the URL as it is written, with the names of secrets and not their values.
        self.label = "the service" if service.start else f"the service at {service.url}"
        self.client = HttpClient(variables, self.label)
        # Whether any request has succeeded, which shows that the manifest is right.
        self.has_answered = False


class Session:
    """The id and the cookies by which a service knows one conversation."""

    def __init__(self, caller: ServiceCaller) -> None:
        self._caller = caller
        self._service = caller.service
        self._id: JsonValue = None if self._service.session else str(uuid.uuid4())
        self._cookies = new_cookie_jar()
        self._has_begun = False

    async def ask(self, request: Request, port: int | None, watch: Stopwatch) -> tuple[Reply, bool]:
        """Return the reply to a request, and whether that may have been cut off unnoticed."""
        messages = conversation(request.turns, request.input)
        values = RequestValues(
            secrets=self._caller.secrets,
            port=port,
            workspace=request.folder or "",
            input=request.input,
            messages=messages,
            turns=messages[:-1],
        )
        if not self._has_begun:
            self._has_begun = True
            await self._begin(request, values, watch)
        response = await self._say(values, watch)
        return self._read(response), response.may_be_cut

    async def _begin(self, request: Request, values: RequestValues, watch: Stopwatch) -> None:
        """Create the session, and say the case's earlier turns if no request can carry them."""
        if self._service.session_url:
            creating = session_request(self._service, replace(values, session=self._id))
            response = self._checked(await self._send(creating, watch))
            self._take_id(ServiceReply(response, self._service))
        # The earlier turns of a dialogue have been acted on, and must not be again.
        if request.turn or self._service.sends("messages", "turns"):
            return
        earlier = conversation(request.turns, request.input)[:-1][: len(request.turns)]
        for message in cast(list[dict[str, Any]], earlier):
            if message.get("role") == "user":
                self._read(await self._say(replace(values, input=message.get("content")), watch))

    async def _say(self, values: RequestValues, watch: Stopwatch) -> HttpResponse:
        request = message_request(self._service, replace(values, session=self._id))
        response = await self._send(request, watch)
        is_guessed = request.method == "GET" and self._service.method is None
        if is_guessed and response.status in _METHOD_REFUSALS:
            response = await self._send(request._replace(method="POST"), watch)
        return self._checked(response)

    async def _send(self, request: HttpRequest, watch: Stopwatch) -> HttpResponse:
        return await self._caller.client.send(request, self._cookies, watch)

    def _checked(self, response: HttpResponse) -> HttpResponse:
        require_success(response, self._caller.label, has_answered=self._caller.has_answered)
        self._caller.has_answered = True
        return response

    def _read(self, response: HttpResponse) -> Reply:
        service_reply = ServiceReply(response, self._service)
        reply = service_reply.read()
        self._take_id(service_reply)
        return reply

    def _take_id(self, reply: ServiceReply) -> None:
        """Go on under the id that the service has issued. By default, it is where ours was sent."""
        place = self._service.session or session_field(self._service)
        issued = reply.session_id(place) if place else None
        if issued is not None:
            self._id = issued
        elif self._id is None:
            raise AgentError("bad-reply", f"the reply has no id at `{place}` (`session`)")
