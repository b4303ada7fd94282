import pytest

from corecall import BudgetError
from tests.fakes import called, replied, returned, said, undated

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "abc"}
USE = {"type": "tool_use", "id": "t1", "name": "lookup", "input": {"q": "tea"}}
RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": "green"}
ITEMS = [
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"},
    replied([{"type": "output_text", "text": "Looking."}]) | {"id": "m_1", "phase": "commentary"},
    {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c1", "output": "green"},
]


@pytest.fixture
def user(local_memory):
    return local_memory.user("ada")


def test_anthropic_thinking_is_kept_in_the_current_turn_alone(user):
    user.add(
        [said("Tea?"), replied([THINKING, {"type": "text", "text": " "}, USE]), said([RESULT])]
    )
    context = user.context(format="anthropic", system="Be brief.")
    assert context.system == "Be brief."
    assert undated(context.messages)[1:] == [replied([THINKING, USE]), said([RESULT])]
    assert undated(user.context().messages)[1:] == [
        called("t1", arguments={"q": "tea"}) | {"content": " "},
        returned("t1", "green"),
    ]
    later = undated(user.context("Thanks", format="anthropic").messages)
    cached = RESULT | {"cache_control": {"type": "ephemeral"}}
    assert later[1:3] == [replied([USE]), said([cached])]


def test_results_that_open_a_users_message_stay_with_their_call(user):
    user.add(
        [said("Tea?"), replied([USE]), said([RESULT, {"type": "text", "text": "And coffee?"}])]
    )
    assert [m["role"] for m in undated(user.context().messages)] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]


def test_responses_items_come_back_unaltered_in_the_current_turn(user):
    user.add([said("Tea?"), *ITEMS])
    assert undated(user.context(format="responses").messages) == [said("Tea?"), *ITEMS]
    assert undated(user.context("Thanks", format="responses").messages)[1:-1] == [
        replied([{"type": "output_text", "text": "Looking."}]) | {"phase": "commentary"},
        {"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"},
        ITEMS[-1],
        replied("(ok)"),
    ]


def test_an_image_crosses_between_formats_in_its_place(user):
    url = "data:image/png;base64,AAAA"
    before, after = ({"type": "text", "text": text} for text in ("This:", "Yes?"))
    image = {"type": "image_url", "image_url": {"url": url}}
    user.add(said([before, image, after, {"type": "input_audio", "input_audio": {}}]))
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert undated(user.context(format="anthropic").messages)[0]["content"] == [
        before,
        {"type": "image", "source": source},
        after,
        {"type": "text", "text": "[attachment not shown]"},
    ]
    assert undated(user.context(format="responses").messages)[0]["content"][1]["image_url"] == url
    assert undated(user.context().messages)[0]["content"][1] == image


@pytest.mark.parametrize(
    ("kind", "output"),
    [
        ("computer_call", {"type": "computer_screenshot", "image_url": "data:image/png;base64,AA"}),
        ("shell_call", [{"stdout": "green", "stderr": "", "outcome": {"type": "timeout"}}]),
    ],
)
def test_a_built_in_tools_call_stays_with_its_output(local_memory, kind, output):
    user = local_memory.user("ada")
    call = {"type": kind, "id": "x", "call_id": "b1", "action": {"commands": ["ls"]}}
    answer = {"type": f"{kind}_output", "call_id": "b1", "output": output}
    user.add([said("Look"), *ITEMS[:2], call])
    assert call not in undated(user.context(format="responses").messages)
    user.add([answer, call | {"call_id": "b2"}, answer | {"call_id": "b2"}])
    assert undated(user.context(format="responses").messages)[1:] == [
        m.body for m in user.history()[1:]
    ]
    roles = [message["role"] for message in undated(user.context().messages)]
    assert roles == ["user", "assistant", "tool", "assistant", "tool"]


def test_documents_given_as_text_are_kept_and_counted(local_memory):
    user, text = local_memory.user("ada"), "tea " * 3000
    found = {"type": "search_result", "content": [{"type": "text", "text": text}]}
    for part in (found, {"type": "document", "source": {"type": "text", "data": text}}):
        assert text in str(user.context(said([part]), format="anthropic").messages)
        with pytest.raises(BudgetError):
            user.context(said([part]), format="anthropic", budget=2000)
