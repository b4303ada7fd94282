from datetime import date

import pytest

from corecall.memory.records.tasks import Task

TASKS = [
    "Remind me to renew the domain.",
    "Remind me on Friday to call the dentist.",
    "Don't let me forget to pay the gas bill.",
    "Add buy printer ink to my to-do list.",
    "Remind me to renew the home insurance.",
    "Remind me to cancel the free trial.",
    "Remind me to water the plants every week.",
    "Remind me to pay the water bill.",
    "todo: send the slides to Priya",
]


@pytest.fixture
def closed(chat):
    """Says something to a user with all of these tasks, and gives those that it closes."""
    with chat.write() as draft:
        at = draft.now().replace(year=2025, day=1)
        ids = [draft.put(Task(title=title, at=at, origin="captured")).id for title in TASKS]

    def say(text):
        chat.tell(text)
        statuses = [chat.view.get(Task, id).status for id in ids]
        return [(status, n) for n, status in enumerate(statuses) if status != "active"]

    return say


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("I renewed the domain.", 0),
        ("Done, I've just renewed the domain for two years!", 0),
        ("The domain is renewed.", 0),
        ("domain renewed", 0),
        ("The domain renewal is done.", 0),
        ("Called the dentist this morning.", 1),
        ("You can cross off the dentist.", 1),
        ("I finally paid the gas bill, so that's that.", 2),
        ("I bought the ink.", 3),
        ("I took care of the home insurance.", 4),
        ("I cancelled the trial.", 5),
        ("Sent the slides.", 8),
        ("Thanks, I've cancelled it.", 5),
    ],
)
def test_a_report_finishes_its_task(closed, text, task):
    assert set(closed(text)) == {("done", task)}


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("Never mind about the dentist.", 1),
        ("Cancel the reminder about the domain.", 0),
        ("I don't need to water the plants anymore.", 6),
    ],
)
def test_a_task_can_be_called_off(closed, text, task):
    assert closed(text) == [("cancelled", task)]


@pytest.mark.parametrize(
    "text",
    [
        "I haven't renewed the domain yet.",
        "I loved that lamp, so I bought it.",
        "Have I renewed the domain?",
        "I renewed the domain, didn't I?",
        "I need to get the domain renewed.",
        "Once I've renewed the domain I'll tell you.",
        "I renewed the car insurance.",
        "I renewed my passport.",
        "I called the plumber.",
        pytest.param("The dentist called.", marks=pytest.mark.xfail(reason="read as a report")),
        "I checked the domain.",
        "I paid the bill.",
        "I watered the plants.",
        "Don't forget about the dentist.",
        "Done.",
    ],
)
def test_anything_less_leaves_tasks_open(closed, text):
    assert closed(text) == []


def test_the_same_errand_is_one_task_unless_its_day_differs(chat):
    chat.tell("Remind me on Friday to call Ana.", "Can you remind me to call Ana on Friday?")
    assert len(chat.tasks) == 1
    chat.tell("Remind me on Monday to call Ana.")
    assert len(chat.tasks) == 2


def test_a_list_makes_a_task_of_each_item_under_its_date(chat):
    chat.tell("To do by Friday: wash the van, ring the bank, post the parcel tomorrow")
    dues = [task.due for task in chat.view.read(Task)]
    assert dues == [date(2026, 3, 6), date(2026, 3, 6), date(2026, 3, 3)]


def test_bullets_under_a_heading_are_tasks(chat):
    chat.tell("stuff for this week:\n- ring the vet tomorrow\n- clear the loft\nWhat's for tea?")
    dues = {task.title: task.due for task in chat.view.read(Task)}
    assert dues == {"ring the vet tomorrow": date(2026, 3, 3), "clear the loft": date(2026, 3, 6)}


def test_thats_sorted_closes_the_task_just_spoken_of(chat):
    chat.tell("Remind me to renew the domain.", "Remind me to call the dentist.", "Nice day.")
    chat.say("Did you manage to renew the domain?", role="assistant")
    chat.tell("yep, that's sorted")
    assert list(chat.tasks.values()) == ["active", "done"]
    assert chat.tasks["Remind me to renew the domain."] == "done"
