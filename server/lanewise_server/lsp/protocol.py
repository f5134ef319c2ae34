"""Admits each message to its handler, or refuses it. pygls alone leaves many requests without an answer."""

import logging
from typing import Any

from lsprotocol import types
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInvalidRequest,
    JsonRpcMethodNotFound,
    JsonRpcParseError,
    JsonRpcServerNotInitialized,
)
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, LanguageServerProtocol

from lanewise_server.lsp.parameters import is_request, read_parameters
from lanewise_server.lsp.positions import Json

logger = logging.getLogger(__name__)


class Protocol(LanguageServerProtocol):
    def get_message_type(self, method: str) -> type[Any] | None:
        if method == types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS:
            return None  # They are JSON already, and would be turned into objects only to be turned back.
        return super().get_message_type(method)

    def structure_message(self, data: Json) -> Json:
        """pygls calls this while it parses, where a failure would lose the request's id."""
        return data

    def handle_message(self, message: Any) -> None:
        fields = message if isinstance(message, dict) else {}
        request_id = fields["id"] if type(fields.get("id")) in (int, str) else None
        if "method" not in fields and fields.keys() & {"result", "error"}:
            self._take_response(fields)
        elif fields.get("jsonrpc") != self.VERSION or not isinstance(fields.get("method"), str):
            self._refuse(request_id, JsonRpcInvalidRequest("not a JSON-RPC 2.0 request"))
        elif "id" not in fields:
            self._take_notification(fields["method"], fields.get("params"))
        elif request_id is None:
            self._refuse(None, JsonRpcInvalidRequest("a request's id is an integer or a string"))
        else:
            self._take_request(request_id, fields["method"], fields.get("params"))

    def refuse_unparsed(self, error: Exception, source: object) -> None:
        self._refuse(None, JsonRpcParseError.of(error))

    def _take_request(self, request_id: int | str, method: str, params: object) -> None:
        try:
            self._check_turn(method)
            if not is_request(method):
                raise JsonRpcMethodNotFound.of(method)
            self._get_handler(method)
            request = JsonRPCRequestMessage(request_id, method, self.VERSION, read_parameters(method, params))
        except JsonRpcException as error:
            self._refuse(request_id, error)
        else:
            super().handle_message(request)

    def _take_notification(self, method: str, params: object) -> None:
        try:
            if is_request(method):
                raise JsonRpcInvalidRequest("a request needs an id")
            if method != types.EXIT:
                self._check_turn(method)
            super().handle_message(JsonRPCNotification(method, self.VERSION, read_parameters(method, params)))
        except Exception as error:  # A notification is never answered, however wrong it is.
            logger.warning("Dropped %r: %s", method, error)

    def _take_response(self, response: Json) -> None:
        try:
            super().handle_message(super().structure_message(response))
        except Exception:  # Nor is a response.
            logger.exception("Dropped a response")

    def _check_turn(self, method: str) -> None:
        initialized = hasattr(self, "server_capabilities")  # The last thing that a successful `initialize` sets.
        if self._shutdown:
            raise JsonRpcInvalidRequest("the server has been shut down")
        if initialized and method == types.INITIALIZE:
            raise JsonRpcInvalidRequest("the server is initialized already")
        if not initialized and method != types.INITIALIZE:
            raise JsonRpcServerNotInitialized("`initialize` comes first")

    def _refuse(self, request_id: int | str | None, error: JsonRpcException) -> None:
        """Not through lsprotocol, which would leave out an id that is null."""
        self._send_data({"jsonrpc": self.VERSION, "id": request_id, "error": error.to_response_error()})
