"""Takes passwords and keys out of commands, files and logs, and leaves the rest readable.

`secrets.has_secret` judges a sentence, and errs towards yes. That would cost a log its commit
hashes and ids, so these patterns ask for more: a secret's name, its place, or its shape.
"""

import re

from corecall.text.colour import uncoloured

MARK = "[secret]"

# What may follow a name that surely is a secret's, as in DB_PASSWORD_PROD or API_KEY_2.
_WHICH = r"""(?: [_-]? (?: \d{1,3} | v\d | prod(?:uction)? | dev(?:elopment)? | stag(?:e|ing)
    | test | qa | uat | live | local | sandbox | old | new | primary | secondary ) ){1,2}"""
_NAME = rf"""(?: (?:password|secret|api[_-]?key|(?-i:TOKEN|_KEY|_PASS)) {_WHICH}
    | pass(?:word|wd|phrase|code) | (?<![a-z])(?:pass|pwd|pin|cvv|cvc|otp|auth)
    | secret | token | credentials? | cookie | authorization | signature | (?<=[?&])(?:sig|key)
    | (?:api|access|private|secret|account|signing|encryption|licen[cs]e|master|app)[ _-]?key
    | (?-i:_KEY) | secret_key_base | card[ _-]?number )"""
# A value that starts with "$", "<" or "{" only says where the secret is kept.
_LITERAL = r"""(?![$<{\[(=]|["'][$<{"']|(?:true|false|null|none|str|string|int)\b)"""
# An "&" ends a bare value only before another field or command.
_VALUE = rf"""{_LITERAL} (?P<secret> "[^"\n]{{1,400}}" | '[^'\n]{{1,400}}' | \\"[^"\n]{{1,400}}"
    | [^\s"'&,;)]++ (?: &(?![\w.%\[\]-]{{1,40}}=|amp;) [^\s"'&,;)]++ )*+ )"""
_QUOTE = r"""(?:\\?["'])"""
_QUOTED_VALUE = rf"[ \t]{{0,8}} (?={_QUOTE}) {_VALUE}"
_WHOLE_NAME = rf"[\w.:-]{{0,60}}?{_NAME}"
# Between two fields. A listing may number its lines, and JSON escapes their ends.
_BETWEEN = r"(?: [\s\d,→:|+] | \\[nrt] ){1,80}+"

# In each, the group `secret` is what goes. Every repeat before it is bounded, to keep them linear.
_PATTERNS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        # A private key, to its end or to the end of the text.
        r"(?s)(?P<secret> -----BEGIN[ A-Z]{0,20}PRIVATE\ KEY .*? (?:-----END[ A-Z]{0,40}-----|\Z))",
        r"\b(?:[Bb]earer|Basic|[Aa]uthorization:\ [Tt]oken)\ (?![$<{])(?![a-z]+\b)"
        r"(?P<secret> [\w.~+/=-]{8,} )",
        r"(?i)\bcookie:\ (?P<secret> [^\s=]{1,80}=[^\n\"']+ )",
        # A whole line of a .env file, whose value may hold any punctuation.
        rf"""(?im)^(?-i:(?=[A-Z\d_]{{1,80}}=)){_WHOLE_NAME}= {_LITERAL}
            (?P<secret> [^\s"']\S*+ ) (?=\r?$)""",
        # password: str = "...", environ["API_KEY"] = "..."
        rf"""(?i){_NAME} (?: :\ ?[\w.\[\]<>&?]{{1,40}}+ (?:\ ?\|\ ?\w{{1,20}}+){{0,2}}
            | {_QUOTE}\] ) [ \t]{{0,8}} = {_QUOTED_VALUE}""",
        # DB_PASSWORD=..., "apiKey": "...", token: ...
        rf"""(?i){_NAME} \\?["']? [ \t]{{0,8}} (?:=>|:=|[:=]) [ \t]{{0,8}}
            (?!bearer\ |basic\ ) {_VALUE}""",
        # define("DB_PASSWORD", "..."), getenv("API_KEY", "...")
        rf"""(?i)(?:define|env|environ\.\w{{1,10}}|[gs]etProperty) \(\ ?
            {_QUOTE}{_WHOLE_NAME}{_QUOTE} , {_QUOTED_VALUE}""",
        # A name and its value as two fields, as Kubernetes has them.
        rf"""(?i)(?:name|key) {_QUOTE}? \ ?[:=]\ ? {_QUOTE}?{_WHOLE_NAME}{_QUOTE}? {_BETWEEN}
            {_QUOTE}? value {_QUOTE}? \ ?[:=] [ \t]{{0,8}} {_VALUE}""",
        # <password>...</password>
        rf"(?i)<(?P<tag>{_WHOLE_NAME})> {_LITERAL} (?P<secret> [^<\n]{{1,400}}+ ) </(?P=tag)>",
        # A Dockerfile's ENV, and a .netrc file.
        rf"(?i)(?:\b|(?<=\\n))(?-i:ENV) [ \t]{{1,8}} {_WHOLE_NAME} [ \t]{{1,40}} {_VALUE}",
        rf"""machine\ (?: [\w.-]{{1,100}}+ {_BETWEEN} login\ [^\s\\]{{1,100}}+
                | [\w-]{{1,63}}+\.[\w.-]{{1,100}}+ )
            {_BETWEEN} password [ \t]{{1,8}} {_LITERAL} (?P<secret> "[^"\n]{{1,400}}" | \S+ )""",
        # --password ..., IDENTIFIED BY '...', aws configure set aws_secret_access_key ...
        rf"(?i)(?<!\S)(?:--|set\ )[\w.-]{{0,30}}?{_NAME}\ (?!-){_VALUE}",
        rf"(?i)\b(?:password|identified\ by)\ (?=['\"]|is\ \S*\d)(?:is\ )?{_VALUE}",
        rf"\b(?:mysql\w*|mariadb|sshpass|docker\ login)\b[^\n|;&]{{0,200}}?\ -p\ ?(?!-){_VALUE}",
        rf"\bredis-cli\b[^\n|;&]{{0,200}}?\ -a\ {_VALUE}",
        r"""\bcurl\b[^|;&]{0,400}?\ (?:-u|--user)[ =]?["']?[^\s:]{1,80}:(?P<secret> [^\s"'$]+ )""",
        r"://[^\s/:@]{0,64}:(?!\$)(?P<secret> [^\s/]{1,128} )@",
        # Keys that their issuers give a prefix, and JSON web tokens.
        r"""\b(?P<secret> (?:[spr]k[-_](?=[\w-]{0,40}[A-Z\d])|gh[pousr]_|github_pat_|glpat-
                |xox[a-z]-|whsec_|AIza)[\w-]{12,}
            | (?:hf|npm|gsk)_[A-Za-z0-9]{20,} | (?:AKIA|ASIA)[A-Z0-9]{12,} | eyJ[\w.-]{20,} )""",
        r"(?<![\w-])(?P<secret> \d{3}-\d\d-\d{4} | [3-6]\d{3}(?:[ -]\d{4}){3} )(?![\w-])",
    )
]
_ENDS_IN_NAME = re.compile(rf"{_NAME}$", re.VERBOSE | re.IGNORECASE)
_LONG_RUN = re.compile(r"[A-Za-z0-9+]{32,}")
_CHANGE_OF_CASE = re.compile(r"[a-z][A-Z]|[A-Za-z]\d")


def redact(text: str) -> str:
    """The text with `MARK` in place of each secret. Colours go, as they may split a name."""
    text = uncoloured(text)
    for pattern in _PATTERNS:
        text = pattern.sub(_without_secret, text)
    return _LONG_RUN.sub(lambda run: MARK if _looks_random(run[0]) else run[0], text)


def names_secret(name: str) -> bool:
    """Whether a field with this name, such as "db_password", holds a secret."""
    return _ENDS_IN_NAME.search(name) is not None


def _without_secret(found: re.Match[str]) -> str:
    start, end = found.span("secret")
    return found.string[found.start() : start] + MARK + found.string[end : found.end()]


def _looks_random(run: str) -> bool:
    """A hash has one letter case, and a long name in camel case changes case seldom."""
    mixed = not (run.islower() or run.isupper() or run.isalpha())
    return mixed and 4 * len(_CHANGE_OF_CASE.findall(run)) > len(run)
