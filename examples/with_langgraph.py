"""A LangGraph graph of your own, whose model has memory.

pip install '.[langchain]' langchain-openai
OPENAI_API_KEY=... python examples/with_langgraph.py
"""

from langchain.chat_models import init_chat_model
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from corecall import Memory
from corecall.integrations.langchain import MemoryMiddleware

TALK = [
    ("monday", "Our staging database is called heron."),
    ("monday", "No, use snake_case, never camelCase."),
    ("tuesday", "Is our staging database up?"),
]


def status(database: str) -> str:
    """Says whether a database is up."""
    return f"{database} is up"


with Memory("memory.db") as memory:
    model = init_chat_model("openai:gpt-6.1-terra").bind_tools([status])
    model = MemoryMiddleware(memory, budget=1000).around(model)

    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([status]))
    graph.add_edge(START, "model").add_edge("tools", "model")
    agent = graph.add_conditional_edges("model", tools_condition).compile()

    for session, question in TALK:
        config = {"configurable": {"user_id": "ada", "thread_id": session}}
        print(agent.invoke({"messages": question}, config)["messages"][-1].text)
