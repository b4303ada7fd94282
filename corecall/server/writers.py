"""Makes writes wait their turn before they take a thread.

A write may wait a minute for the store's lock. If each did so on a thread, a burst of them would
take every thread, or every connection to PostgreSQL, and reads and health checks would stop too.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from corecall.errors import StoreError

_AT_ONCE = 24  # Of the framework's 40 threads.
_AT_ONCE_FOR_AN_OWNER = 2
_WAIT_SECONDS = 60


class Writers:
    def __init__(self) -> None:
        self._all = asyncio.Semaphore(_AT_ONCE)
        self._by_owner: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, owner: str) -> AsyncIterator[None]:
        own = self._by_owner.setdefault(owner, asyncio.Semaphore(_AT_ONCE_FOR_AN_OWNER))
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(_WAIT_SECONDS):
                    await held.enter_async_context(own)
                    await held.enter_async_context(self._all)
            except TimeoutError:
                raise StoreError(
                    f"Earlier writes have kept this one waiting for {_WAIT_SECONDS} seconds. "
                    "It was not made; try again."
                ) from None
            yield
