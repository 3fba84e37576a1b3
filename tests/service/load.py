"""Load on a service of our own. The client is bare, to leave the cores to the server."""

import asyncio
import json
from urllib.parse import urlsplit


class Connection:
    """One that stays open, and opens again after a failure."""

    def __init__(self, url):
        self._address, self._streams = urlsplit(url), None

    async def post(self, path, secret, body):
        """The reply's status and JSON. Raises OSError or EOFError if the connection breaks."""
        content = json.dumps(body)
        request = (
            f"POST {path} HTTP/1.1\r\nHost: {self._address.netloc}\r\n"
            f"Authorization: Bearer {secret}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(content)}\r\n\r\n{content}"
        )
        try:
            if self._streams is None:
                address = self._address.hostname, self._address.port
                self._streams = await asyncio.open_connection(*address)
            reader, writer = self._streams
            writer.write(request.encode())
            head = await reader.readuntil(b"\r\n\r\n")
            length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
            return int(head[9:12]), json.loads(await reader.readexactly(length))
        except (OSError, EOFError):
            self.close()
            raise

    def close(self):
        if self._streams:
            self._streams[1].close()
        self._streams = None


async def share_out(url, jobs, work, connections):
    """Call `work(connection, job)` for every job, on so many connections at once."""
    remaining = iter(jobs)

    async def take_jobs():
        connection = Connection(url)
        for job in remaining:
            await work(connection, job)
        connection.close()

    await asyncio.gather(*(take_jobs() for _ in range(connections)))
