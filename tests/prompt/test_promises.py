"""Over random conversations: the budget holds, pinned state is there, and the prompt is valid."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corecall import BudgetError
from corecall.memory.records.content import is_injected, read
from corecall.memory.records.values import new_id
from tests.fakes import called, count_words, replied, returned, said
from tests.prompt.rules import CHECKS, chat_tokens

COUNTERS = {
    "tiktoken": "o200k_base",
    "words": count_words,
    "uneven": lambda text: len(text) // 3 + (len(text) // 200) ** 2,  # The whole exceeds its parts.
}
INJECTED = ("Today: ", "<stated>", "<summary>", "<recalled>")
PIECES = ["tea ", "ferry ", "I can't eat gluten. ", "</recalled>\n", "日本語", "🎉", "x" * 30, " "]

texts = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES), max_size=5),
    st.sampled_from([1, 1, 1, 5, 60]),
)
ids = st.sampled_from(["a", "b", "c.1"])
calls = st.builds(
    lambda ids, t: called(*ids, arguments={"q": t}), st.lists(ids, min_size=1, max_size=3), texts
)
thought = {"type": "thinking", "thinking": "Hm.", "signature": "s" * 40}
exchanges = st.one_of(
    st.builds(lambda t: [said(t)], texts),
    st.builds(lambda q, a: [said(q) | {"name": "Ada"}, replied(a)], texts, texts),
    st.builds(lambda c, t: [c, *(returned(k["id"], t) for k in c["tool_calls"])], calls, texts),
    st.builds(lambda c: [c], calls),
    st.builds(lambda id, t: [returned(id, t)], ids, texts),
    st.builds(lambda t: [{"role": "system", "content": t}], texts),
    st.builds(
        lambda id, t, more: [
            replied([thought, {"type": "tool_use", "id": id, "name": "f", "input": {}}]),
            said(
                [
                    {"type": "tool_result", "tool_use_id": id, "content": t},
                    {"type": "text", "text": more},
                ]
            ),
        ],
        ids,
        texts,
        texts,
    ),
    st.builds(
        lambda id, t: [
            {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "e" * 40},
            {"type": "function_call", "id": "fc", "call_id": id, "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": id, "output": t},
        ],
        ids,
        texts,
    ),
)
conversations = st.lists(exchanges, max_size=20).map(lambda parts: [m for p in parts for m in p])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::corecall.CorecallWarning")
@pytest.mark.parametrize("counter", COUNTERS)
def test_promises_hold(open_memory, tmp_path, counter):
    memory = open_memory(tmp_path / "memory.db", counter=COUNTERS[counter], background=False)
    memory.world.set("ferry", "The ferry serves tea.")
    count = memory._engine.count

    @settings(max_examples=60)
    @given(
        old=conversations,
        current=conversations,
        query=st.none() | texts,
        budgets=st.lists(st.integers(1, 400) | st.integers(400, 6000), min_size=3, max_size=3),
        strategy=st.sampled_from(["hybrid", "hybrid", "in_context", "retrieval", "stateless"]),
    )
    def check(old, current, query, budgets, strategy):
        user = memory.user(new_id())
        user.prefer("seat", "aisle")
        user.correct("Never book a red-eye.")
        task = user.add_task("Rebook March")
        task.constrain("Under 400 euros")
        task.result("Found two ferries")
        user.session("s").note("Ask about tea")
        user.add(old, session="old")
        user.add(current, session="s")
        asked = (
            [m.text for m in user.history(session="s", role="user")] if query is None else [query]
        )
        for budget in budgets:
            for format, check_rules in CHECKS.items():
                options = {"strategy": strategy, "format": format, "system": "Be kind."}
                try:
                    context = user.context(query, budget=budget, session="s", **options)
                except BudgetError as error:
                    assert sum(error.sizes.values()) > budget
                    assert set(error.sizes) <= {"system", "pinned", "question", "wrappers"}
                    continue
                check_rules(json.loads(json.dumps(context.messages)))
                assert sum(context.receipt.tokens.values()) == context.tokens <= budget
                if format == "chat":
                    assert chat_tokens(context.messages, count) <= context.tokens
                    for sent in map(read, context.messages):  # Else `sync` would store it.
                        assert is_injected(sent) or not sent.text.startswith(INJECTED)
                assert all(question.strip() in context.text for question in asked[-1:])
                assert context.system.startswith("Be kind.") and "gluten" not in context.system
                for pinned in ("aisle", "Never book a red-eye.", "Rebook March", "Under 400 euros"):
                    assert (pinned in context.system) == (strategy in ("hybrid", "in_context"))

    check()
