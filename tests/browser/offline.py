"""`python offline.py MODULE ARGUMENTS` runs a module with the network stubbed.

Every socket binds to 127.0.0.1, whichever address it asks for. Any outgoing call is logged and fails.
"""

import errno
import runpy
import socket
import sys

EXTERNAL_REQUEST_MARKER = "EXTERNAL REQUEST"
_original_bind, _original_getaddrinfo = socket.socket.bind, socket.getaddrinfo


def bind_to_loopback(self, address):
    if self.family != socket.AF_INET:
        raise OSError(errno.EAFNOSUPPORT, f"only IPv4 is stubbed, got {self.family!r}")
    _original_bind(self, ("127.0.0.1", address[1]))


def reject_request(address):
    print(EXTERNAL_REQUEST_MARKER, address, flush=True)
    raise OSError(errno.ENETUNREACH, "the network is stubbed")


def reject_connection(self, address):
    if self.type == socket.SOCK_DGRAM:  # A UDP connect sends nothing: it only finds the local address.
        raise OSError(errno.ENETUNREACH, "the network is stubbed")
    reject_request(address)


def resolve_local_host(host, *args, **kwargs):
    if host not in ("127.0.0.1", "0.0.0.0"):
        reject_request(host)
    return _original_getaddrinfo(host, *args, **kwargs)


if __name__ == "__main__":
    socket.socket.bind, socket.getaddrinfo = bind_to_loopback, resolve_local_host
    socket.socket.connect = socket.socket.connect_ex = reject_connection
    socket.socket.sendto = lambda self, *args: reject_request(args[-1])
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
