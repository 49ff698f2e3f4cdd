"""What adapters keep for all the turns and nodes of one attempt."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import TypeVar, cast

HeldT = TypeVar("HeldT")


class Holdings:
    """Contexts that are entered when they are first asked for, and left together."""

    def __init__(self) -> None:
        self._values: dict[Hashable, object] = {}
        self._locks: dict[Hashable, asyncio.Lock] = {}
        self._exits = AsyncExitStack()

    async def keep(
        self, key: Hashable, make: Callable[[], AbstractAsyncContextManager[HeldT]]
    ) -> HeldT:
        """Return the value of the context under this key, and enter it if that is still to do."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._values:
                self._values[key] = await self._exits.enter_async_context(make())
        return cast(HeldT, self._values[key])

    async def let_go(self) -> None:
        """Leave all the contexts, the latest first."""
        self._values.clear()
        await self._exits.aclose()
