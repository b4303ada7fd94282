"""What a durable run keeps in its owner's stream."""

from corecall.memory.records import Record

RUN_KINDS: tuple[type[Record], ...] = ()
