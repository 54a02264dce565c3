"""The control protocol, spoken by hand, to a server on a test host."""

import ctypes
import json
import os
import socket
import struct
import threading

from harness import PATIENCE, PORT

VERSION = 3
CLONE_NEWNET = 0x40000000


def socket_on(host, kind=socket.SOCK_STREAM):
    """A socket belongs for life to the namespace of the thread that made it."""
    made = []

    def make():
        namespace = os.open(f"/proc/{host.pid}/ns/net", os.O_RDONLY)
        assert ctypes.CDLL(None).setns(namespace, CLONE_NEWNET) == 0
        os.close(namespace)
        made.append(socket.socket(socket.AF_INET, kind))
    thread = threading.Thread(target=make)
    thread.start()
    thread.join()
    made[0].settimeout(PATIENCE)
    return made[0]


def connect(host, port=PORT, address="127.0.0.1"):
    connection = socket_on(host)
    connection.connect((address, port))
    return connection


def listen(host, port=PORT):
    listener = socket_on(host)
    listener.bind(("127.0.0.1", port))
    listener.listen()
    return listener


class Peer:
    def __init__(self, connection):
        self.socket, self._reader = connection, connection.makefile("rb")

    def send_bytes(self, body):
        self.socket.sendall(struct.pack("!I", len(body)) + body)

    def send(self, type, **members):
        self.send_bytes(json.dumps({"type": type, **members}).encode())

    def receive(self):
        """The next message that is not a heartbeat, or None at the end."""
        while len(header := self._reader.read(4)) == 4:
            message = json.loads(self._reader.read(struct.unpack("!I", header)[0]))
            if message["type"] != "beat":
                return message
        return None

    def ask(self, type, **members):
        self.send(type, **members)
        return self.receive()

    def hello(self, **members):
        return self.ask("hello", **{"protocol": VERSION, "timeout_ns": 10**10, **members})

    def close(self):
        self._reader.close()
        self.socket.close()
