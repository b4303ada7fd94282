"""What an import refuses. docs/guides/import.md lists these."""

MAX_BYTES = 20 * 2**30
"""The most that one import reads, after unzipping."""

MAX_RECORD = 64 * 2**20
"""The most characters in one conversation or JSON line, which is held whole."""

MAX_ROW = 16 * 2**20
"""The most characters in a CSV row: twice the largest message."""

MAX_EXPANSION = 500
"""How many times its packed size a zip may unpack to. Chats reach 5 to 20."""

FREE_EXPANSION = 32 * 2**20
"""A zip that unpacks to fewer bytes than this is harmless at any ratio."""
