"""Has a server in `forks.py` run a program with all that this process was given, and waits."""

import marshal
import os
import signal
import socket
import sys

address, *arguments = sys.argv[1:]
if arguments[:1] in (["run"], ["serve"]):  # Each has a server that has imported more.
    address += f"-{arguments[0]}"
# The listing names its own descriptor too, which is closed by now.
numbers = [int(name) for name in os.listdir("/dev/fd") if os.path.lexists(f"/dev/fd/{name}")]

with socket.socket(socket.AF_UNIX) as server:
    server.connect(address)
    socket.send_fds(server, [b"."], numbers)
    cores = os.sched_getaffinity(0)
    facts = (os.getpid(), numbers, arguments, os.getcwd(), dict(os.environ), cores)
    server.sendall(marshal.dumps(facts))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: server.send(bytes([number])))
    (status,) = server.recv(1)
sys.exit(status)
