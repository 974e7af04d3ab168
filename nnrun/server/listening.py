"""The socket, and uvicorn on it."""

import socket

import uvicorn
from fastapi import FastAPI

from nnrun.errors import refusal

# A client that stalls must not keep the server from stopping.
_SECONDS_TO_FINISH = 3


def listen(host: str, port: int) -> socket.socket:
    """Bound here, so that a port in use gets a plain message and port 0 can be reported."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        message = f"Cannot listen there: {error.strerror}. Choose another --port or --host."
        raise refusal(f"{host}:{port}", message) from error
    # Otherwise each answer's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(app: FastAPI, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=_SECONDS_TO_FINISH
    )
    uvicorn.Server(config).run([listener])
