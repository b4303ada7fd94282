"""Turns one record of a data file into a `History`, whichever format it is in."""

from corecall.bench.formats.beam import Beam
from corecall.bench.formats.locomo import Locomo
from corecall.bench.formats.longmemeval import LongMemEval
from corecall.bench.formats.memorycode import MemoryCode
from corecall.bench.formats.own import OwnHistory
from corecall.bench.histories import History
from corecall.errors import InputError


def history(record: object, number: int) -> History:
    """Raises `InputError` or pydantic's `ValidationError`, either of which names the field."""
    match record:
        case {"chat": _, "questions": _}:
            return Beam.model_validate(record).history(number)
        case {"instructions": _, "context": _}:
            return MemoryCode.model_validate(record).history(number)
        case {"sessions": _} | {"questions": _}:
            return OwnHistory.model_validate(record).history(number)
        case {"conversation": _} | {"qa": _}:
            return Locomo.model_validate(record).history(number)
        case {"haystack_sessions": _} | {"haystack_dates": _}:
            return LongMemEval.model_validate(record).history(number)
        case {"batch_number": _}:
            raise InputError("this is a BEAM chat without its questions. Give its folder.")
    raise InputError(
        'this is not a history. Give an object with "sessions" and "questions", or a record of '
        "LoCoMo, LongMemEval, BEAM or MemoryCode. For chats with no questions, import them and "
        "use --db."
    )
