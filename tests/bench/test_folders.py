"""BEAM and MemoryCode, in the layouts in which they are published. The talk is invented."""

import pytest

from corecall import InputError
from corecall.bench.data import DataSet
from corecall.bench.histories import letters_only
from tests.bench.samples import write


def test_a_beam_folder(tmp_path):
    (asked := tmp_path / "7" / "probing_questions").mkdir(parents=True)
    turn = {"id": 0, "role": "user", "content": "The kiln is hired. ->-> 1,1"}
    first = [turn | {"time_anchor": "May-03-2024"}, {"id": 1, "role": "assistant", "content": "Ok"}]
    later = [{"id": 2, "role": "user", "content": "We bought the kiln."}]
    batches = [{"batch_number": n, "turns": [turns]} for n, turns in enumerate((first, later))]
    chat = write(asked.parent, batches, "chat.json")
    sources = {"original_info": [0], "updated_info": [[2], 99]}
    probes = {
        "abstention": [{"question": "Who sold it?"}],
        "knowledge_update": [{"question": "Whose kiln?", "source_chat_ids": sources}],
    }
    write(asked, probes, "probing_questions.json")

    [history] = data = DataSet(tmp_path, None)
    [question] = history.questions
    assert (question.kind, data.unscorable) == ("knowledge-update", 1)
    assert question.evidence == [
        letters_only("The kiln is hired."),
        letters_only("We bought the kiln."),
    ]
    assert [str(session.at.date()) for session in history.sessions] == ["2024-05-03"] * 2
    with pytest.raises(InputError, match="Give its folder"):
        DataSet(chat, None)


def test_a_memorycode_folder_asks_for_the_rule_in_force(tmp_path):
    def meeting(prefix, words):
        return {
            "text": f"Noor: Morning.\n\n**Ivo:** Hello. {words} Questions?\n\nNoor: None.",
            "topic": ["lunch", f"always start table names with '{prefix}'"],
            "session_eval_query": ["schema for a library"],
        }

    dialogue = {
        "context": {"mentor": "Ivo", "mentee": "Noor"},
        "instructions": [[[3, 0]], [-1], [[3, 1]]],
        "sessions": [
            meeting("t_", "Please start table names with 't_'."),
            {"text": "Ivo: Lunch is at one.", "topic": ["lunch"], "session_eval_query": []},
            meeting("tb_", "From today, table names start with 'tb_', please."),
        ],
    }
    write(tmp_path, dialogue, "dialogue_1.json")
    [history] = DataSet(tmp_path, None)
    [question] = history.questions
    assert [m["role"] for m in history.sessions[0].messages] == ["assistant", "user", "assistant"]
    assert (question.text, question.kind) == ("Write a schema for a library.", "changed-rule")
    assert question.evidence == [letters_only("table names start with tb_")]
