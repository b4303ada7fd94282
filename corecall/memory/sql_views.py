"""Read-only views of a SQLite store, for tools such as Datasette."""

SQL_VIEWS: dict[str, str] = {
    "users": """
        SELECT substr(json_extract(p.body, '$'), 6) AS user, s.version
        FROM streams s JOIN payloads p ON p.id = s.name WHERE p.body LIKE '"user:%'""",
}
