"""Speaks each format by hand, so that many workers start quickly."""

import json
import os
import re
from urllib.request import Request, urlopen

from orders import get_order


def post(format, body):
    openai, anthropic = os.environ["OPENAI_BASE_URL"], os.environ["ANTHROPIC_BASE_URL"]
    url, key = {
        "chat": (f"{openai}/chat/completions", {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}),
        "responses": (f"{openai}/responses", {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}),
        "messages": (f"{anthropic}/v1/messages", {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}),
    }[format]
    with urlopen(Request(url, json.dumps(body).encode(), key | {"Content-Type": "application/json"})) as reply:
        return reply.read().decode()


def turns(format, id, arguments):
    text, result = json.dumps(arguments), json.dumps(get_order(**arguments))
    if format == "chat":
        call = {"id": id, "type": "function", "function": {"name": "get_order", "arguments": text}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": result}]
    if format == "responses":
        call = {"type": "function_call", "call_id": id, "name": "get_order", "arguments": text}
        return [call, {"type": "function_call_output", "call_id": id, "output": result}]
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "get_order", "input": arguments}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]},
    ]


def answer(question):
    format, how, _ = question.split()
    history = [{"role": "user", "content": question}]
    request = {"model": "big", "stream": how == "streamed", "input" if format == "responses" else "messages": history}
    id = re.search(r"(call|toolu)_\d+_0", post(format, request))[0]
    history += turns(format, id, {"order_id": question})
    said = re.findall(r'"(?:content|text)": ?"(\w+)"', post(format, request))
    return said[-1] if format == "responses" else "".join(said)
