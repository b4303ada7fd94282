import json
import runpy
from xml.etree import ElementTree

import pytest

from corecall import LLM, CorecallError, CorecallWarning, InputError, ModelError
from corecall.bench import run
from corecall.bench.answers import f1
from corecall.bench.figures import share
from tests.bench.samples import locomo, longmemeval, own, quick, write
from tests.fakes import ToyEmbedder, count_words, said
from tests.model_server import ModelServer, Reply


@pytest.fixture
def data(tmp_path):
    return write(tmp_path, own())


class Scripted:
    def __init__(self, prompt, name="mine"):
        self.name, self.prompt, self.histories = name, prompt, []

    def remember(self, sessions):
        self.histories.append(sessions)


class Counting(ToyEmbedder):
    def __init__(self, **options):
        super().__init__(**options)
        self.crates = 0

    def embed(self, texts, *, query=False):
        self.crates += sum("Crate" in text for text in texts)
        return super().embed(texts, query=query)


def stop_at(count):
    def progress(done, total):
        if done == count:
            raise KeyboardInterrupt

    return progress


def test_the_eight_systems_are_told_apart(data):
    report = run(data, budgets=[100, 1000], **quick(capture=False))
    small = {
        r.system: r.mean_recall.value for r in report.rows if (r.budget, r.kind) == (100, None)
    }
    assert small.pop("in_context") < 1
    assert small == {
        **dict.fromkeys(["hybrid", "retrieval", "vectors", "keywords"], 1),
        "stateless": 0,
        "last_turns": 0.25,
    }
    full, last = report.row("full_history"), report.row("last_turns", 100)
    assert (full.all_evidence.value, full.saving, last.all_evidence.value) == (1, 0, 0)
    assert last.saving == pytest.approx(1 - last.tokens / full.tokens)
    assert report.row("last_turns", 100, kind="several").mean_recall.value == 0.5
    assert all(o.tokens <= o.budget and not o.overflow for o in report.outcomes if o.budget)
    reached = {r.system: r.budget for r in report.smallest_budgets if r.kind is None}
    assert [reached[name] for name in ("hybrid", "last_turns", "stateless")] == [100, 1000, None]


def test_a_question_can_continue_a_session(tmp_path):
    history = own()
    history["questions"][0]["session"] = "monday"
    report = run(write(tmp_path, history), budgets=[100], systems=["stateless"], **quick())
    assert [outcome.found for outcome in report.outcomes] == [1, 0]


def test_a_budget_too_small_for_the_question_is_an_overflow(data):
    report = run(data, budgets=[5], systems=["hybrid", "keywords"], **quick())
    assert [(r.overflows, r.mean_recall.value) for r in report.rows if not r.kind] == [(2, 0)] * 2
    assert (report.row("hybrid", 5).tokens, report.row("hybrid", 5).saving) == (None, None)
    assert "Overflows" in report.table() and report.svg()


def test_published_shapes_run_with_their_sessions_out_of_order_or_empty(tmp_path):
    mine = Scripted(lambda request: "")
    data = write(tmp_path, [locomo(), longmemeval()])
    report = run(data, budgets=[200], systems=["hybrid", "vectors", mine], **quick())
    assert report.row("vectors", 200).all_evidence.value == 1
    assert [session.id for session in mine.histories[1]] == ["s1", "s2", "s0"]


def test_a_baseline_spends_its_budget_on_short_messages(tmp_path):
    history = own()
    history["sessions"][1]["messages"][:30] = [said(f"key {n}") for n in range(300)]
    systems = ["vectors", "keywords", "last_turns"]
    report = run(write(tmp_path, history), budgets=[400], systems=systems, **quick())
    assert all(390 < outcome.tokens <= 400 for outcome in report.outcomes[:3])


def test_a_reranker_leaves_the_baselines_alone(data, monkeypatch):
    asked = []

    class Spy:
        def __init__(self, setting, source):
            pass

        def rerank(self, question, matches):
            asked.append(question)
            return matches

    monkeypatch.setattr("corecall.retrieval.retriever.CrossEncoder", Spy)
    settings = quick(budgets=[100])
    settings["options"]["reranker"] = "careful"
    run(data, systems=["vectors", "keywords"], **settings)
    assert asked == []
    assert "Reranked by careful." in run(data, systems=["hybrid"], **settings).table()
    assert "Where is the spare key?" in asked


def test_each_timed_prompt_embeds_its_question(data):
    class Listening(ToyEmbedder):
        def embed(self, texts, *, query=False):
            heard.extend(text for text in texts if query and "spare key" in text)
            return super().embed(texts, query=query)

    heard = []
    options = {"embedder": Listening(), "counter": count_words}
    run(data, budgets=[200, 300], systems=["hybrid", "retrieval"], **quick(options=options))
    assert len(heard) == 4


def test_a_plug_ins_hits_are_packed_as_a_baselines_are(data):
    def newest_first(request):
        hits = [
            (f"{m['role']}: {m['content']}", s.at) for s in mine.histories[0] for m in s.messages
        ]
        return request.fill(reversed(hits))

    mine = Scripted(newest_first)
    report = run(data, budgets=[100, 1000], systems=[mine, "last_turns"], **quick())
    assert report.row("mine", 1000).tokens == report.row("last_turns", 1000).tokens
    assert report.row("mine", 100).mean_recall.value == 0.25
    assert not any(outcome.overflow for outcome in report.outcomes)


def test_a_plug_in_pays_for_the_question_that_it_leaves_out(data):
    without = Scripted(lambda request: "Locker 4471.", "without")
    whole = Scripted(lambda request: [said("Locker 4471."), said(request.question)], "whole")
    report = run(data, budgets=[100], systems=[without, whole], **quick())
    assert report.row("without", 100).tokens == report.row("whole", 100).tokens


def test_a_plug_in_is_held_to_the_budget_but_not_to_a_layout(data):
    mine = Scripted(lambda request: json.dumps(["THE SPARE KEY\nis in locker 4471", "pad " * 30]))
    report = run(data, budgets=[20, 200], systems=[mine], **quick())
    assert [(o.found, o.overflow) for o in report.outcomes[:2]] == [(0, True), (1, False)]
    assert [[session.id for session in h] for h in mine.histories] == [["monday", "tuesday"]]


def test_a_question_is_not_its_own_evidence(tmp_path):
    history = own() | {"questions": [{"question": "Is it locker 4471?", "quotes": "locker 4471"}]}
    systems = ["stateless", Scripted(lambda request: f"Q: {request.question} A:"), "keywords"]
    report = run(write(tmp_path, history), budgets=[100], systems=systems, **quick())
    assert [outcome.found for outcome in report.outcomes] == [0, 0, 1]


@pytest.mark.parametrize("prompt", [lambda request: 1 / 0, lambda request: None])
def test_a_broken_plug_in_is_named(data, prompt):
    with pytest.raises(CorecallError, match="'mine' failed on history 'ada'"):
        run(data, systems=[Scripted(prompt)], **quick())


@pytest.mark.slow
def test_statements_outlast_talk_only_with_core_state(data):
    systems = ["hybrid", "last_turns", "full_history"]
    report = run(data, budgets=[600], systems=systems, **quick(retention=True))
    kept = {r.system: r.all_evidence.value for r in report.retention if r.kind is None}
    assert kept["last_turns"] == 0 < kept["hybrid"] <= kept["full_history"] == 1
    assert {r.kind: r.questions for r in report.retention} == {
        None: 24,
        "correction": 12,
        "preference": 12,
    }
    assert report.row("hybrid", 600).questions == 2
    assert "Corrections / preferences kept" in report.table()


def test_vectors_are_kept_between_runs_for_one_model(data, tmp_path):
    def embedded(**model):
        options = {"embedder": (embedder := Counting(**model)), "counter": count_words}
        cache = tmp_path / "cache"
        report = run(
            data, budgets=[100], systems=["vectors"], **quick(options=options, cache=cache)
        )
        assert report.row("vectors", 100).mean_recall.value > 0
        return embedder.crates

    assert embedded() >= 30
    assert embedded() == 0
    [file] = (tmp_path / "cache").iterdir()
    assert b"Crate" not in file.read_bytes()
    file.write_bytes(file.read_bytes()[:500])
    assert embedded() >= 30
    assert embedded(size=128) >= 30


def test_an_interrupted_run_goes_on_where_it_stopped(tmp_path):
    data, asked = write(tmp_path, [own("a"), own("b")]), []
    mine = Scripted(lambda request: asked.append(request) or "The spare key is in locker 4471.")
    settings = quick(budgets=[50], systems=[mine], cache=tmp_path / "cache")
    with pytest.raises(KeyboardInterrupt):
        run(data, progress=stop_at(3), **settings)
    [journal] = (tmp_path / "cache").glob("*.jsonl")
    journal.write_text(journal.read_text() + '\n{"cut sh')

    report = run(data, **settings)
    assert (len(asked), len(mine.histories)) == (4, 3)
    assert "Resumed after 3 questions." in report.table()
    assert [(o.history, o.found) for o in report.outcomes] == [
        ("a", 1),
        ("a", 0),
        ("b", 1),
        ("b", 0),
    ]
    run(data, **settings)
    assert len(asked) == 8


@pytest.mark.parametrize("change", [{"resume": False}, {"budgets": [60]}])
def test_other_settings_start_afresh(data, tmp_path, change):
    asked = []
    mine = Scripted(lambda request: asked.append(request) or "")
    settings = quick(budgets=[50], systems=[mine], cache=tmp_path / "cache")
    with pytest.raises(KeyboardInterrupt):
        run(data, progress=stop_at(1), **settings)
    run(data, **settings | change)
    assert len(asked) == 3


@pytest.mark.parametrize("change", ["nothing", "source", "setting", "counter"])
def test_a_changed_plug_in_or_counter_is_not_resumed(data, tmp_path, change):
    def start(text="one", depth=1, counter=lambda text: len(text.split()), **more):
        (file := tmp_path / "mine.py").write_text(f"def prompt(request): return {text!r}")
        mine = Scripted(runpy.run_path(str(file))["prompt"])
        mine.depth = depth
        options = {"embedder": ToyEmbedder(), "counter": counter}
        settings = quick(systems=[mine], options=options, cache=tmp_path / "cache")
        return run(data, budgets=[50], **settings, **more)

    with pytest.raises(KeyboardInterrupt):
        start(progress=stop_at(1))
    changes = {
        "source": {"text": "two"},
        "setting": {"depth": 2},
        "counter": {"counter": lambda text: len(text)},
    }
    assert start(**changes.get(change, {})).resumed == (change == "nothing")


@pytest.mark.filterwarnings("ignore::corecall.CorecallWarning")
def test_a_model_that_fails_midway_stops_the_run(data):
    class Failing(ToyEmbedder):
        def embed(self, texts, *, query=False):
            if query:
                raise ModelError("It went away.")
            return super().embed(texts)

    options = {"embedder": Failing(), "counter": count_words}
    with pytest.raises(ModelError, match="went away"):
        run(data, budgets=[100], systems=["hybrid"], **quick(options=options))


def test_a_missing_model_stops_the_run(data):
    class Missing(ToyEmbedder):
        def embed(self, texts, *, query=False):
            raise ModelError("No model.")

    with pytest.raises(ModelError, match="No model"):
        run(data, **quick(options={"embedder": Missing()}))


def examinee(body):
    last = body["messages"][-1]["content"]
    if "<candidate>" in last:
        return "Yes." if "4471</candidate>" in last else "<think>Yes?</think> No"
    if "Crate 17" in last and "Crate 3 " in last:
        return Reply("context length exceeded", status=413)
    return "In locker 4471" if "4471" in last else "Unknown"


def test_a_model_answers_and_judges(data):
    systems = ["keywords", "stateless", "full_history"]
    with ModelServer(examinee) as server, pytest.warns(CorecallWarning, match="context length"):
        llm = LLM(server.url, model="scripted")
        report = run(data, budgets=[50, 60], systems=systems, llm=llm, **quick())
    marks = [r.answers for r in report.rows if r.kind is None and r.budget != 60]
    assert [(m.correct.value, m.f1, m.ungraded) for m in marks] == [
        (1, 0.8, 0),
        (0, 0, 0),
        (0, 0, 1),
    ]
    sent = [json.dumps(request.body) for request in server.requests]
    assert len(sent) == len(set(sent))
    assert "Today is 2026-03-04" in sent[0] and "Locker 4471" not in sent[0]
    assert "Correct" in report.table(by_kind=True)


def test_a_model_that_is_down_marks_nothing_wrong(data):
    with ModelServer(Reply(status=401)) as server, pytest.raises(ModelError, match="401"):
        run(data, llm=LLM(server.url, model="scripted"), **quick())


def test_names_stay_text_in_every_output(tmp_path):
    history = own()
    history["questions"][0]["kind"] = "a|b\x1b[2J"
    mine = Scripted(lambda request: "", name="<script>\0&")
    report = run(write(tmp_path, history), budgets=[50], systems=[mine], **quick())
    assert r"a\|b\x1b[2J" in report.table()
    assert r"<script>\x00&" in ElementTree.fromstring(report.svg()).itertext()
    assert json.loads(report.json())["rows"][0]["system"] == mine.name


def test_the_plot_rises_with_recall_and_tokens(data):
    report = run(data, budgets=[100, 1000], systems=["last_turns"], **quick())
    line = ElementTree.fromstring(report.svg()).find("{*}polyline").get("points")
    (x1, y1), (x2, y2) = (map(float, point.split(",")) for point in line.split())
    assert x1 < x2 and y1 > y2


@pytest.mark.parametrize(
    "wrong",
    [
        {"budgets": []},
        {"budgets": [0]},
        {"systems": "hybrid"},
        {"systems": ["best"]},
        {"systems": [Scripted(str, name="hybrid")]},
        {"target": 80},
        {"limit": 0},
        {"options": {"vectors": "chroma"}},
        {"cache": __file__},
    ],
)
def test_bad_arguments_are_refused(data, wrong):
    with pytest.raises(InputError):
        run(data, **quick(**wrong))


def test_intervals_are_wilsons():
    most, none = share([1] * 8 + [0] * 2), share([0] * 10)
    assert (most.low, most.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert (none.low, none.high) == pytest.approx((0, 0.2775), abs=1e-4)


def test_f1_ignores_case_and_articles():
    assert [f1(answer, "the Green van") for answer in ("green van.", "green", "")] == [1, 2 / 3, 0]
