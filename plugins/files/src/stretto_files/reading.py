"""Read."""

import base64
import re

from stretto import Image, Scope, ToolError, ToolResult
from stretto_files.folder import workspace
from stretto_files.lines import count, fit, numbered, open_text, pick

DEFAULT_LINES = 2000
# Providers take 5 MB once encoded.
MAX_IMAGE_BYTES = 3_750_000
IMAGE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a.*\0)|(?P<webp>RIFF....WEBP)", re.DOTALL
)


def read(scope: Scope, file_path: str, offset: int = 1, limit: int | None = None) -> ToolResult:
    """Shows an image, or a text file's lines as NUMBER|TEXT: `limit` of them, from line `offset`."""
    folder = workspace(scope)
    name = folder.locate(file_path)
    if offset < 0 or (limit is not None and limit < 1):
        raise ToolError("offset is a line number, from 1, and limit is at least 1.")
    with folder.open(name) as stream:
        if image := IMAGE.match(head := stream.read(16)):
            kind, data = f"image/{image.lastgroup}", head + stream.read(MAX_IMAGE_BYTES)
            if len(data) > MAX_IMAGE_BYTES:
                raise ToolError(f"{name} is an image over the limit of {MAX_IMAGE_BYTES:,} bytes. Read a smaller copy.")
            images = (Image(kind, base64.b64encode(data).decode()),)
            return ToolResult(f"{name} is an image ({kind}, {len(data):,} bytes).", paths=(name,), images=images)
    first = offset or 1
    with open_text(folder, name) as stream:
        total = count(stream)
        if first > max(total, 1):
            raise ToolError(f"{name} has only {total} lines.")
        rows, _ = fit(numbered(folder, pick(stream, range(first, min(first + (limit or DEFAULT_LINES), total + 1)))))
    if (last := first + len(rows) - 1) < total:
        rows.append(f"[Lines {first}-{last} of {total}. For more, use offset={last + 1}.]")
    return ToolResult("\n".join(rows) or f"{name} is empty.", paths=(name,))
