import csv
import io
from datetime import UTC, datetime

import pytest

from corecall.errors import InputError
from tests.transfer.samples import FIXTURES, contents, essence, fixture, read

CLEAN = fixture("chat.csv")
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def test_the_clean_file():
    entries, _ = read(FIXTURES / "chat.csv")
    assert contents(entries[:4]) == [
        "The boiler shows F28, again.",
        'Hold "reset" for five seconds.\nDid the flame come back?',
        "yes",
        "yes",
    ]
    assert entries[0].at == datetime(2025, 3, 4, 9, 30, tzinfo=UTC)
    assert [entry.session for entry in entries] == ["boiler"] * 4 + ["café"] * 2
    assert len({entry.id for entry in entries}) == 6


SAVED = {
    "semicolons": "sep=;\n" + table(ROWS, delimiter=";"),
    "tabs": table(ROWS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "title": '[Draft] Chats, 5" tall\n\nExported by,me\n' + CLEAN,
    "blank rows": table([ROWS[0], [], *ROWS[1:3], ["", " ", ""], *ROWS[3:]]),
    "other names": table([["Created At", "Conversation ID ", "SENDER", "Text"], *ROWS[1:]]),
    "other roles": CLEAN.replace(",user,", ", Human ,").replace(",assistant,", ",AI,"),
    "reversed": table([[*reversed(row), ""] for row in ROWS]),
    "trailing spaces": table(ROWS, lineterminator=" \n"),
    "joined": table([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "date and time": table(
        [["Date", *ROWS[0]], *([*row[0].split(), *row[1:]] for row in ROWS[1:])]
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_other_ways_of_saving_read_like_the_clean_file(way, save):
    assert essence(read(save(SAVED[way]))[0]) == essence(read(FIXTURES / "chat.csv")[0])


def test_what_is_left_out_is_counted(save):
    _, reading = read(save("Chats\nrole,content,mood\nuser,hi,calm\nuser,,\n"))
    assert reading.skipped == {"empty": 1}
    assert reading.notes == {
        "lines above the header": 1,
        "cells in the column 'mood' left out": 1,
    }


def test_options_name_columns_and_roles(save):
    path = save("Wer;Was;User\nAda;Hallo;x\n")
    with pytest.raises(InputError, match=r"'Wer', 'Was'.*--column role="):
        read(path)
    columns = {"role": "wer", "content": "was", "user": ""}
    (entry,), _ = read(path, columns=columns, roles={"ada": "user"}, session="s")
    assert entry.message == {"role": "user", "content": "Hallo"}
    assert (entry.session, entry.user) == ("s", None)
    with pytest.raises(InputError, match="no column 'Wann'"):
        read(path, columns={**columns, "time": "Wann"})


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("user,one, two", "has 2 columns but this row has 3"),
        ("user", "has 2 columns but this row has 1"),
        ('user,"never closed\nuser,next', "quotation mark"),
        ('user,"Yes" she said', "quotation mark"),
        (",no role", "has no role"),
    ],
)
def test_a_broken_row_is_never_misread(row, problem, save):
    path = save(f'role,content\nuser,"two\nlines"\n{row}\n')
    with pytest.raises(InputError, match=f"line 4: .*{problem}.*--skip-broken"):
        read(path)
    entries, reading = read(path, skip_broken=True)
    assert (contents(entries), reading.skipped) == (["two\nlines"], {"broken": 1})


def test_two_columns_of_one_name_are_refused(save):
    with pytest.raises(InputError, match="two columns are called"):
        read(save("role,content,Content\nuser,a,b\n"))


def test_a_long_cell_is_read_up_to_the_limit(save, monkeypatch):
    path = save(f"role,content\nuser,{'x' * 2_000_000}\n")
    assert contents(read(path)[0]) == ["x" * 2_000_000]
    monkeypatch.setattr("corecall.transfer.readers.tables.MAX_ROW", 1_000_000)
    with pytest.raises(InputError, match="line 2: this row is past the limit"):
        read(path)


def test_dates_in_a_column_of_an_unknown_name_are_not_left_out_unasked(save):
    path = save("role,content,App,Logged on\nuser,Hello,3.11.12,2025-03-04 09:30\n")
    with pytest.raises(InputError, match=r"line 2: .*--column 'time=Logged on'"):
        read(path, skip_broken=True)
    assert read(path, columns={"time": "Logged on"})[0][0].at.hour == 9
    assert read(path, columns={"time": ""})[0][0].at is None


@pytest.mark.parametrize(
    "header",
    ["Questions,Answers", "User,ChatGPT", "human_input,gpt_response", "query,Generated answer"],
)
def test_an_exchange_is_known_by_a_speaker_and_a_noun(header, save):
    assert contents(read(save(f"{header}\nWhy?,Because.\n"))[0]) == ["Why?", "Because."]


def test_chats_of_one_instant_are_turned_round_only_if_they_get_older(save):
    def table(*days):
        rows = ["a,{0},AI,4", "a,{0},Human,3", "b,{1},AI,2b", "b,{1},AI,2a", "b,{1},Human,1"]
        return save("\n".join(["Conversation,Time,Author,Message", *rows]).format(*days))

    assert contents(read(table("2026-03-05", "2026-03-04"))[0]) == ["1", "2a", "2b", "3", "4"]
    assert contents(read(table("2026-03-04", "2026-03-05"))[0]) == ["4", "3", "2b", "2a", "1"]
