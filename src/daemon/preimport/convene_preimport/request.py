"""What the daemon asks for."""
from __future__ import annotations

import array
import os
import signal
import socket
from typing import NoReturn

# The daemon's socket lies where a rank has its PMI descriptor, which keeps that number free.
CONTROL = 60
RANKS_DESCRIPTORS = (0, 1, 2, CONTROL)


class Unfit(Exception):
    """Why a forked rank would not behave as a new process does. The user reads it."""


def end() -> NoReturn:
    """Ends this process and what the import has started. Exit handlers are left to the ranks."""
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def give_up(reason: str) -> NoReturn:
    """Tells the daemon why there will be no warm process."""
    try:
        os.write(CONTROL, reason.replace("\n", " ")[:500].encode(errors="replace") + b"\n")
    finally:
        end()


class Request:
    """Fields of the form "KEY VALUE", each ended by a zero byte. A key may be repeated."""

    def __init__(self, text: bytes, channel: int = -1, streams: tuple[int, ...] = ()) -> None:
        self.channel = channel  # for the reply
        self.streams = streams  # become RANKS_DESCRIPTORS
        self._fields: dict[str, list[bytes]] = {}
        for field in text.split(b"\0")[:-1]:
            key, _, value = field.partition(b" ")
            self._fields.setdefault(key.decode(), []).append(value)

    def texts(self, key: str) -> list[str]:
        return [os.fsdecode(value) for value in self._fields.get(key, [])]

    def numbers(self, key: str) -> list[int]:
        return [int(value) for value in self._fields.get(key, [])]

    def variables(self) -> dict[str, str]:
        return dict(entry.partition("=")[::2] for entry in self.texts("variable"))

    def reply(self, line: str) -> None:
        try:
            os.write(self.channel, line.encode(errors="replace") + b"\n")
        except BrokenPipeError:
            pass  # the daemon has stopped waiting

    def close(self) -> None:
        for descriptor in (self.channel, *self.streams):
            os.close(descriptor)


def receive() -> Request | None:
    """None once the daemon has hung up."""
    descriptors = array.array("i")
    room = socket.CMSG_LEN((2 + len(RANKS_DESCRIPTORS)) * descriptors.itemsize)
    with socket.socket(fileno=os.dup(CONTROL)) as control:
        control.setblocking(True)  # the import may have set a default timeout
        _, extras, _, _ = control.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)
    if not extras:
        return None
    descriptors.frombytes(extras[0][2])
    text, channel, *streams = descriptors
    with open(text, "rb") as file:
        file.seek(0)
        return Request(file.read(), channel, tuple(streams))
