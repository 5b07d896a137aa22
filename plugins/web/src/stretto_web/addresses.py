"""Keeps requests that a model or a repository chose away from this machine and its networks."""

import socket
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx2

from stretto import ToolError

GLOBAL_IPV6 = ip_network("2000::/3")
TRANSLATED = ip_network("64:ff9b::/96")
# Azure serves its machines' metadata at an otherwise public address, and early Pythons miss most of the second range.
NOT_PUBLIC = (ip_network("168.63.129.16/32"), ip_network("192.0.0.0/24"))


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in TRANSLATED else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        return address in GLOBAL_IPV6 and address.is_global
    return address.is_global and not address.is_multicast and not any(address in one for one in NOT_PUBLIC)


def check(url: httpx2.URL, addresses: Iterable[str], allowed: Iterable[str]) -> None:
    """Refuses a host that has any address that is not public, unless the user allows the host by name."""
    host = f"[{url.host}]" if ":" in url.host else url.host
    spellings = {url.host, host, f"{host}:{url.port or (443 if url.scheme == 'https' else 80)}"}
    if spellings.isdisjoint(map(str.lower, allowed)) and not all(map(is_public, addresses)):
        raise ToolError(
            f"{host} is a local or private address. Only the user can allow it, in the setting allow_hosts."
        )


def resolve(host: str) -> list[str]:
    try:
        return list(dict.fromkeys(str(found[4][0]) for found in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)))
    except (OSError, UnicodeError) as error:
        raise ToolError(f"The host '{host}' was not found: {error}") from None


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Connects to the very address that it checked, so a name cannot lead elsewhere on a second look-up."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = tuple(allowed)
        # Hosts can share an address, but a connection proves the name of only one.
        self._pools: defaultdict[str, httpx2.AsyncHTTPTransport] = defaultdict(httpx2.AsyncHTTPTransport)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.url.scheme not in ("http", "https") or not request.url.host or (request.url.port or 0) > 65535:
            raise ToolError("An address needs http:// or https://, a host, and no port above 65535.")
        *others, last = addresses = resolve(request.url.raw_host.decode())
        check(request.url, addresses, self._allowed)
        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await self._send(request, address)
        return await self._send(request, last)

    async def _send(self, request: httpx2.Request, address: str) -> httpx2.Response:
        host = request.url.raw_host.decode()
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await self._pools[host].handle_async_request(pinned)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()
