"""Serve models over HTTP, with LibreTranslate's API and a page to try them.

A --glossary or --memory belongs to the --model before it, or if it comes first, to every model.

example:
  halfpint serve --model en-de.safetensors --glossary terms.tsv --model de-en.safetensors
"""

import argparse
import ipaddress
import logging
import signal
import socket
from pathlib import Path
from typing import Any

from halfpint.cli.arguments import add_terminology_options, command_parser, positive
from halfpint.inference.translator import Translator
from halfpint.utils.errors import HalfpintError
from halfpint.utils.extras import require_extra
from halfpint.utils.logging import info, warn

MAX_CONNECTIONS = 2_048
SHUTDOWN_SECONDS = 60


class _PerModel(argparse.Action):
    """This action collects each model's options. The first entry holds those for all models."""

    def __call__(self, _: Any, namespace: Any, path: Any, option: str | None = None) -> None:
        if self.dest == "model":
            namespace.models.append(namespace.models[0] | {"path": path})
        else:
            namespace.models[-1][self.dest] = path


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE", action=_PerModel)
    add_terminology_options(parser, action=_PerModel)
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_argument("--port", type=int, default=5000, help="default: 5000; 0 takes a free one")
    key_help = "require one of the keys in this file, which has one a line"
    parser.add_argument("--api-key-file", type=Path, metavar="FILE", help=key_help)
    threads_help = "for one call of a model; default: 1"
    parser.add_argument("--threads", type=positive, default=1, metavar="N", help=threads_help)
    args = parser.parse_args(argv, argparse.Namespace(models=[{}]))

    for module in ("fastapi", "uvicorn", "python_multipart", "py3langid"):
        require_extra("serve", module, "serve")
    import uvicorn

    from halfpint.server.app import create_app
    from halfpint.server.catalogue import Catalogue
    from halfpint.server.requests import ApiKeys

    keys = ApiKeys.read(args.api_key_file) if args.api_key_file else ApiKeys()
    catalogue = Catalogue([Translator(**model, threads=args.threads) for model in args.models[1:]])
    config = uvicorn.Config(
        create_app(catalogue, keys),
        log_level="warning",
        access_log=False,  # A query string may hold a key or a text.
        lifespan="off",
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # It quotes a bad form.
    server = uvicorn.Server(config)
    # uvicorn finishes the requests under way, and then passes the signal on to this handler.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    with _listen(args.host, args.port) as listener:
        host, port = listener.getsockname()[:2]
        if not (keys.are_required or ipaddress.ip_address(host).is_loopback):
            warn("anyone who can reach this port can use it. Consider --api-key-file.")
        info(f"serving at http://{f'[{host}]' if ':' in host else host}:{port}")
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise HalfpintError(
            f"cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from None
