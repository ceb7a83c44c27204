"""Start the app (the default)."""

import re
from argparse import ArgumentParser, Namespace

from mnist_app.cli.options import UsageError, add_model_argument, load_model_argument, make_argument_type
from mnist_core.settings import SettingSpec
lazy from mnist_app.application import Application, run_server
lazy from mnist_core.student import load_code

PORT = SettingSpec("Port", "The port to listen on; by default, the first free one from 8501.", (1, 65535))
RETENTION = SettingSpec(
    "Retention", "Delete saved work after N days without use; by default, never.", (1, 36500)
)


def add_arguments(parser: ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument(
        "--host", help="The address to listen on; by default, 127.0.0.1, or 0.0.0.0 with --room-only."
    )
    parser.add_argument("--room-only", action="store_true", help="Offer other computers only a room's page.")
    parser.add_argument("--port", type=make_argument_type(PORT), metavar="N", help=PORT.help)
    parser.add_argument(
        "--prefix", default="", metavar="PATH", help="Serve under this path, for a proxy that passes it on."
    )
    parser.add_argument("--code", metavar="FILE", help="Train with the functions in this file.")
    parser.add_argument(
        "--retention-days", type=make_argument_type(RETENTION), metavar="N", help=RETENTION.help
    )
    parser.add_argument("--no-browser", action="store_true", help="Do not open a browser.")


def run_command(options: Namespace) -> int:
    default_host = "0.0.0.0" if options.room_only else "127.0.0.1"
    host = default_host if options.host is None else options.host
    if not host.strip():  # An empty address would mean every interface.
        raise UsageError("argument --host: must not be empty")
    if not re.fullmatch(r"/?([\w~+-][\w.~+-]*(/|$))*", options.prefix, re.ASCII):
        raise UsageError("argument --prefix: must be a path such as /course/lab")
    extra_models = {options.model.name: load_model_argument(options.model)} if options.model else {}
    code = load_code(options.code) if options.code else None
    application = Application(extra_models, code, options.room_only, options.retention_days)
    run_server(application, host, options.port, options.prefix, open_browser=not options.no_browser)
    return 0
