"""One spelling for English words, so that rules need not list the variants."""

import re

_TOKEN = re.compile(r"\w+(?:['+#]+\w*)?|[,:;?!]|(?<=\s)-+(?=\s)|[—–]")

_NEGATED = "do does did is are was were have has had should would could must"
_SPELLINGS = {
    **{f"{verb}n{mark}t": f"{verb} not" for verb in _NEGATED.split() for mark in ("'", "")},
    **dict.fromkeys(("can't", "cant", "cannot"), "can not"),
    **dict.fromkeys(("won't", "wont"), "will not"),
    **dict.fromkeys(("i'm", "im"), "i am"),
    **dict.fromkeys(("i've", "ive"), "i have"),
    **dict.fromkeys(("it's", "its"), "it is"),
    **dict.fromkeys(("that's", "thats"), "that is"),
    **dict.fromkeys(("you're", "youre"), "you are"),
    **dict.fromkeys(("let's", "lets"), "let us"),
    **dict.fromkeys(("what's", "whats"), "what is"),
    **dict.fromkeys(("pls", "plz", "kindly"), "please"),
    **dict.fromkeys(("nope", "nah", "naw", "nuh", "noo", "nooo"), "no"),
    **dict.fromkeys(("-", "--", "—", "–", ";"), ","),
    "i'd": "i would",
    "i'll": "i will",
    "we're": "we are",
    "we've": "we have",
    "we'd": "we would",
    "we'll": "we will",
    "you've": "you have",
    "you'd": "you would",
    "they're": "they are",
    "he's": "he is",
    "she's": "she is",
    "here's": "here is",
    "there's": "there is",
    "name's": "name is",
    "u": "you",
    "ur": "your",
    "wanna": "want to",
    "gonna": "going to",
    "gotta": "have to",
    "favourite": "favorite",
    "spelt": "spelled",
    "okay": "ok",
}


def plain(text: str) -> str:
    """Lower-case words and clause marks, one space apart, with contractions written out."""
    tokens = _TOKEN.findall(text.lower().replace("’", "'"))
    return " ".join([_SPELLINGS.get(token, token) for token in tokens])


def pattern(source: str) -> re.Pattern[str]:
    """Spaces count, but a line break and the indentation after it do not."""
    return re.compile(re.sub(r"\n\s*", "", source))
