"""The tables of the current format, for the code that treats them all alike."""

# Each table with its key, which is also its first columns.
TABLES: dict[str, tuple[str, ...]] = {
    "meta": ("name",),
    "payloads": ("id",),
    "heads": ("id",),
    "events": ("stream", "version"),
    "records": ("stream", "version"),
    "terms": ("stream", "version"),
    "vectors": ("stream", "number"),
    "snapshots": ("stream", "name"),
    "labels": ("stream", "version", "label"),
    "cursors": ("stream", "job"),
}

# Erasing a stream deletes its rows from these.
OF_A_STREAM = [table for table, key in TABLES.items() if key[0] == "stream"]

# What was derived from one record. Erasing the record deletes its rows from these.
OF_A_RECORD = [table for table in OF_A_STREAM if table != "events" and "version" in TABLES[table]]
OF_A_RECORD += ["vectors"]

# What a process of an earlier release is told, if it had the store open during the upgrade.
UPGRADED = "this store has been upgraded to a newer format. Upgrade Corecall here too, and restart"
