"""Holds the requests in requests.json against a vendor's own types, sends each with its client, and prints the reply."""

import json
import sys
from collections.abc import Iterator

import anthropic
import openai
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

kind, url = sys.argv[1:]


def whole(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: whole(field) for key, field in value.items()}
    return [whole(item) for item in value] if isinstance(value, (list, Iterator)) else value


def chat(request):
    with openai.OpenAI(base_url=url, api_key="none").chat.completions.create(**request) as chunks:
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in chunks:
            state.handle_chunk(chunk)
    reply = state.current_completion_snapshot
    message = reply.choices[0].message
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or []]
    return message.content, calls, reply.usage.prompt_tokens, reply.usage.completion_tokens


def responses(request):
    reply = list(openai.OpenAI(base_url=url, api_key="none").responses.create(**request))[-1].response
    calls = [(item.name, json.loads(item.arguments)) for item in reply.output if item.type == "function_call"]
    return reply.output_text, calls, reply.usage.input_tokens, reply.usage.output_tokens


def messages(request):
    del request["stream"]
    with anthropic.Anthropic(base_url=url, api_key="none").messages.stream(**request) as events:
        reply = events.get_final_message()
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = [(block.name, block.input) for block in reply.content if block.type == "tool_use"]
    return text, calls, reply.usage.input_tokens + reply.usage.cache_read_input_tokens, reply.usage.output_tokens


shape, send = {
    "openai_compatible": (CompletionCreateParamsStreaming, chat),
    "openai": (ResponseCreateParamsStreaming, responses),
    "anthropic": (MessageCreateParamsStreaming, messages),
}[kind]
adapter = TypeAdapter(shape)
for request in json.load(open("requests.json")):
    # What a type does not know is dropped, so an unknown field shows as a difference.
    assert whole(adapter.validate_python(request)) == request, request
    text, calls, read, written = send(request)
    print(*[f"{name} {json.dumps(arguments)}" for name, arguments in calls] or [text], read, written)
