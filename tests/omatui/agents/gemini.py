"""Holds the requests in requests.json against Google's own types, sends each with its client, and prints the reply."""

import json
import sys

from google import genai
from google.genai import types

# omatui asks for v1beta, as agentctl does, since some models' names exist only there.
client = genai.Client(api_key="none", http_options=types.HttpOptions(base_url=sys.argv[1], api_version="v1beta"))
for request in json.load(open("requests.json")):
    # These types refuse a field that they do not know.
    contents = [types.Content.model_validate_json(json.dumps(turn)) for turn in request.pop("contents")]
    config = types.GenerateContentConfig.model_validate({**request.pop("generationConfig"), **request})
    chunks = list(client.models.generate_content_stream(model="m", contents=contents, config=config))
    calls = [call.name for chunk in chunks for call in chunk.function_calls or []]
    usage = chunks[-1].usage_metadata
    print(*calls or ["".join(chunk.text or "" for chunk in chunks)], usage.prompt_token_count, usage.candidates_token_count)
