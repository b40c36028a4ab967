"""Runs inside the virtual machine as its first process, and does what the host asks.

They talk in frames over one serial port. A frame has a kind, the number of the command or
connection that it is about, and a body. The host trusts nothing that is said here.
"""

# Under emulation, `socket`, `threading` and `json` would add a second to each boot.
import _socket
import marshal
import os
import resource
import struct
import time
from _queue import SimpleQueue
from _thread import allocate_lock, start_new_thread

HEAD = struct.Struct("!BII")
SETUP, READY, RUN, KILL, OUTPUT, EXIT, OPEN, DATA, ACK, CLOSE = range(10)
LARGEST = 32_000  # Of a body that the guest sends, or that is part of a connection.
WINDOW = 8  # The frames of a connection that may be sent before one is acknowledged.
GATE_PORT = 61080  # Above the range from which ports are given out.
MOST_CONNECTIONS = 128
_GROUPS = "/sys/fs/cgroup"


class GuestAgent:
    """Reads the host's frames, and runs the commands and connections that they ask for."""

    def __init__(self, port: int) -> None:
        self._port, self._write_lock = port, allocate_lock()
        self._connections: dict[int, GuestConnection] = {}

    def send(self, kind: int, number: int, body: bytes = b"") -> None:
        frame = HEAD.pack(kind, number, len(body)) + body
        with self._write_lock:
            while frame:
                frame = frame[os.write(self._port, frame) :]

    def serve(self) -> None:
        self.send(READY, 0)
        with open(self._port, "rb") as port:
            while head := port.read(HEAD.size):
                kind, number, size = HEAD.unpack(head)
                self._handle(kind, number, port.read(size))

    def _handle(self, kind: int, number: int, body: bytes) -> None:
        if kind == SETUP:
            self._set_up(*marshal.loads(body))
        elif kind == RUN:
            try:
                self._run(number, *marshal.loads(body))
            except OSError as error:
                self.send(OUTPUT, number, f"The command did not start: {error}".encode())
                self.send(EXIT, number, b"126 0")
        elif kind == KILL:
            _kill(number)
        elif kind == OPEN:
            self._connections[number] = GuestConnection(self, number)
            start_new_thread(self._dial, (number, int(body)))
        elif connection := self._connections.get(number):
            connection.receive(kind, body)

    def _set_up(self, mount_points: list[str], read_only_parent: str | None, gated: bool) -> None:
        _write(f"{_GROUPS}/cgroup.subtree_control", "+memory +pids")
        os.symlink("/proc/self/fd", "/dev/fd")
        for number, name in enumerate(("stdin", "stdout", "stderr")):
            os.symlink(f"fd/{number}", f"/dev/{name}")
        for point in mount_points:
            source = f"/run/share/files{point}"
            os.makedirs(point if os.path.isdir(source) else os.path.dirname(point), exist_ok=True)
            if not os.path.exists(point):
                _write(point, "")
            _mount("--bind", source, point)
        if read_only_parent:
            _mount("--rbind", read_only_parent, read_only_parent)
            _mount("-o", "remount,bind,ro", read_only_parent, read_only_parent)
        if gated:
            listener = _socket.socket()
            listener.bind(("127.0.0.1", GATE_PORT))
            listener.listen(4096)
            start_new_thread(self._accept, (listener,))

    def _run(
        self, number: int, command: str, folder: str, env: dict[str, str], memory: int, now: float
    ) -> None:
        time.clock_settime(time.CLOCK_REALTIME, now)  # The host may have slept.
        os.chdir(folder)
        os.mkdir(group := f"{_GROUPS}/{number}")
        for name, value in (("memory.max", memory), ("memory.oom.group", 1), ("pids.max", 512)):
            _write(f"{group}/{name}", str(value))
        reading, writing = os.pipe()
        files = [
            (os.POSIX_SPAWN_OPEN, 0, "/dev/null", os.O_RDONLY, 0),
            *((os.POSIX_SPAWN_DUP2, writing, target) for target in (1, 2)),
        ]
        # The child inherits the group and the limit. A fork of Python would take twice as long.
        _write(f"{group}/cgroup.procs", "0")
        resource.setrlimit(resource.RLIMIT_DATA, (memory, -1))
        try:
            argv = ["bash", "-c", command]
            pid = os.posix_spawn(
                "/bin/bash", argv, env, file_actions=files, setsid=True, setsigdef=(13, 25)
            )  # Python ignores those two, SIGPIPE and SIGXFSZ.
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))
            _write(f"{_GROUPS}/cgroup.procs", "0")
            os.close(writing)
        start_new_thread(self._supervise, (number, pid, reading))

    def _supervise(self, number: int, pid: int, output: int) -> None:
        copied: SimpleQueue[None] = SimpleQueue()
        start_new_thread(self._copy, (number, output, copied))
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        _kill(number)
        copied.get()
        group = f"{_GROUPS}/{number}"
        out_of_memory = b"oom_kill 0" not in _read(f"{group}/memory.events")
        while b"populated 1" in _read(f"{group}/cgroup.events"):
            time.sleep(0.002)
        os.rmdir(group)
        os.sync()  # The machine is never shut down, only killed.
        if status < 0:  # Killed by a signal.
            status = 128 - status
        self.send(EXIT, number, b"%d %d" % (status, out_of_memory))

    def _copy(self, number: int, output: int, copied: "SimpleQueue[None]") -> None:
        while data := os.read(output, LARGEST):
            self.send(OUTPUT, number, data)
        os.close(output)
        copied.put(None)

    def _accept(self, listener: _socket.socket) -> None:
        number = 0  # The guest's connections have even numbers, and the host's odd ones.
        while True:
            while len(self._connections) >= MOST_CONNECTIONS:
                time.sleep(0.05)
            client = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
            number += 2
            self._connections[number] = GuestConnection(self, number)
            self.send(OPEN, number)
            start_new_thread(self._relay, (number, client))

    def _dial(self, number: int, port: int) -> None:
        for family, address in ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1")):
            if (server := _socket.socket(family)).connect_ex((address, port)) == 0:
                return self._relay(number, server)
            server.close()
        return self._relay(number, None)

    def _relay(self, number: int, local: _socket.socket | None) -> None:
        if local:
            self._connections[number].relay(local)
        self.send(CLOSE, number)
        del self._connections[number]


class GuestConnection:
    """The guest's end of one TCP connection that is relayed over the serial port."""

    def __init__(self, agent: GuestAgent, number: int) -> None:
        self._agent, self._number = agent, number
        self._arrived: SimpleQueue[bytes | None] = SimpleQueue()
        self._may_send: SimpleQueue[bool] = SimpleQueue()
        for _ in range(WINDOW):
            self._may_send.put(True)

    def receive(self, kind: int, body: bytes) -> None:
        if kind == DATA:
            self._arrived.put(body)
        elif kind == ACK:
            self._may_send.put(True)
        else:
            self._arrived.put(None)
            self._may_send.put(False)

    def relay(self, local: _socket.socket) -> None:
        """Copies both ways until the host closes it. An empty frame ends one direction."""
        sent: SimpleQueue[None] = SimpleQueue()
        start_new_thread(self._send, (local, sent))
        try:
            while (data := self._arrived.get()) is not None:
                if data:
                    local.sendall(data)
                else:
                    local.shutdown(_socket.SHUT_WR)
                self._agent.send(ACK, self._number)
            local.shutdown(_socket.SHUT_RDWR)
        except OSError:
            pass
        self._may_send.put(False)
        sent.get()
        local.close()

    def _send(self, local: _socket.socket, sent: "SimpleQueue[None]") -> None:
        data = b"."
        while data and self._may_send.get():
            try:
                data = local.recv(LARGEST)
            except OSError:
                data = b""
            self._agent.send(DATA, self._number, data)
        sent.put(None)


def _kill(number: int) -> None:
    try:  # noqa: SIM105  # contextlib is slow to import.
        _write(f"{_GROUPS}/{number}/cgroup.kill", "1")
    except OSError:  # It has ended.
        pass


def _mount(*arguments: str) -> None:
    if os.waitpid(os.posix_spawn("/run/busybox", ["mount", *arguments], {}), 0)[1]:
        raise OSError(f"{arguments[-1]} could not be mounted")


def _write(path: str, text: str) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    try:
        os.write(file, text.encode())
    finally:
        os.close(file)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(4096)


def main() -> None:
    if agent := os.fork():
        while os.wait()[0] != agent:  # Orphans come to the first process.
            pass
        return
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 2**19))
    while not (ports := [name for name in os.listdir("/dev") if name.startswith("vport")]):
        time.sleep(0.01)
    GuestAgent(os.open(f"/dev/{ports[0]}", os.O_RDWR)).serve()


if __name__ == "__main__":
    main()
