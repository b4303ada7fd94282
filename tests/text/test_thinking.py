import pytest

from corecall.text.thinking import answer


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>Maybe 4.</think>\n\nFive.", "Five."),
        ("\n<thinking>Maybe 4.</thinking><think></think>Five.", "Five."),
        ("Maybe 4.\n</think>\n\nFive.", "Five."),
        ("Maybe 4.</think>Five.", "Five."),
        ("Maybe 4\n</think>Five.", "Five."),
        ("[THINK]Maybe 4.[/THINK]Five.", "Five."),
        ("<think>Maybe 4, or", ""),
        ("[THINK]Maybe 4, or", ""),
    ],
)
def test_thinking_is_no_part_of_the_answer(reply, expected):
    assert answer(reply) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "  Five.",
        "Strip <think>this</think>\nfirst.",
        "Split at </think> first.",
        "Remove `.*?</think>\\s*` first.",
        'Call split("</think>") first.',
        "Mistral ends it with [/THINK].",
        "```\n</think>\n```",
    ],
)
def test_a_tag_that_is_only_mentioned_stays(reply):
    assert answer(reply) == reply
