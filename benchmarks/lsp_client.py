"""A small client that drives the real `lanewise server` over stdio, for benchmarks and tests."""

import itertools
import json
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self

Json = dict[str, Any]
SERVER = str(Path(sys.executable).with_name("lanewise")), "server"


class RequestFailed(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.code = error["code"]


class Client:
    def __init__(
        self,
        folders: list[Path],
        capabilities: Json | None = None,
        options: Json | None = None,
        timeout: float = 60,
        command: Sequence[str] = SERVER,
        initialize: bool = True,
    ) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.timeout = timeout
        self.versions: dict[str, int] = {}
        self.published: dict[str, Json] = {}  # The latest for each URI, in the order of arrival.
        self.publications: deque[Json] = deque(maxlen=100)
        self.received: list[Json] = []  # The server's other notifications, and its requests.
        self.responses: list[Json] = []  # Those that `result` has not taken.
        self._ids = itertools.count()
        self._messages: SimpleQueue[Json | None] = SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()
        if initialize:
            self.initialize(folders, capabilities, options)

    def initialize(self, folders: list[Path], capabilities: Json | None = None, options: Json | None = None) -> None:
        params = {
            "processId": None,
            "rootUri": None,
            "workspaceFolders": [{"uri": folder.as_uri(), "name": folder.name} for folder in folders],
            "capabilities": capabilities or {},
            "initializationOptions": options,
        }
        self.capabilities: Json = self.request("initialize", params)["capabilities"]
        self.notify("initialized", {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self.process:
            try:
                self.request("shutdown", None)
                self.notify("exit", None)
                self.process.wait(self.timeout)
            finally:
                self.process.kill()

    def open(self, path: Path, text: str | None = None, language: str = "") -> None:
        text = path.read_bytes().decode() if text is None else text
        self.versions[path.as_uri()] = 1
        self.published.pop(path.as_uri(), None)
        document = {"uri": path.as_uri(), "languageId": language, "version": 1, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": document})

    def change(self, path: Path, text: str, where: Json | None = None) -> None:
        """Replaces an LSP range, or else the whole text."""
        self.versions[path.as_uri()] += 1
        document = {"uri": path.as_uri(), "version": self.versions[path.as_uri()]}
        change = {"text": text, "range": where} if where else {"text": text}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})

    def close(self, path: Path) -> None:
        del self.versions[path.as_uri()]
        self.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})

    def diagnostics(self, path: Path, until: Callable[[list[Json]], object] = lambda found: True) -> list[Json]:
        """Waits for diagnostics of the file's present version that satisfy `until`."""
        uri = path.as_uri()

        def arrived() -> bool:
            latest = self.published.get(uri)
            return bool(latest and latest.get("version") == self.versions.get(uri) and until(latest["diagnostics"]))

        self.wait(arrived)
        return list(self.published[uri]["diagnostics"])

    def ask(self, method: str, path: Path, **params: Any) -> Any:
        """A request about a document."""
        return self.request(method, {"textDocument": {"uri": path.as_uri()}, **params})

    def request(self, method: str, params: object) -> Any:
        return self.result(self.begin(method, params))

    def begin(self, method: str, params: object) -> int:
        """Sends a request without waiting for its result."""
        request = next(self._ids)
        self._write({"id": request, "method": method, "params": params})
        return request

    def result(self, request: int | str | None) -> Any:
        self.wait(lambda: any(each["id"] == request for each in self.responses))
        response = next(each for each in self.responses if each["id"] == request)
        self.responses.remove(response)
        if "error" in response:
            raise RequestFailed(response["error"])
        return response["result"]

    def notify(self, method: str, params: object) -> None:
        self._write({"method": method, "params": params})

    def wait(self, done: Callable[[], object]) -> None:
        """Takes in the server's messages until `done`. Raises `queue.Empty` after the timeout."""
        deadline = time.monotonic() + self.timeout
        while not done():
            message = self._messages.get(timeout=max(deadline - time.monotonic(), 0))
            if message is None:
                raise ConnectionError("the server has ended")
            if "method" not in message:
                self.responses.append(message)
            elif message["method"] == "textDocument/publishDiagnostics":
                self.published.pop(message["params"]["uri"], None)
                self.published[message["params"]["uri"]] = message["params"]
                self.publications.append(message["params"])
            else:
                self.received.append(message)
                if "id" in message:
                    result = {"applied": True} if message["method"] == "workspace/applyEdit" else None
                    self._write({"id": message["id"], "result": result})

    def _write(self, message: Json) -> None:
        self.send(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def send(self, body: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def _read(self) -> None:
        stream = self.process.stdout
        assert stream
        length = 0
        for line in stream:
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
            elif line == b"\r\n":
                self._messages.put(json.loads(stream.read(length)))
        self._messages.put(None)
