"""Tiny invented records in each format, and settings that need no model."""

import json

from tests.fakes import ToyEmbedder, count_words, replied, said


def quick(*, capture=True, **options):
    fakes = {"embedder": ToyEmbedder(), "counter": count_words, "capture": capture}
    return {"options": fakes, "cache": False, "retention": False} | options


def write(folder, value, name="data.json"):
    (path := folder / name).write_text(json.dumps(value, indent=1), "utf-8")
    return path


def own(id="ada"):
    filler = [said(f"Crate {n} went out on the early van.") for n in range(30)]
    return {
        "id": id,
        "sessions": [
            {
                "id": "monday",
                "at": "2026-03-02T09:30Z",
                "messages": [
                    {"id": "key", **said("The spare key is in locker 4471.")},
                    replied("Noted. The gate code is 9020, and it changes in June."),
                ],
            },
            {
                "id": "tuesday",
                "at": "2026-03-03",
                "messages": [*filler, {"id": "tea", **said("Zoë drinks rooibos.")}],
            },
        ],
        "questions": [
            {"question": "Where is the spare key?", "evidence": ["key"], "answer": "Locker 4471"},
            {
                "question": "What is the gate code, and what does Zoë drink?",
                "kind": "several",
                "evidence": ["tea"],
                "quotes": ["the gate code is 9020"],
            },
        ],
    }


def locomo():
    def turn(speaker, id, text, **more):
        return {"speaker": speaker, "dia_id": id, "text": text, **more}

    return {
        "sample_id": "conv-1",
        "conversation": {
            "speaker_a": "Ines",
            "speaker_b": "Kofi",
            "session_10_date_time": "12:05 am on 1 June, 2024",
            "session_10": [turn("Ines", "D10:1", "I sold the kayak.")],
            "session_2_date_time": "3:40 pm on 9 May, 2024",
            "session_2": [
                turn("Kofi", "D2:1", "Look at this!", blip_caption="a red bicycle"),
                turn("Ines", "D2:2", "I bought a kayak."),
            ],
            "session_11_date_time": "1:00 pm on 2 June, 2024",
        },
        "qa": [
            {"question": "Kayak?", "answer": 2024, "evidence": ["D:2:2; D10:01"], "category": 1},
            {
                "question": "The photo?",
                "answer": "A bike",
                "evidence": ["D2:1", "D"],
                "category": 4,
            },
            {"question": "Lost?", "answer": "Yes", "evidence": ["D7:7"], "category": 2},
            {"question": "Kofi's kayak?", "evidence": ["D2:2"], "category": 5},
        ],
    }


def longmemeval(id="q1"):
    return {
        "question_id": id,
        "question_type": "single-session-user",
        "question": "What colour is my van?",
        "question_date": "2024/05/20 (Mon) 08:15",
        "answer": "Green",
        "answer_session_ids": ["answer_1"],
        "haystack_session_ids": ["answer_1", "other", "other"],
        "haystack_dates": ["2024/05/21 (Tue) 10:00", *["2024/05/01 (Wed) 23:59"] * 2],
        "haystack_sessions": [
            [{**said("My van is green."), "has_answer": True}, replied("")],
            [{**said("Name a river."), "has_answer": False}],
            [],
        ],
    }
