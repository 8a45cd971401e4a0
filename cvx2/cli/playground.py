"""`cvx2 playground`: serve the playground to this machine's browser."""

import argparse
import webbrowser
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from cvx2.core.errors import Exit, InputError

_LOOPBACK = "127.0.0.1"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Open a web page on which you place points and watch the model learn them. It is served "
        "from this machine alone, until you press Ctrl-C."
    )
    parser.add_argument(
        "--port", type=int, default=0, help="the port to serve on (default: any free port)"
    )
    parser.add_argument(
        "--no-browser", action="store_true", help="print the address, and do not open a browser"
    )


def run(args: argparse.Namespace) -> Exit:
    if find_spec("bokeh") is None:
        raise InputError('the playground needs Bokeh; in the checkout, pip install ".[playground]"')
    if not 0 <= args.port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, got {args.port}")
    from bokeh.server.server import BaseServer
    from bokeh.server.tornado import BokehTornado
    from tornado.httpserver import HTTPServer
    from tornado.ioloop import IOLoop
    from tornado.netutil import bind_sockets

    from cvx2.playground.page import Page

    def show(document: Any) -> None:
        Page(document)

    try:
        sockets = bind_sockets(args.port, _LOOPBACK)
    except OSError as error:
        raise InputError(
            f"cannot use port {args.port}: {error.strerror}; leave out --port"
        ) from error
    port = sockets[0].getsockname()[1]
    # Only a page from this server may connect, and Bokeh's scripts are served from its package.
    origins = [f"{host}:{port}" for host in (_LOOPBACK, "localhost")]
    application = BokehTornado({"/": show}, extra_websocket_origins=origins)
    http = HTTPServer(application)
    loop = IOLoop.current()
    http.add_sockets(sockets)
    BaseServer(loop, application, http).start()
    address = f"http://{_LOOPBACK}:{port}/"
    print(f"the playground is at {address} (Ctrl-C stops it)", flush=True)
    if not args.no_browser:
        loop.add_callback(webbrowser.open, address)
    with suppress(KeyboardInterrupt):
        loop.start()
    return Exit.SUCCESS
