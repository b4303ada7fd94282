"""Looks for many phrases in one long text."""


class Finder:
    """`phrase in finder` is `phrase in text`, but quick for phrases that come in the text's order.

    Each search begins where the last one succeeded, so together they read the text about once.
    """

    def __init__(self, text: str) -> None:
        self._text, self._place = text, 0
        self._answers: dict[str, bool] = {}

    def __contains__(self, phrase: str) -> bool:
        if phrase not in self._answers:
            place = self._text.find(phrase, self._place)
            if place < 0:
                place = self._text.rfind(phrase, 0, self._place + len(phrase))
            self._answers[phrase] = place >= 0
            self._place = self._place if place < 0 else place
        return self._answers[phrase]
