"""A typed client: an operation in, its result out."""

from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter

from flockdeck.client.connection import Connection
from flockdeck.client.errors import Failure
from flockdeck.client.paths import Paths
from flockdeck.protocol.operation import Operation, Result


class Client:
    def __init__(self, project: str | None = None) -> None:
        self.paths = Paths()
        self.project = project

    def call(self, request: Operation[Result], request_id: str | None = None) -> Result:
        with Connection(self.paths) as connection:
            data = self._send(connection, request, request_id)
        result: Result = TypeAdapter(request.result_type()).validate_python(data)
        return result

    def follow(self, request: Operation[None]) -> Iterator[Any]:
        """The lines that follow the answer, across restarts, until the deck stops."""
        connected = False
        while True:
            try:
                with Connection(self.paths) as connection:
                    self._send(connection, request, None)
                    connected = True
                    while True:
                        yield connection.receive()
            except Failure as failure:
                if failure.code == "no_deck" and connected:
                    return
                if failure.code != "disconnected":
                    raise

    def _send(self, connection: Connection, request: Operation[Any], request_id: str | None) -> Any:
        # Defaults are left out, so that an older deck takes all that it can understand.
        params = request.model_dump(exclude_defaults=True)
        return connection.call(request.op, params, project=self.project, request_id=request_id)
