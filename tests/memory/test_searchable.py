import json

import pytest

from corecall.memory.records import content
from corecall.memory.records.searchable import searchable
from tests.fakes import called, replied, returned, said

NOISE = "".join(f"compiling unit {n}\n" for n in range(3000))


def text_of(body):
    return searchable(content.read(body))


def test_a_call_reads_as_its_name_and_arguments():
    arguments = {"command": ["sh", "-c", "make\ntest"], "env": {"CI": True}}
    assert text_of(called("c", name="shell", arguments=arguments)) == (
        "called shell(command: [sh -c make\ntest], env: [CI: true])"
    )


@pytest.mark.parametrize("arguments", ["*** Begin Patch", "[" * 100_000, "", "null"])
def test_arguments_need_not_be_a_json_object(arguments):
    call = {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": arguments}
    assert text_of(call).startswith(f"called patch({arguments[:20]}")


def test_a_long_argument_does_not_push_out_a_short_one():
    text = text_of(called("c", arguments={"old": NOISE, "path": "src/tax.py", "new": NOISE}))
    assert "path: src/tax.py" in text
    assert len(text) < 2500


@pytest.mark.parametrize("wrap", [str, lambda log: json.dumps({"stdout": log, "code": 2})])
def test_a_long_result_keeps_its_start_its_errors_and_its_end(wrap):
    log = f"Building shop\n{NOISE}error: tax.c has no main\n{NOISE}Gave up after 9s"
    text = text_of(returned("c", wrap(log)))
    assert "Building shop" in text
    assert "\nerror: tax.c has no main\n" in text
    assert "Gave up after 9s" in text
    assert len(text) < 2000


@pytest.mark.parametrize(
    "line",
    [
        "[error] upstream closed",
        '{"level":"error","msg":"disk full"}',
        "level=error msg=full",
        "3:1  error  tax is not defined  no-undef",
        "E   assert 1 == 2",
    ],
)
def test_an_error_line_is_kept_in_the_form_of_any_common_tool(line):
    text = text_of(returned("c", f"{NOISE}{line}\nlevel=info error_count=0\n{NOISE}"))
    assert f"\n{line}\n" in text
    assert "level=info" not in text


def test_colour_hides_neither_an_error_nor_a_secrets_name():
    log = f"{NOISE}\x1b[1;31merror\x1b[0m: bad \x1b[31m\x1b[KTOKEN\x1b[m\x1b[K=abc\n{NOISE}"
    assert "\nerror: bad TOKEN=[secret]\n" in text_of(returned("c", log))


def test_any_number_of_errors_is_indexed_at_a_bounded_size():
    log = "".join(f"ERROR in {chr(0x4E00 + n) * 400}\n" for n in range(3000))
    assert len(text_of(returned("c", log))) < 4000


def test_secrets_in_calls_and_results_are_left_out():
    arguments = {"password": "open sesame", "command": "TOKEN=abc123 ./deploy"}
    assert text_of(called("c", name="run", arguments=arguments)) == (
        "called run(password: [secret], command: TOKEN=[secret] ./deploy)"
    )


@pytest.mark.parametrize("after", range(585, 605, 4))
def test_a_cut_does_not_part_a_secret_from_its_name(after):
    assert "zz" not in text_of(returned("c", f"{NOISE}api_key={'z' * 30} {'.' * after}"))


def test_only_a_model_thinks():
    words = "<think>Is it 4?</think>Five."
    assert (text_of(replied(words)), text_of(said(words))) == ("Five.", words)
