"""A small working agent on each route, with the real client or framework.

`ROUTES[name](url)` makes one, to be shared. `await ask(user, history, question, options)` runs it
to its answer. `history` is the caller's own list, which it resends if its route can.
"""

import asyncio
import json
import ssl
from functools import partial
from types import SimpleNamespace

import agents
import anthropic
import httpx2
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from corecall.integrations import with_memory
from corecall.integrations.langchain import MemoryMiddleware
from corecall.integrations.openai_agents import MemoryHooks
from corecall.integrations.pydantic_ai import MemoryCapability
from tests.fakes import returned, said

SYSTEM = "You are a helpful colleague."
RULES = {"role": "system", "content": SYSTEM}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"name": "weather", "description": "Today's weather.", "parameters": CITY}
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading certificates would be most of each test.

agents.set_tracing_disabled(True)


def weather(city: str) -> str:
    """Today's weather."""
    return f"Sleet in {city}"


def client(kind, url, max_retries=0):
    http = httpx2.AsyncClient if kind.__name__.startswith("Async") else httpx2.Client
    url = url.removesuffix("/v1") if "Anthropic" in kind.__name__ else url
    patient = http(
        verify=_TLS, timeout=120
    )  # A busy machine can take over five seconds to connect.
    return kind(base_url=url, api_key="k", max_retries=max_retries, http_client=patient)


def openai_agent(url, **options):
    model = agents.OpenAIResponsesModel("scripted", client(openai.AsyncOpenAI, url))
    options = {"instructions": SYSTEM, "tools": [agents.function_tool(weather)]} | options
    return agents.Agent(options.pop("name", "colleague"), model=model, **options)


def langchain_model(url, **options):
    http = {"http_client": httpx2.Client, "http_async_client": httpx2.AsyncClient}
    options |= {name: kind(verify=_TLS) for name, kind in http.items()}
    return ChatOpenAI(model="scripted", base_url=url, api_key="k", max_retries=0, **options)


def pydantic_agent(url, kind=OpenAIChatModel, name="scripted", **options):
    provider = OpenAIProvider(openai_client=client(openai.AsyncOpenAI, url))
    options = {"instructions": SYSTEM, "tools": [weather]} | options
    return pydantic_ai.Agent(kind(name, provider=provider), **options)


async def _send(api, streams, final, **body):
    """The whole reply, from a blocking or an async client."""
    body["model"] = "scripted"
    if type(api).__name__.startswith("Async"):
        if not streams:
            return await api.create(**body)
        async with api.stream(**body) as stream:
            return await getattr(stream, final)()
    if not streams:
        return await asyncio.to_thread(api.create, **body)

    def read():
        with api.stream(**body) as stream:
            return getattr(stream, final)()

    return await asyncio.to_thread(read)


async def _chat_loop(model, messages, streams=False):
    tools = [{"type": "function", "function": WEATHER}]
    while True:
        api, body = model.chat.completions, {"messages": [RULES, *messages], "tools": tools}
        reply = (await _send(api, streams, "get_final_completion", **body)).choices[0].message
        messages.append(reply)
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            messages.append(returned(call.id, weather(**json.loads(call.function.arguments))))


async def _responses_loop(model, items, streams):
    body = {"instructions": SYSTEM, "tools": [{"type": "function", **WEATHER}]}
    while True:
        reply = await _send(model.responses, streams, "get_final_response", input=items, **body)
        items += reply.output
        if not (calls := [item for item in reply.output if item.type == "function_call"]):
            return reply.output_text
        for call in calls:
            output = weather(**json.loads(call.arguments))
            items.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": output}
            )


async def _anthropic_loop(model, messages, streams):
    body = {
        "system": SYSTEM,
        "max_tokens": 99,
        "tools": [{"name": "weather", "input_schema": CITY}],
    }
    while True:
        reply = await _send(model.messages, streams, "get_final_message", messages=messages, **body)
        messages.append({"role": "assistant", "content": reply.content})
        if not (calls := [block for block in reply.content if block.type == "tool_use"]):
            return reply.content[-1].text
        results = [{"tool_use_id": call.id, "content": weather(**call.input)} for call in calls]
        messages.append(said([{"type": "tool_result", **result} for result in results]))


def _wrapped_client(kind, loop, url, streams=False):
    shared = client(kind, url)

    async def ask(user, history, question, options):
        messages = [*history, said(question)]
        answer = await loop(with_memory(shared, user, **options), messages, streams)
        history[:] = messages
        return answer

    return ask


def _text_function(url, streams=False):
    create = partial(client(openai.OpenAI, url).chat.completions.create, model="scripted")

    def whole(text):
        return create(messages=[RULES, said(text)]).choices[0].message.content

    def streamed(text):
        for chunk in create(messages=[RULES, said(text)], stream=True):
            yield chunk.choices[0].delta.content or ""

    async def ask(user, history, question, options):
        agent = with_memory(streamed if streams else whole, user, **options)
        return await asyncio.to_thread(lambda: "".join(agent(question)))

    return ask


def _messages_function(url, streams=False):
    shared = client(openai.AsyncOpenAI, url)

    async def streamed(messages):
        body = {"model": "scripted", "messages": messages, "stream": True}
        async for chunk in await shared.chat.completions.create(**body):
            yield chunk

    async def whole(messages):
        reply = await shared.chat.completions.create(model="scripted", messages=messages)
        return reply.choices[0].message

    async def ask(user, history, question, options):
        sent = [RULES, *history, said(question)]
        reply = with_memory(streamed if streams else whole, user, **options)(sent)
        if streams:
            answer = "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
        else:
            answer = (await reply).content
        history += [said(question), {"role": "assistant", "content": answer}]
        return answer

    return ask


def _processor(url):
    shared = client(openai.AsyncOpenAI, url)

    class Agent:
        async def process(self, input):
            messages = [RULES, *(input.metadata or {}).get("history", []), said(input.message)]
            reply = await shared.chat.completions.create(model="scripted", messages=messages)
            return reply.choices[0].message.content

    async def ask(user, history, question, options):
        request = SimpleNamespace(message=question, metadata=None)
        return await with_memory(Agent(), user, **options).process(request)

    return ask


def _openai_agents(url, streams=False):
    agent = openai_agent(url)

    async def ask(user, history, question, options):
        hooks = MemoryHooks(user, **options)
        given = {"input": [*history, said(question)], "hooks": hooks}
        if streams:
            result = agents.Runner.run_streamed(agent, run_config=hooks.run_config(), **given)
            async for _ in result.stream_events():
                pass
        else:
            result = await agents.Runner.run(agent, run_config=hooks.run_config(), **given)
        history[:] = result.to_input_list()
        return result.final_output

    return ask


def _langchain(url, streams=False):
    model = langchain_model(url, streaming=streams)

    async def ask(user, history, question, options):
        middleware = [MemoryMiddleware(user, **options)]
        agent = create_agent(model, [weather], system_prompt=SYSTEM, middleware=middleware)
        return await _run_graph(agent, history, question, blocking=not streams)

    return ask


def _langgraph(url):
    model = langchain_model(url).bind_tools([weather])

    async def ask(user, history, question, options):
        remembering = MemoryMiddleware(user, **options).around(model)
        node = (lambda s: [RULES, *s["messages"]]) | remembering | (lambda r: {"messages": [r]})
        graph = StateGraph(MessagesState).add_node("model", node).add_edge(START, "model")
        graph.add_node("tools", ToolNode([weather])).add_edge("tools", "model")
        graph.add_conditional_edges("model", tools_condition)
        return await _run_graph(graph.compile(), history, question, blocking=False)

    return ask


async def _run_graph(graph, history, question, *, blocking):
    state = {"messages": [*history, said(question)]}
    state = await (asyncio.to_thread(graph.invoke, state) if blocking else graph.ainvoke(state))
    history[:] = state["messages"]
    return history[-1].text


def _pydantic_ai(url, streams=False):
    agent = pydantic_agent(url)

    async def ask(user, history, question, options):
        given = {"message_history": history, "capabilities": [MemoryCapability(user, **options)]}
        if streams:
            async with agent.run_stream(question, **given) as result:
                answer = await result.get_output()
        else:
            result = await agent.run(question, **given)
            answer = result.output
        history[:] = result.all_messages()
        return answer

    return ask


def _streamed(route):
    return partial(route, streams=True)


def _wrapped(kind, loop):
    return partial(_wrapped_client, kind, loop)


WITH_TOOLS = {
    "chat": _wrapped(openai.OpenAI, _chat_loop),
    "chat-stream": _streamed(_wrapped(openai.AsyncOpenAI, _chat_loop)),
    "responses": _wrapped(openai.AsyncOpenAI, _responses_loop),
    "responses-stream": _streamed(_wrapped(openai.OpenAI, _responses_loop)),
    "anthropic": _wrapped(anthropic.Anthropic, _anthropic_loop),
    "anthropic-stream": _streamed(_wrapped(anthropic.AsyncAnthropic, _anthropic_loop)),
    "agents": _openai_agents,
    "agents-stream": _streamed(_openai_agents),
    "langchain": _langchain,
    "langchain-stream": _streamed(_langchain),
    "langgraph": _langgraph,
    "pydantic": _pydantic_ai,
    "pydantic-stream": _streamed(_pydantic_ai),
}
ROUTES = WITH_TOOLS | {
    "text": _text_function,
    "text-stream": _streamed(_text_function),
    "messages": _messages_function,
    "messages-stream": _streamed(_messages_function),
    "process": _processor,
}
# A thread cannot be cancelled.
BLOCKING = {"chat", "responses-stream", "anthropic", "langchain", "text", "text-stream"}
