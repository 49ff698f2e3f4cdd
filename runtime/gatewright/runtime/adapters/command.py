"""The command adapter: one process a trial."""

import asyncio
import json
import tempfile
from pathlib import Path

from gatewright.compiler.plan import Target
from gatewright.runtime.adapters.base import (
    MAX_REPLY_BYTES,
    AgentError,
    Call,
    Reply,
    environment,
    offered,
)
from gatewright.runtime.adapters.child import Child, describe_exit
from gatewright.runtime.adapters.replies import loads, read_reply
from gatewright.runtime.seams import Unavailable

# EX_TEMPFAIL of sysexits.h.
_UNAVAILABLE = 75


class CommandAdapter:
    def __init__(self, target: Target, root: Path) -> None:
        self._command = target.manifest.command or []
        self._timeout = target.manifest.timeout_seconds
        self._root = root
        self._env = environment(target)
        self._offered = offered(target)

    async def answer(self, call: Call) -> Reply:
        with tempfile.TemporaryDirectory(prefix="gatewright-", ignore_cleanup_errors=True) as name:
            request, reply = Path(name, "request.json"), Path(name, "output.json")
            request.write_text(json.dumps(call.request.as_json() | self._offered), "utf-8")
            paths = {"GATEWRIGHT_REQUEST_PATH": str(request), "GATEWRIGHT_OUTPUT_PATH": str(reply)}
            printed = await self._run(call, paths)
            size = reply.stat().st_size if reply.is_file() else 0
            if size > MAX_REPLY_BYTES:
                raise AgentError.too_large()
            try:
                value = loads(reply.read_text("utf-8-sig")) if size else printed
            except (ValueError, RecursionError) as error:
                message = f"the file at GATEWRIGHT_OUTPUT_PATH is not JSON: {error}"
                raise AgentError("bad-reply", message) from None
        return read_reply({"output": printed} | value if isinstance(value, dict) else value)

    async def _run(self, call: Call, paths: dict[str, str]) -> str:
        output = bytearray()

        def collect(data: bytes) -> None:
            if len(output) > MAX_REPLY_BYTES:
                child.kill()
            else:
                output.extend(data)

        child = Child(collect)
        try:
            await child.start(self._command, self._root, {**self._env, **paths})
        except OSError as error:
            reason = f"cannot start `{self._command[0]}`: {error.strerror}"
            lasting = isinstance(error, FileNotFoundError | PermissionError)
            raise Unavailable(reason, permanent=lasting) from None
        try:
            input = call.request.input
            text = input if isinstance(input, str) else json.dumps(input, ensure_ascii=False)
            child.stdin.write(text.encode())
            child.stdin.write_eof()
            finished, _ = await asyncio.wait([child.exited], timeout=self._timeout)
        finally:
            await child.end()
            call.log = child.take_log()

        if len(output) > MAX_REPLY_BYTES:
            raise AgentError.too_large()
        if not finished:
            raise AgentError.timeout(self._timeout)
        if code := child.exited.result():
            message = f"the command {describe_exit(code, call.log)}"
            raise Unavailable(message) if code == _UNAVAILABLE else AgentError("exit", message)
        return output.decode(errors="replace").rstrip("\r\n")

    async def close(self) -> None:
        pass
