"""Reading a request's body, within a size limit that also holds after decompression."""

import zlib

from aiohttp import web

from surefoot.errors import InputError

_GZIP = 16 + zlib.MAX_WBITS
_MOST_MEMBERS = 1000


async def read_body(request: web.Request, limit: int) -> bytes:
    """The app must leave decompression to this: aiohttp's own takes a gzip stream that was cut short as whole."""
    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding not in ("", "identity", "gzip", "deflate"):
        raise web.HTTPUnsupportedMediaType(text="this Content-Encoding is not supported. Use gzip, or none.")
    chunks, size = [], 0
    _check_size(request.content_length or 0, limit)
    while chunk := await request.content.readany():
        _check_size(size := size + len(chunk), limit)
        chunks.append(chunk)
    body = b"".join(chunks)
    if encoding in ("", "identity") or not body:
        return body
    try:
        return _inflate(body, _GZIP if encoding == "gzip" else zlib.MAX_WBITS, limit)
    except zlib.error:
        raise InputError(f"the body is not whole, valid {encoding}. Check Content-Encoding.") from None


def _inflate(rest: bytes, format: int, limit: int) -> bytes:
    members, size = [], 0
    for _ in range(_MOST_MEMBERS):
        inflater = zlib.decompressobj(format)
        members.append(inflater.decompress(rest, limit - size + 1))
        _check_size(size := size + len(members[-1]), limit)
        if not inflater.eof:
            break
        if not (rest := inflater.unused_data):
            return b"".join(members)
    raise zlib.error


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        text = f"the body is over the limit of {limit >> 20} MiB, counted uncompressed. Send less at a time."
        raise web.HTTPRequestEntityTooLarge(limit, size, text=text)
