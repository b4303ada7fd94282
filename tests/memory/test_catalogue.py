"""A user's statements are listed again only when one of them has changed."""

from corecall.handles.owner import stream_of
from corecall.memory import catalogue
from tests.fakes import replied


def test_the_catalogue_follows_each_change_and_no_other_event(user, monkeypatch):
    catalogues, listings, listed = catalogue.Catalogues(), [], catalogue._listed
    monkeypatch.setattr(catalogue, "_listed", lambda *given: listings.append(1) or listed(*given))

    def held(view=None):
        return [
            each.text for each in catalogues.of(view or stream_of(user).view()).statements.values()
        ]

    item = user.correct("Tea, not coffee.")
    earlier = stream_of(user).view()
    assert held() == ["Tea, not coffee."]
    user.add(replied("Noted."))
    assert (held(), len(listings)) == (["Tea, not coffee."], 1)
    user.remove(item)
    assert held() == []
    assert held(earlier) == ["Tea, not coffee."]
    assert held() == []
