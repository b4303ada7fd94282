"""Signed thinking goes back only after the very prompt that it answered."""

import hashlib
import json

import anthropic
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from corecall.integrations import with_memory
from corecall.integrations.langchain import MemoryMiddleware
from corecall.integrations.pydantic_ai import MemoryCapability
from tests.fakes import replied, said
from tests.integrations.routes import client
from tests.model_server import Reply

TOOLS = [{"name": "look", "input_schema": {"type": "object"}}]


def look() -> str:
    """Reads a page."""
    return "row " * 120


class Signer:
    """A model that signs its thinking with all that came before, and checks what comes back.

    `returned` has the number of thinking blocks in each request.
    """

    def __init__(self, steps):
        self.steps, self.returned, self.invalid = steps, [], 0

    def blocks(self, start, messages):
        thoughts = [
            (number, block)
            for number, message in enumerate(messages)
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "thinking"
        ]
        self.invalid += sum(b["signature"] != sign(start, messages[:n]) for n, b in thoughts)
        self.returned.append(len(thoughts))
        thought = {"type": "thinking", "thinking": "Hm.", "signature": sign(start, messages)}
        if (step := len(self.returned)) > self.steps:
            return [thought, {"type": "text", "text": "Done."}]
        return [thought, {"type": "tool_use", "id": f"t{step}", "name": "look", "input": {}}]

    def __call__(self, body):
        blocks = self.blocks([body.get("system"), body.get("tools")], body["messages"])
        reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        reply = {"id": "m", "type": "message", "role": "assistant", "model": "m"}
        reply |= {
            "content": blocks,
            "stop_reason": reason,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        return Reply(raw=json.dumps(reply).encode())


def sign(start, messages):
    def bare(content):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]

    before = [start, [(message["role"], bare(message["content"])) for message in messages]]
    return hashlib.sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


def loop(model, wrap, *, system=lambda step: "Be brief."):
    """`wrap` gives the client for each step."""
    plain, messages = client(anthropic.Anthropic, model.url), [said("Read it all.")]
    for step in range(99):
        reply = wrap(plain, step).messages.create(
            model="m", max_tokens=9, system=system(step), tools=TOOLS, messages=messages
        )
        if reply.stop_reason == "end_turn":
            return
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": look()}
        messages += [replied(reply.content), said([result])]


@pytest.fixture
def signer(model):
    model.script = [Signer(steps=12)]
    return model.script[0]


def test_it_is_dropped_at_an_overflow_and_sent_again_after(model, signer, ada):
    ada.add([said("I can't eat gluten."), replied("Noted.")], session="old")
    loop(model, lambda plain, _: with_memory(plain, ada, budget=1000))
    overflow = signer.returned.index(0, 1)
    assert signer.invalid == 0
    assert signer.returned[:3] == [0, 1, 2] and max(signer.returned[overflow:]) > 0


@pytest.mark.parametrize("budget", [1000, 8000])
def test_each_step_may_go_to_another_worker(model, signer, open_memory, tmp_path, budget):
    workers = [open_memory(tmp_path / "shared.db").user("ada") for _ in range(3)]
    workers[0].add([said("I can't eat gluten."), replied("Noted.")], session="old")
    loop(model, lambda plain, step: with_memory(plain, workers[step % 3], budget=budget))
    assert signer.invalid == 0
    assert budget == 1000 or signer.returned == list(range(13))


def test_a_worker_that_sees_newer_state_drops_it(model, signer, open_memory, tmp_path):
    def wrap(plain, step):
        user = open_memory(tmp_path / "shared.db").user("ada")
        if step == 2:
            user.prefer("units", "metres")
        return with_memory(plain, user, budget=8000)

    signer.steps = 3
    loop(model, wrap)
    assert (signer.invalid, signer.returned) == (0, [0, 1, 0, 1])


def test_a_changed_system_prompt_drops_it(model, signer, ada):
    signer.steps = 3
    loop(model, lambda plain, _: with_memory(plain, ada), system=lambda step: f"Rule {step // 2}.")
    assert (signer.invalid, signer.returned) == (0, [0, 1, 0, 1])


@pytest.mark.parametrize(("pinned", "returned"), [(False, [0, 1, 2]), (True, [0, 0, 1])])
def test_a_loop_begun_without_memory_keeps_it_if_memory_adds_nothing(
    model, signer, ada, pinned, returned
):
    if pinned:
        ada.prefer("units", "metres")
    signer.steps = 2
    loop(model, lambda plain, step: with_memory(plain, ada) if step else plain)
    assert (signer.invalid, signer.returned) == (0, returned)


def test_pydantic_ai_follows_the_same_rule(model, signer, ada, run):
    provider = AnthropicProvider(anthropic_client=client(anthropic.AsyncAnthropic, model.url))
    agent = pydantic_ai.Agent(
        AnthropicModel("m", provider=provider), tools=[look], model_settings={"max_tokens": 99}
    )
    remembering = [MemoryCapability(ada, budget=1200)]
    first = run(agent.run("Read it all.", capabilities=remembering))
    run(agent.run("Thanks", capabilities=remembering, message_history=first.all_messages()))
    assert signer.invalid == 0
    assert signer.returned[:2] == [0, 1] and 0 in signer.returned[2:-1] and signer.returned[-1] == 0


def test_langchain_follows_the_same_rule(signer, ada):
    class Claude(BaseChatModel):
        @property
        def _llm_type(self):
            return "signer"

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, **options):
            blocks = signer.blocks([], [{"role": m.type, "content": m.content} for m in messages])
            calls = [{"id": b["id"], "name": "look", "args": {}} for b in blocks if "id" in b]
            reply = AIMessage(blocks, tool_calls=calls)
            return ChatResult(generations=[ChatGeneration(message=reply)])

    agent = create_agent(Claude(), [look], middleware=[MemoryMiddleware(ada, budget=1200)])
    state = agent.invoke({"messages": "Read it all."})
    agent.invoke({"messages": [*state["messages"], said("Thanks")]})
    assert signer.invalid == 0
    assert signer.returned[:2] == [0, 1] and 0 in signer.returned[2:-1] and signer.returned[-1] == 0
