from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from throughline_ai import Throughline
from throughline_ai.langchain import ThroughlineMiddleware

from .langchain_agent import model_of, run, tool_of


def converse(plan):
    with Throughline(plan.home, program=plan.program) as line:
        middleware = ThroughlineMiddleware(line, **plan.settings)
        tools = [tool_of(plan), *middleware.tools]
        model = middleware.wrap(model_of(plan).bind_tools(tools))

        prompt = RunnableLambda(lambda state: [SystemMessage("Be brief."), *state["messages"]])
        graph = StateGraph(MessagesState)
        graph.add_node("model", prompt | model | (lambda reply: {"messages": [reply]}))
        graph.add_node("tools", ToolNode(tools))
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", tools_condition)
        graph.add_edge("tools", "model")
        return run(plan, graph.compile(checkpointer=InMemorySaver()))
