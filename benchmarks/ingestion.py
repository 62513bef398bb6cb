"""How fast `surefoot serve` takes in OTLP, against a bare server that only decodes the same requests.

    python benchmarks/ingestion.py [rounds] [spans a request]

Each round starts every server afresh and sends it the same made-up traces over four connections.
- parse: aiohttp, and protobuf's parser or `json.loads`. Protobuf's parser makes no Python values.
- read: that, and then every span's ids, times and attributes read into Python values.
- acknowledged: Surefoot until its last 200, by when all is checked and in the inbox. Assembling waits for a lull.
- assembled: Surefoot until the last trial is in the store. Trials and tokens are checked.
"""

import asyncio
import base64
import gzip
import json
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from surefoot.store import Store

TRACES, SPANS_A_TRACE, CONNECTIONS = 12_000, 6, 4
WORDS = [f"word{number}" for number in range(5000)]
PROTOBUF, JSON = "application/x-protobuf", "application/json"


def add_trace(spans, rng):
    """An agent's span around three model calls and two tool calls."""

    def said(role, words):
        return {"role": role, "parts": [{"type": "text", "content": " ".join(rng.choices(WORDS, k=words))}]}

    trace, root, history = rng.randbytes(16), rng.randbytes(8), [said("user", 30)]
    for step in range(SPANS_A_TRACE):
        if step == SPANS_A_TRACE - 1:
            fields = {"operation.name": "invoke_agent", "agent.name": "support"}
        elif step % 2:
            fields = {"operation.name": "execute_tool", "tool.name": "search", "tool.call.arguments": '{"page": 1}'}
        else:
            history.append(said("assistant", 20))
            fields = {
                "operation.name": "chat",
                "provider.name": "openai",
                "request.model": "gpt-5-mini",
                "input.messages": json.dumps(history[:-1]),
                "output.messages": json.dumps(history[-1:]),
                "usage.input_tokens": 100,
                "usage.output_tokens": 10,
            }
        is_root, start = "agent.name" in fields, 1_800_000_000 * 10**9
        span = spans.add(
            trace_id=trace,
            span_id=root if is_root else rng.randbytes(8),
            parent_span_id=b"" if is_root else root,
            name=fields["operation.name"],
            start_time_unix_nano=start + (0 if is_root else step * 10**9),
            end_time_unix_nano=start + (step + 1) * 10**9,
        )
        for key, value in fields.items():
            span.attributes.add(
                key=f"gen_ai.{key}", value={"int_value" if type(value) is int else "string_value": value}
            )


def export(rng, traces):
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    group.resource.attributes.add(key="service.name", value={"string_value": "shop"})
    spans = group.scope_spans.add().spans
    for _ in range(traces):
        add_trace(spans, rng)
    return request


def as_json(request):
    value = MessageToDict(request)
    for span in value["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span |= {key: base64.b64decode(text).hex() for key, text in span.items() if key.endswith("Id")}
    return json.dumps(value).encode()


def read(request):
    return [
        (
            *(span.trace_id, span.span_id, span.parent_span_id, span.start_time_unix_nano, span.end_time_unix_nano),
            {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes},
        )
        for group in request.resource_spans
        for scope in group.scope_spans
        for span in scope.spans
    ]


def bare(mode):
    async def traces(request):
        body = await request.read()
        if request.content_type == JSON:
            json.loads(body)
            return web.json_response({})
        decoded = ExportTraceServiceRequest.FromString(body)
        if mode == "read":
            read(decoded)
        return web.Response(content_type=PROTOBUF)

    app = web.Application(client_max_size=20 * 2**20)
    app.router.add_post("/v1/traces", traces)
    listener = socket.create_server(("127.0.0.1", 0))
    print(json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}, indent=1), flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)


async def send(url, bodies, headers):
    """The time at which it began. The first body warms the server up, and is not timed."""
    async with aiohttp.ClientSession(headers=headers) as session:

        async def connection(share):
            for body in share:
                async with session.post(f"{url}/v1/traces", data=body) as reply:
                    assert reply.status == 200, await reply.read()

        await connection(bodies[:1])
        await asyncio.sleep(0.5)
        began, rest = time.perf_counter(), iter(bodies[1:])
        await asyncio.gather(*(connection(rest) for _ in range(CONNECTIONS)))
        return began


def measure(mode, bodies, headers, each):
    """Traces a second."""
    with tempfile.TemporaryDirectory() as folder:
        ours = ["-m", "surefoot", "serve", "--port", "0", "--json", "--store", folder]
        command = [sys.executable, *(ours if mode == "surefoot" else [__file__, mode])]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
                began, traces = asyncio.run(send(url, bodies, headers)), (len(bodies) - 1) * each
                answered = traces / (time.perf_counter() - began)
                if mode != "surefoot":
                    return {mode: answered}
                while next(Path(folder, "inbox").glob("[0-9]*"), None):
                    time.sleep(0.02)
                assembled = traces / (time.perf_counter() - began)
            finally:
                server.terminate()
        with Store(folder) as store:
            assert [trial.usage.total_tokens for trial in store.summaries(store.find("shop"))] == [330] * (
                traces + each
            )
        return {"acknowledged": answered, "assembled": assembled}


def main(rounds=5, spans=512):  # the most that the SDKs put in a batch, by default
    rng, each = random.Random(0), max(1, spans // SPANS_A_TRACE)
    requests = [export(rng, each) for _ in range(TRACES // each + 1)]
    binary = [request.SerializeToString() for request in requests]
    print(f"{len(binary) - 1} requests of {each * SPANS_A_TRACE} spans and {len(binary[0]) // 1000} kB as protobuf.")
    print("Traces a second, and the ratio to `parse` in the same round: median (least to most).")
    for name, bodies, headers in (
        ("protobuf", binary, {"Content-Type": PROTOBUF}),
        ("protobuf, gzip", list(map(gzip.compress, binary)), {"Content-Type": PROTOBUF, "Content-Encoding": "gzip"}),
        ("JSON", list(map(as_json, requests)), {"Content-Type": JSON}),
    ):
        modes = ("parse", "surefoot") if name == "JSON" else ("parse", "read", "surefoot")
        results = [
            {key: rate for mode in modes for key, rate in measure(mode, bodies, headers, each).items()}
            for _ in range(rounds)
        ]
        for key in results[0]:
            ratios = [result[key] / result["parse"] for result in results]
            rate = statistics.median(result[key] for result in results)
            spread = f"{statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})"
            print(f"{name:15} {key:13} {rate:8,.0f}  {spread}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] in (["parse"], ["read"]):
        bare(sys.argv[1])
    else:
        main(*map(int, sys.argv[1:]))
