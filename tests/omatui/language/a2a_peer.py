"""An agent on the A2A project's own server library. It prints its address, and notes each message and cancellation."""

import asyncio
import json
import socket

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, AgentInterface
from starlette.applications import Starlette


def note(line):
    with open("heard", "a") as heard:
        print(line, file=heard)


class Shouter(AgentExecutor):
    async def execute(self, context, queue):
        text = context.get_user_input()
        if text == "chat":
            note(text)
            return await queue.enqueue_event(new_text_message("hello"))
        if text == "trip":
            note(text)
            json.loads("a model's reply")
        await queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(queue, context.task_id, context.context_id)
        await task.start_work()
        note(text)
        if text == "fail":
            return await task.failed(task.new_agent_message([new_text_part("out of ink")]))
        if text == "hang":
            await asyncio.Event().wait()
        await task.add_artifact([new_text_part(text.upper())])
        await task.complete()

    async def cancel(self, context, queue):
        note("cancelled")
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
interface = AgentInterface(url=f"{origin}/rpc", protocol_binding="JSONRPC", protocol_version="1.0")
card = AgentCard(
    name="shouter",
    description="Shouts",
    version="1",
    supported_interfaces=[interface],
    capabilities={},
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[{"id": "shout", "name": "shout", "description": "Shouts", "tags": ["text"]}],
)
handler = DefaultRequestHandler(Shouter(), InMemoryTaskStore(), card)
app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc"))
print(origin, flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
