"""What is particular to each framework."""

import asyncio
import importlib
import sys

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel
from pydantic_ai.models.openai import OpenAIResponsesModel

from corecall import CorecallError, InputError
from corecall.integrations.langchain import MemoryMiddleware
from corecall.integrations.openai_agents import MemoryHooks
from corecall.integrations.pydantic_ai import MemoryCapability
from tests.fakes import called, returned, said
from tests.integrations.routes import (
    WITH_TOOLS,
    langchain_model,
    openai_agent,
    pydantic_agent,
    weather,
)
from tests.integrations.scripts import calls, check_valid, messages, prompt, stored, tokens
from tests.model_server import Reply, tool_call

FRAMEWORKS = ["agents", "langchain", "pydantic"]
SLEET = ["Weather?", "call_Oslo", "Sleet in Oslo"]


class City(BaseModel):
    name: str


@pytest.fixture
def ada(ada):
    ada.correct("Use metres.")
    ada.add(said("The weather station is on the roof."), session="old")
    return ada


@pytest.fixture
def run_agent(ada, run):
    def run_(agent, question, config=None, **options):
        hooks = MemoryHooks(ada)
        options |= {"hooks": hooks, "run_config": hooks.run_config(config)}
        return run(agents.Runner.run(agent, question, **options))

    return run_


@pytest.mark.parametrize(
    ("module", "needs"),
    [
        ("openai_agents", "agents"),
        ("langchain", "langchain.agents.middleware"),
        ("pydantic_ai", "pydantic_ai"),
    ],
)
def test_a_missing_extra_is_named(module, needs, monkeypatch):
    monkeypatch.setitem(sys.modules, needs, None)
    monkeypatch.delitem(sys.modules, f"corecall.integrations.{module}")
    with pytest.raises(ImportError, match=rf"\.\[{module.replace('_', '-')}\]") as raised:
        importlib.import_module(f"corecall.integrations.{module}")
    assert isinstance(raised.value, CorecallError)


@pytest.mark.parametrize("route", FRAMEWORKS)
def test_the_frameworks_own_history_has_no_injected_text(route, model, ada, run):
    model.script, history = [calls("Oslo"), "Sleet."], []
    run(WITH_TOOLS[route](model.url)(ada, history, "Weather?", {}))
    assert all(text in prompt(model.requests[-1]) for text in ("roof", "metres"))
    assert "Sleet." in repr(history)
    assert not any(text in repr(history) for text in ("roof", "metres"))


@pytest.mark.parametrize("route", FRAMEWORKS)
def test_a_loop_that_outgrows_the_budget_is_cut_to_it(route, model, ada, run):
    ada.add([said("Look"), called("x", arguments=[1]), returned("x", "Seen")])
    long = Reply(tool_calls=[tool_call("weather", {"city": "far away " * 400})])
    model.script = [calls("Oslo"), long, calls("Rome"), "Sleet."]
    run(WITH_TOOLS[route](model.url)(ada, [], "Weather?", {"budget": 500}))
    assert "[shortened]" in prompt(model.requests[2])
    for request in model.requests:
        check_valid(request)
        assert tokens(request) <= 500 and "Weather?" in prompt(request)
    assert f"Sleet in {'far away ' * 400}" in stored(ada)


@pytest.mark.parametrize("route", ["agents", "langgraph", "pydantic"])
def test_two_runs_at_once_in_one_session_lose_nothing(route, model, ada, run):
    def answer(body):
        last = (body.get("messages") or body["input"])[-1]
        return calls(last["content"]) if last.get("role") == "user" else "Sleet."

    async def both():
        await asyncio.gather(*(ask(ada, [], city, {}) for city in ("Oslo", "Rome")))

    model.script, ask = [answer], WITH_TOOLS[route](model.url)
    run(both())
    expected = [t for c in ("Oslo", "Rome") for t in (c, f"call_{c}", f"Sleet in {c}", "Sleet.")]
    assert sorted(stored(ada, "default")) == sorted(expected)


class TestOpenAIAgents:
    def test_a_handoff_keeps_the_memory(self, model, ada, run_agent):
        expert = openai_agent(model.url, name="expert", instructions="You forecast.")
        transfer = Reply(tool_calls=[tool_call("transfer_to_expert", {})])
        model.script = [transfer, calls("Oslo"), "Sleet."]
        run_agent(openai_agent(model.url, handoffs=[expert]), "Weather?")
        assert all(text in prompt(model.requests[-1]) for text in ("forecast", "metres", "roof"))
        handed = ["call_1", '{"assistant": "expert"}']
        assert stored(ada, "default") == [SLEET[0], *handed, *SLEET[1:], "Sleet."]

    def test_a_run_that_stops_at_a_tool_stores_its_result(self, model, ada, run_agent):
        model.script = [calls("Oslo")]
        run_agent(openai_agent(model.url, tool_use_behavior="stop_on_first_tool"), "Weather?")
        assert stored(ada, "default") == SLEET

    def test_its_own_session_and_filter_still_work(self, model, ada, run_agent, run):
        def shout(data):
            data.model_data.instructions = data.model_data.instructions.upper()
            return data.model_data

        session, config = agents.SQLiteSession("s"), agents.RunConfig(call_model_input_filter=shout)
        for question in ("Weather?", "Thanks"):
            run_agent(openai_agent(model.url), question, config, session=session)
        assert "USE METRES." in prompt(model.requests[-1])
        assert stored(ada, "default") == ["Weather?", "OK.", "Thanks", "OK."]
        assert len(items := run(session.get_items())) == 4 and "roof" not in repr(items)
        session.close()

    def test_half_of_the_setup_is_refused(self, model, ada, run):
        agent = openai_agent(model.url)
        with pytest.raises(InputError, match="run_config="):
            run(agents.Runner.run(agent, "Hi", hooks=MemoryHooks(ada)))
        with pytest.raises(InputError, match="hooks="):
            run(agents.Runner.run(agent, "Hi", run_config=MemoryHooks(ada).run_config()))


class TestLangChain:
    def test_one_agent_reads_each_runs_user_and_thread(self, model, ada, local_memory):
        options = {"middleware": [MemoryMiddleware(local_memory)], "checkpointer": InMemorySaver()}
        agent = create_agent(langchain_model(model.url), **options)
        for user, thread, question in [("ada", 1, "One"), ("bo", 2, "Two"), ("ada", 1, "Three")]:
            config = {"configurable": {"user_id": user, "thread_id": thread}}
            agent.invoke({"messages": question}, config)
        assert ["metres" in prompt(request) for request in model.requests] == [True, False, True]
        assert stored(ada, "1") == ["One", "OK.", "Three", "OK."]
        assert stored(local_memory.user("bo"), "2") == ["Two", "OK."]
        with pytest.raises(InputError, match="user_id"):
            agent.invoke({"messages": "Hi"}, {"configurable": {"thread_id": 3}})

    def test_a_run_that_stops_at_a_tool_stores_its_result(self, model, ada):
        model.script, tools = [calls("Oslo")], [tool(weather, return_direct=True)]
        agent = create_agent(langchain_model(model.url), tools, middleware=[MemoryMiddleware(ada)])
        agent.invoke({"messages": "Weather?"})
        assert stored(ada, "default") == SLEET

    def test_structured_output_is_stored_once(self, model, ada):
        model.script = [Reply(tool_calls=[tool_call("City", {"name": "Oslo"})])]
        options = {"middleware": [MemoryMiddleware(ada)], "response_format": ToolStrategy(City)}
        state = create_agent(langchain_model(model.url), **options).invoke({"messages": "Where?"})
        assert state["structured_response"] == City(name="Oslo")
        assert [m.role for m in ada.history(session="default")] == ["user", "assistant", "tool"]

    def test_reasoning_goes_back_within_its_turn(self, model, ada):
        model.script = [calls("Oslo", thinking="Pondering"), "Sleet."]
        chat = langchain_model(model.url, use_responses_api=True)
        agent = create_agent(chat, [weather], middleware=[MemoryMiddleware(ada)])
        agent.invoke({"messages": "Weather?"})
        assert "Pondering" in prompt(model.requests[-1])
        assert stored(ada, "default") == [*SLEET, "Sleet."]

    def test_a_graph_streams_the_tokens_of_a_wrapped_model(self, model, ada):
        model.script = ["Sleet, all day."]
        chat = MemoryMiddleware(ada).around(langchain_model(model.url))
        graph = StateGraph(MessagesState).add_edge(START, "model")
        graph.add_node("model", lambda state: {"messages": [chat.invoke(state["messages"])]})
        stream = graph.compile().stream({"messages": "Weather?"}, stream_mode="messages")
        assert [chunk.text for chunk, _ in stream if chunk.text] == ["Sleet, ", "all ", "day."]
        assert stored(ada, "default") == ["Weather?", "Sleet, all day."]

    def test_a_model_alone_has_memory(self, model, ada):
        model.script = ["Sleet, all day."]
        chat = MemoryMiddleware(ada).around(langchain_model(model.url))
        assert chat.invoke("Weather?").text == "Sleet, all day."
        assert "roof" in prompt(model.requests[0])
        assert stored(ada, "default") == ["Weather?", "Sleet, all day."]


class TestPydanticAI:
    @pytest.mark.parametrize("cancels", [False, True])
    def test_a_stream_that_is_left_early_stores_no_reply(self, model, ada, run, cancels):
        async def leave(agent):
            async with agent.run_stream("Weather?") as result:
                async for _ in result.stream_text(debounce_by=None):
                    break
                if cancels:
                    await result.cancel()

        model.script = ["Sleet, all day long."]
        run(leave(pydantic_agent(model.url, capabilities=[MemoryCapability(ada)])))
        assert stored(ada, "default") == ["Weather?"]

    def test_an_answer_that_a_validator_refused_is_not_stored(self, model, ada, run):
        model.script = ["Rude.", "Polite.", "Bye."]
        agent = pydantic_agent(model.url, capabilities=[MemoryCapability(ada)])

        @agent.output_validator
        def check(text):
            if "Rude" in text:
                raise pydantic_ai.ModelRetry("Mind your manners.")
            return text

        result = run(agent.run("Hi"))
        assert all(text in prompt(model.requests[1]) for text in ("Rude.", "manners", "metres"))
        run(agent.run("Thanks", message_history=result.all_messages()))
        assert stored(ada, "default") == ["Hi", "Polite.", "Thanks", "Bye."]

    def test_structured_output_is_stored_once(self, model, ada, run):
        model.script = [Reply(tool_calls=[tool_call("final_result", {"name": "Oslo"})])]
        agent = pydantic_agent(model.url, output_type=City, capabilities=[MemoryCapability(ada)])
        result = run(agent.run("Where?"))
        result = run(agent.run("Sure?", message_history=result.all_messages()))
        assert result.output == City(name="Oslo")
        check_valid(model.requests[-1])
        assert [m.role for m in ada.history(session="default")] == ["user", "assistant", "tool"] * 2

    def test_a_tools_extra_content_is_not_taken_for_the_users_words(self, model, ada, run):
        def weather(city: str):
            return pydantic_ai.ToolReturn("Sleet", content="I prefer Fahrenheit.")

        model.script = [calls("Oslo"), "Sleet."]
        agent = pydantic_agent(model.url, tools=[weather], capabilities=[MemoryCapability(ada)])
        result = run(agent.run("Weather?"))
        assert "Fahrenheit" in str(messages(model.requests[-1])[-1])
        run(agent.run("Thanks", message_history=result.all_messages()))
        assert [m.text for m in ada.history(session="default", role="user")] == [
            "Weather?",
            "Thanks",
        ]
        assert ada.state().preferences == ada.as_of(1).state().preferences

    def test_reasoning_and_an_image_go_back_within_their_turn(self, model, ada, run):
        model.script = [calls("Oslo", thinking="Pondering"), "Sleet."]
        agent = pydantic_agent(model.url, OpenAIResponsesModel, "gpt-6.1-sol")  # It reasons.
        image = pydantic_ai.BinaryContent(b"sky", media_type="image/png")
        for question in (["Weather?", image], "Thanks"):
            run(agent.run(question, capabilities=[MemoryCapability(ada, budget=8000)]))
        assert ["Pondering" in prompt(sent) for sent in model.requests] == [False, True, False]
        assert all(image.data_uri in prompt(sent) for sent in model.requests)
