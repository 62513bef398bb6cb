"""Checking an export in protobuf, and its spans' ids, without a loop in Python over the spans.

The parser merges the occurrences of a message field that is not repeated. So under a copy of OTLP's schema in which
no message is repeated and the ids are, a request is checked as strictly, and comes out as one span with all the ids.
An ordinary parse and a loop take half as long again, and this check stands before every acknowledgement.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

_Field = descriptor_pb2.FieldDescriptorProto


def _request_type(listed: set[str], unread: set[str]) -> Any:
    """Only the fields in `listed` are repeated, and those in `unread` stay bytes."""
    pool, added = descriptor_pool.DescriptorPool(), set()

    def add(file: FileDescriptor) -> None:
        for needed in file.dependencies:
            if needed.name not in added:
                add(needed)
        copy = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        for message in copy.message_type:
            for field in message.field:
                name = f"{message.name}.{field.name}"
                if name in listed:
                    field.label = _Field.LABEL_REPEATED
                elif field.type == _Field.TYPE_MESSAGE:
                    field.label = _Field.LABEL_OPTIONAL
                if name in unread:
                    field.type = _Field.TYPE_BYTES
                    field.ClearField("type_name")
        pool.Add(copy)
        added.add(file.name)

    request: Any = ExportTraceServiceRequest.DESCRIPTOR
    add(request.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(request.full_name))


_Merged = _request_type({"Span.trace_id", "Span.span_id"}, set())
_Counted = _request_type({"ScopeSpans.spans"}, {"ScopeSpans.spans"})  # a span with no ids leaves no mark in the other


def all_valid(body: bytes) -> bool:
    """Whether it is a request, with as many trace ids and span ids as spans, all of them good."""
    try:
        merged = _Merged.FromString(body).resource_spans.scope_spans.spans
    except DecodeError:
        return False
    count = len(_Counted.FromString(body).resource_spans.scope_spans.spans)
    return _are_ids(merged.trace_id[:], 16, count) and _are_ids(merged.span_id[:], 8, count)


def _are_ids(ids: list[bytes], size: int, count: int) -> bool:
    return len(ids) == count and set(map(len, ids)) <= {size} and bytes(size) not in ids
