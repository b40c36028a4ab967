"""Runs inside a session's network namespace, and hands out sockets that belong to it.

Standard input is a socket to Byline. Each request is one byte, an address family. The reply is
this process's id, with a new socket attached. It exits when Byline closes the socket or dies.
"""

import _socket  # `socket` would double the time that this takes to start.
import posix
import sys


def main() -> None:
    channel = _socket.socket(fileno=0)
    reply = [str(posix.getpid()).encode()]
    while request := channel.recv(1):
        try:
            made = _socket.socket(request[0])
        except OSError:  # A kernel without IPv6.
            channel.sendmsg(reply)
            continue
        descriptor = made.fileno().to_bytes(4, sys.byteorder)
        channel.sendmsg(reply, [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
        made.close()


if __name__ == "__main__":
    main()
