"""Turns Markdown into a tree that the page builds elements from, so no HTML is ever written.

A node is a string, which is always text, or a list: a selector such as "span.keyword", perhaps a
dict of properties, then its children. Links and images become words, and load nothing.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments.lexers import get_lexer_by_name

from corecall.handles.display import Marker

Node = str | dict[str, int] | list["Node"]

_DEEPEST = 20
# Without references, since one that nothing uses would vanish from the page.
_PARSER = MarkdownIt("js-default", {"maxNesting": 2 * _DEEPEST}).disable("reference")
# Only lexers in wide use. Each is a set of patterns, and a careless one can run for ever.
_LANGUAGES = frozenset(
    """
    bash c cpp csharp css diff go html java javascript js json jsx py python ruby rust sh shell sql
    toml ts typescript xml yaml
    """.split()  # noqa: SIM905
)
_LONGEST_COLOURED = 10_000
_COLOURED = ("Comment", "Keyword", "String", "Number", "Tag", "Inserted", "Deleted")


def rendered(text: str, marker: Marker) -> list[Node]:
    """Text that nests too deeply to draw stays as it was written.

    So does a table with more cells than characters, since the parser fills in each missing one,
    and one with a row that is wider than its head, since the parser drops the rest of that row.
    """
    lines = re.split(r"\r\n?|\n", text)
    if max(line.count("|") for line in lines) * len(lines) > 2 * len(text):
        return [["p", *marked(text, marker)]]
    root: list[Node] = []
    within = [root]
    for token in _flat(_PARSER.parse(text)):
        if token.nesting > 0:
            within[-1].append(element := _opened(token))
            within.append(element)
        elif token.nesting < 0:
            within.pop()
        else:
            within[-1] += _leaf(token, marker)
        if len(within) > _DEEPEST or _overflows(token, lines):
            return [["p", *marked(text, marker)]]
    return root


def marked(text: str, marker: Marker) -> list[Node]:
    """Plain text, with its matches marked. Offsets would not do: browsers count UTF-16 units."""
    nodes: list[Node] = []
    done = 0
    for start, end in marker(text):
        start = max(start, done)
        nodes += [text[done:start], ["mark", text[start:end]]]
        done = end
    return [*nodes, text[done:]]


def _flat(tokens: Sequence[Token]) -> Iterator[Token]:
    """A link gives way to its words, and then its address."""
    address = ""
    for token in tokens:
        if token.type == "inline":
            yield from _flat(token.children or ())
        elif token.type == "link_open":
            address = "" if token.markup == "autolink" else str(token.attrs["href"])
        elif token.type == "link_close":
            yield Token("address", "", 0, content=address)
        elif not token.hidden:
            yield token


def _overflows(token: Token, lines: list[str]) -> bool:
    if token.type != "table_open" or not token.map:
        return False
    rows = (line.lstrip("> \t").rstrip().strip("|") for line in lines[slice(*token.map)])
    _, columns, *body = (row.count("|") - row.count("\\|") for row in rows)
    return max(body, default=0) > columns


def _opened(token: Token) -> list[Node]:
    if token.type == "heading_open":
        return ["h4"]  # Below the page's own headings.
    if "start" in token.attrs:
        return [token.tag, {"start": int(token.attrs["start"])}]
    return [token.tag]


def _leaf(token: Token, marker: Marker) -> list[Node]:
    match token.type:
        case "fence" | "code_block":
            return [["pre", *_code(token.content.removesuffix("\n"), token.info, marker)]]
        case "code_inline":
            return [["code", *marked(token.content, marker)]]
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "hr":
            return [["hr"]]
        case "image":
            return [["span.muted", f"[image: {token.content}] ({token.attrs['src']})"]]
        case "address":
            return [["span.muted", *marked(f" ({token.content})", marker)]] if token.content else []
    return marked(token.content, marker)


def _code(code: str, info: str, marker: Marker) -> Iterator[Node]:
    language = info.strip().partition(" ")[0].lower()
    if language not in _LANGUAGES or len(code) > _LONGEST_COLOURED:
        yield from marked(code, marker)
        return
    lexed = get_lexer_by_name(language, stripnl=False, ensurenl=False).get_tokens(code)
    for colour, run in groupby(lexed, lambda each: _colour(tuple(each[0]))):
        nodes = marked("".join(text for _, text in run), marker)
        yield from [[f"span.{colour}", *nodes]] if colour else nodes


def _colour(kind: tuple[str, ...]) -> str:
    """A kind of token is a path, such as Literal, String, Double."""
    return next((name.lower() for name in _COLOURED if name in kind), "")
