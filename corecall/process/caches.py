"""Empties the caches of plain functions, whose keys can be users' words."""

import sys

_PACKAGE = __name__.partition(".")[0]


def clear_caches() -> None:
    """Clears every `lru_cache` with a size limit in the package, so that none can be overlooked.

    A cache without a limit holds a model or a file that was loaded once, and is left alone.
    """
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] == _PACKAGE:
            for value in vars(module).copy().values():
                if hasattr(type(value), "cache_info") and value.cache_info().maxsize:
                    value.cache_clear()
