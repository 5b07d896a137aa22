"""One GET request, bounded in time and size."""

import asyncio
from contextlib import aclosing

import httpx2
from w3lib.encoding import html_to_unicode

from stretto import ToolError

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 10
SECONDS = 45
HEADERS = {"User-Agent": "Stretto", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}


def download(url: str, transport: httpx2.AsyncBaseTransport | None = None) -> tuple[httpx2.Response, str]:
    """The last response, and its text. Only asynchronous code can put one deadline on a server that drips bytes."""
    try:
        return asyncio.run(asyncio.wait_for(_follow(url, transport), SECONDS))
    except (TimeoutError, httpx2.TimeoutException):
        raise ToolError("The server took too long to answer.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, LookupError) as error:
        raise ToolError(f"The request failed: {str(error) or type(error).__name__}") from None


async def _follow(url: str, transport: httpx2.AsyncBaseTransport | None) -> tuple[httpx2.Response, str]:
    timeout = httpx2.Timeout(None, connect=10)
    async with httpx2.AsyncClient(transport=transport, headers=HEADERS, timeout=timeout) as client:
        request = client.build_request("GET", url)
        # The client could follow redirects, but would read their bodies without a limit.
        for _ in range(MAX_REDIRECTS + 1):
            async with aclosing(await client.send(request, stream=True)) as response:
                if response.next_request is None:
                    return response, await _text(response)
                request = response.next_request
    raise ToolError(f"The address redirects more than {MAX_REDIRECTS} times.")


async def _text(response: httpx2.Response) -> str:
    if not response.is_success:
        raise ToolError(f"The server answered {response.status_code} {response.reason_phrase}.")
    too_large, body = ToolError("The page is larger than the limit of 10 MB."), bytearray()
    if int(response.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise too_large
    return html_to_unicode(response.headers.get("content-type"), bytes(body))[1]
