"""What a request and a server's list of tools say of a call."""

import json
from hashlib import blake2b
from typing import Any

from surefoot.records import plain
from surefoot.records.guards import GuardedCall, parameters_in
from surefoot.taps.mcp.asking import as_ours
from surefoot.taps.mcp.messages import KEY_PARAMETER, Json, id_of, part, protocol_meta
from surefoot.taps.tool_call import key_in

MAX_PAGES = 100


def tool_called(message: Json) -> str | None:
    name = part(message, "params").get("name")
    is_call = message.get("method") == "tools/call" and id_of(message) is not None
    return name if is_call and isinstance(name, str) else None


def guarded_call(request: Json, tool: Json) -> GuardedCall:
    """`tool` is empty if the server has not listed it, and the call then counts as a write."""
    params = request["params"]
    arguments, parameter = plain(params.get("arguments") or {}), part(tool, "_meta").get(KEY_PARAMETER)
    writes = part(tool, "annotations").get("readOnlyHint") is not True
    parameter = parameter if writes and isinstance(parameter, str) else None
    key = _key_of(tool, arguments, parameter) if writes else None
    schema = part(tool, "inputSchema") or None
    return GuardedCall(params["name"], arguments, writes, parameter, key, schema, parameters_in(schema))


def _key_of(tool: Json, arguments: Any, parameter: str | None) -> str | None:
    """For a tool that says it is idempotent, the arguments themselves are the key."""
    if parameter is not None:
        default = part(part(part(tool, "inputSchema"), "properties"), parameter).get("default")
        if (key := key_in(arguments, parameter)) is not None and key != str(default):
            return key
    if part(tool, "annotations").get("idempotentHint") is True:
        return "arguments:" + blake2b(json.dumps(arguments, sort_keys=True).encode(), digest_size=8).hexdigest()
    return None


def continues(request: Json, first: Json, state: Any) -> bool:
    """A request that brings the input that a server asked for is the same call as the first."""
    params = request["params"]
    if params.get("inputResponses") is None and params.get("requestState") is None:
        return False
    is_alike = all(first["params"].get(key) == params.get(key) for key in ("name", "arguments"))
    return is_alike and state == params.get("requestState")


def listing_request(call: Json, cursor: Any) -> Json:
    """For one page of the tools, in the protocol that this call speaks."""
    params: Json = {} if cursor is None else {"cursor": cursor}
    if meta := protocol_meta(call):
        params["_meta"] = meta
    return as_ours({"jsonrpc": "2.0", "method": "tools/list", "params": params})


def tools_in(page: Json) -> dict[str, Json]:
    tools = page["tools"] if isinstance(page.get("tools"), list) else []
    return {tool["name"]: tool for tool in tools if isinstance(tool, dict) and isinstance(tool.get("name"), str)}
