import pytest

from corecall.capture.completion import closed_by, reports, same_task
from corecall.capture.own_words import own_sentences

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


def closed(text):
    found = [report for sentence in own_sentences(text) for report in reports(sentence)]
    return [(r.outcome, n) for r in found if (n := closed_by(r, TASKS)) is not None]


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
def test_a_report_finishes_its_task(text, task):
    assert set(closed(text)) == {("done", task)}


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("Never mind about the dentist.", 1),
        ("Cancel the reminder about the domain.", 0),
        ("I don't need to water the plants anymore.", 6),
    ],
)
def test_a_task_can_be_called_off(text, task):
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
        "My sister renewed the domain.",
        "I renewed the car insurance.",
        "I renewed my passport.",
        "I called the plumber.",
        "The dentist called.",
        "I checked the domain.",
        "I paid the bill.",
        "I watered the plants.",
        "Don't forget about the dentist.",
        "Done.",
    ],
)
def test_anything_less_leaves_tasks_open(text):
    assert closed(text) == []


def test_the_same_errand_is_one_task_unless_its_day_differs():
    assert same_task("Remind me to call Ana.", "Please don't let me forget to call Ana!")
    assert same_task("Remind me on Friday to call Ana.", "Can you remind me to call Ana on Friday?")
    assert not same_task("Remind me on Friday to call Ana.", "Remind me on Monday to call Ana.")
