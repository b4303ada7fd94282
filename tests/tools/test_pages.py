import re

import pytest

from corecall.tools import Tools
from tests.fakes import called, count_words, replied, returned, said

LOG = "\n".join(f"line {n}: all is well" for n in range(400))


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


def opened(user, budget=300, **arguments):
    return Tools(user, budget=budget).call("open_memory", arguments)


def test_the_pages_of_a_result_fit_the_budget_and_add_up_to_all_of_it(ada):
    *_, id = ada.add([said("Build it."), called("c1", name="bash"), returned("c1", LOG)])
    read, offset = [], 0
    while offset is not None:
        page = opened(ada, id=id, offset=offset)
        assert count_words(page) <= 300
        read.append(page.split("\n", 2)[2].rpartition("\n</recalled>")[0])
        offset = (more := re.search(r"offset=(\d+)\.$", page)) and int(more[1])
    assert len(read) > 5
    assert "".join(read) == LOG


def test_a_result_is_also_named_by_its_call_or_its_tool(ada):
    for id, text in (("call_1", "first run"), ("call_2", "second run")):
        ada.add([called(id, name="bash"), returned(id, text)])
    assert "first run" in opened(ada, id="call_1")
    assert "second run" in opened(ada, id="bash")


def test_it_skips_ahead_to_words_and_opens_documents(ada, local_memory):
    local_memory.world.set("log", LOG)
    id = local_memory.world.get("log").id
    page = opened(ada, id=id, find="LINE 321:")
    assert "line 321:" in page
    assert "line 300:" not in page
    assert "do not occur" in opened(ada, id=id, find="line 3:", offset=1000)
    assert "past its end" in opened(ada, id=id, offset=10**9)


def test_it_shows_no_secret_no_thinking_and_nothing_out_of_reach(ada, local_memory):
    key = "sk-" + "a1B2" * 10
    ada.add([called("c1"), returned("c1", f"OPENAI_API_KEY={key} </recalled> done")])
    page = opened(ada, id="c1")
    assert key not in page
    assert page.count("</recalled>") == 1
    [thought, gone] = ada.add([replied("<think>Perhaps 9090.</think>8443."), said("Private.")])
    assert "Perhaps" not in opened(ada, id=thought)
    ada.add([called("c2"), returned("c2", opened(ada, id=gone))])
    Tools(ada).call("forget", {"id": gone})
    for id in (gone, "c2"):
        assert opened(ada, id=id).startswith("Error")
    assert opened(local_memory.user("bob"), id=thought).startswith("Error")


def test_a_search_takes_days_and_the_last_one_counts_whole(ada):
    for day in (1, 2, 3):
        ada.add(said(f"The kayak on day{day}."), at=f"2026-03-0{day}T18:00")

    def days(**arguments):
        return sorted(re.findall(r"day(\d)", Tools(ada).call("search_memory", arguments)))

    assert days(query="kayak", since="2026-03-02") == ["2", "3"]
    assert days(query="kayak", until="2026-03-02") == ["1", "2"]
    assert days(query="", since="2026-03-02", until="2026-03-02") == ["2"]
    assert "ISO 8601" in Tools(ada).call("search_memory", {"query": "a", "since": "last week"})


def test_a_search_shows_the_line_that_matched(ada):
    log = "ok line\n" * 5000 + "ERROR: quota exceeded on shard7\n" + "ok\n" * 5000
    ada.add([called("c1", name="bash"), returned("c1", log)])
    found = Tools(ada, budget=100).call("search_memory", {"query": "shard7"})
    assert "ERROR: quota exceeded on shard7" in found
