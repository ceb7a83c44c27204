"""Run nginx on loopback, with the configuration in docs/hosting.md."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest

from tests.browser.driver import ROOT, reserve_port, run_server

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
requires_nginx = pytest.mark.skipif(not (NGINX or os.environ.get("CI")), reason="nginx is not installed")

CERTIFICATE_COMMAND = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=lab.test "
    "-keyout lab.key -out lab.crt"
)
MAIN_DIRECTIVES = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
TEMP_PATH_DIRECTIVES = "".join(
    f"{module}_temp_path {module};" for module in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
)


def read_documented_snippet(language, replacements):
    """Return the first `language` code block of docs/hosting.md, with `replacements` applied in order."""
    snippet = re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / "hosting.md").read_text(), re.DOTALL)[1]
    for old, new in replacements.items():
        assert old in snippet, f"the {language} block of docs/hosting.md does not contain {old!r}"
        snippet = snippet.replace(old, new)
    return snippet


@contextlib.contextmanager
def run_proxy(upstream_url, directory, replacements=frozendict(), index_html=""):
    """Serve `upstream_url` as https://lab.test, and yield the port. Every host has `index_html` at `/`."""
    port = reserve_port()
    subprocess.run(CERTIFICATE_COMMAND.split(), cwd=directory, check=True, capture_output=True)
    index_location = f"location = / {{ default_type text/html; return 200 '{index_html}'; }}"
    local_replacements = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "lab.example.edu;": f"lab.test; {index_location}",
        "/etc/ssl": str(directory),
        "http://127.0.0.1:8501": upstream_url,
    }
    server_block = read_documented_snippet("nginx", replacements | local_replacements)
    # `run_server` appends the port to the command, so the configuration file is named after the port.
    (directory / str(port)).write_text(
        f"{MAIN_DIRECTIVES} http {{ access_log off; {TEMP_PATH_DIRECTIVES} {server_block} }}"
    )
    with run_server([NGINX, "-p", str(directory), "-c"], port=port):
        yield port
