"""Read-only views of a SQLite store, for tools such as Datasette. docs/reference/sql.md lists them.

They use only SQLite's own functions, so that any client can read them.
"""


def _json(column: str) -> str:
    """A payload that is safe to take apart. An erased one is a blob, and reads as NULL.

    SQLite would cut a string at a NUL and turn a lone surrogate into bytes that clients cannot
    decode, so both stay spelled out.
    """
    kept_backslashes = rf"replace({column}, '\\', '\u005c')"
    spelled_out = rf"replace(replace({kept_backslashes}, '\u0000', '\\u0000'), '\ud', '\\ud')"
    return f"CASE typeof({column}) WHEN 'text' THEN {spelled_out} END"


def _field(path: str) -> str:
    return f"json_extract({_json('p.body')}, '$.{path}')"


def _utc(micros: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%SZ', {micros} / 1000000, 'unixepoch')"


def _holding(kind: str) -> str:
    return f"""FROM heads s JOIN payloads n ON n.id = s.name
        JOIN records r ON r.stream = s.id AND r.kind = '{kind}' AND r.until IS NULL
        JOIN payloads p ON p.id = r.payload"""


_STREAM = f"json_extract({_json('n.body')}, '$')"
_USER = f"CASE WHEN {_STREAM} GLOB 'user:*' THEN substr({_STREAM}, 6) END AS user"
_AT = f"{_utc('r.at')} AS at"
_SURE = f"{_field('sure')} IS NOT 0"  # An older payload lacks the field, and is sure.
# A message's words are a string, or sit in parts and tool results at these keys.
_TEXT = f"""(
    SELECT group_concat(t.value, char(10)) FROM json_tree({_field("body")}) t
    WHERE t.type = 'text' AND t.key IN ('content', 'text', 'output', 'refusal')
        AND t.fullkey NOT GLOB '*.input.*' AND t.fullkey NOT GLOB '$.summary*')"""
_ROLE = f"""CASE
    WHEN {_field("body.role")} = 'developer' THEN 'system'
    WHEN {_field("body.role")} = 'function' OR {_field("body.type")} GLOB '*_output'
        OR {_field("body.content[#-1].type")} = 'tool_result' THEN 'tool'
    ELSE coalesce({_field("body.role")}, 'assistant') END"""

SQL_VIEWS: dict[str, str] = {
    "users": f"""
        SELECT {_USER}, s.version, {_utc("s.recorded_at")} AS updated,
            (SELECT count(*) FROM records r
             WHERE r.stream = s.id AND r.kind = 'message' AND r.until IS NULL) AS messages
        FROM heads s JOIN payloads n ON n.id = s.name WHERE {_STREAM} GLOB 'user:*'""",
    "sessions": f"""
        SELECT {_USER}, {_field("session")} AS session, g.messages,
            {_utc("g.first")} AS first, {_utc("g.last")} AS last, {_field("scope")} AS scope
        FROM (
            SELECT stream, count(*) AS messages, min(at) AS first, max(at) AS last,
                min(payload) AS payload
            FROM records WHERE kind = 'message' AND until IS NULL GROUP BY stream, parent) g
        JOIN heads s ON s.id = g.stream JOIN payloads n ON n.id = s.name
        JOIN payloads p ON p.id = g.payload""",
    "messages": f"""
        SELECT {_USER}, {_field("session")} AS session, {_AT}, {_ROLE} AS role,
            coalesce({_TEXT}, '') AS text, r.id, r.version, {_field("scope")} AS scope,
            {_field("ref")} AS ref, {_field("metadata")} AS metadata, {_field("body")} AS body
        {_holding("message")}""",
    "core_items": f"""
        SELECT {_USER}, {_field("type")} AS type, {_field("key")} AS key, {_field("text")} AS text,
            {_field("origin")} AS origin, {_AT}, r.id, {_field("scope")} AS scope,
            {_field("sources")} AS sources
        {_holding("item")} WHERE {_field("superseded_by")} IS NULL AND {_SURE}""",
    "tasks": f"""
        SELECT {_USER}, {_field("title")} AS title, {_field("status")} AS status,
            {_field("origin")} AS origin, {_AT}, r.id, {_field("scope")} AS scope
        {_holding("task")} WHERE {_SURE}""",
    "knowledge": f"""
        SELECT {_field("key")} AS key, {_field("text")} AS text, {_field("source")} AS source,
            {_AT}, {_field("scope")} AS scope
        {_holding("knowledge")}""",
    "log": f"""
        SELECT {_USER}, e.version, e.kind, e.actor, {_utc("e.at")} AS at,
            {_utc("e.recorded_at")} AS recorded_at, e.subject, p.body AS payload
        FROM heads s JOIN payloads n ON n.id = s.name JOIN events e ON e.stream = s.id
        LEFT JOIN payloads p ON p.id = e.payload""",
}
