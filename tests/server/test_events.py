import asyncio

import pytest

from corecall.server.events import event_data, whole_events


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 2, 3, 7, 1000])
def test_events_are_found_wherever_the_stream_is_cut(end, size):
    text = (
        '\ufeffdata: {"a": "é\u2028"}\n\n: ping\n\nevent: x\ndata:{"b":\ndata: 2}\n\ndata: [DONE]'
    )
    stream = text.replace("\n", end).encode()

    async def chunks():
        for start in range(0, len(stream), size):
            yield stream[start : start + size]

    async def read():
        return [event async for events in whole_events(chunks()) for event in events]

    events = asyncio.run(read())
    assert b"".join(events) == stream
    assert list(filter(None, map(event_data, events))) == [{"a": "é\u2028"}, {"b": 2}]
