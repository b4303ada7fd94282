"""Recognises passwords and keys, which must never be repeated in every prompt."""

import re

_NAMED = re.compile(
    r"""(?<![a-z])(?:pass(?:word|wd|code|phrase)s?|pwd?|secret|credentials?|cvv|cvc|ssn|otp
        |token|(?:api|access|private|secret|licen[cs]e|ssh|recovery|product|encryption|wi-?fi
            |network|wpa2?)[ _-]?key
        |(?:(?<=my\ )|(?<=the\ )|(?<=card\ ))pin|pin(?=\W{0,3}(?:is|code|number|\d))
        |(?:seed|recovery)\ phrase|social\ security
        |(?:door|alarm|gate|safe|security|access|backup|recovery|2fa|verification)\ code
    )(?![a-z])""",
    re.VERBOSE,
)
# These name a secret without giving one: "never print passwords in logs".
_GIVES_VALUE = re.compile(
    r"\b(?:is|was|are|be|to|as|now|not|it's|its)\b|'s\b|[:=\"'`]|\d|^\W*(?!to(?:day|morrow)|manager)\w+\W*$"
)
_USED_AS = re.compile(r"\b(?:as|for|is) (?:the|my|our|your) (?:\w+ ){0,2}$")
_SHAPED = re.compile(
    r"""\b(?:sk|pk|rk)[-_][\w-]{8}|\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_)[\w-]{8}
        |\b(?:AKIA|ASIA)[A-Z0-9]{8}|\bAIza[\w-]{8}|\beyJ[\w-]{10}|-----BEGIN|[Bb]earer\ \S{12}
        |://[^\s/:@]{1,64}:[^\s/@]{1,128}@
        |\b\d{3}-\d\d-\d{4}\b|\b(?:\d[ -]?){14,18}\d\b""",
    re.VERBOSE,
)
_LOGIN = re.compile(r"\b(?:log ?in|logon|sign[ -]in|authenticate|(?:the|my|this) key)\b")
_LETTERS_AND_DIGITS = re.compile(r"(?<!\S)(?=\S*[a-z])(?=\S*\d)(?!oauth|\S+@\w+\.)\S{7}")
_LONG_RUN = re.compile(r"[A-Za-z0-9+=]{16,}")
_CHANGE_OF_CLASS = re.compile(r"[A-Za-z]\d|\d[A-Za-z]")


def has_secret(text: str) -> bool:
    """Errs towards yes: a statement missed can be recalled, and a leaked key cannot be unsent."""
    lower = text.lower()
    for name in _NAMED.finditer(lower):
        before, after = lower[max(name.start() - 60, 0) : name.start()], lower[name.end() :][:80]
        if _GIVES_VALUE.search(after) or _USED_AS.search(before):
            return True
    if _SHAPED.search(text) or (_LOGIN.search(lower) and _LETTERS_AND_DIGITS.search(lower)):
        return True
    return any(len(_CHANGE_OF_CLASS.findall(run)) >= 2 for run in _LONG_RUN.findall(text))
