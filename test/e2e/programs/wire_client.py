"""A rank's client, written from docs/internals/wire.md alone."""
import mmap
import os
import socket
import struct

import msgpack

HEADER = struct.Struct("<4sBBHIII")
RECORD = struct.Struct("<IIIIHBB")
(REFUSAL, IDENT, PUT, FENCE, GET, ATTRIBUTE, ABORT, FINALIZE, DEAD_RANKS, PUBLISH, LOOKUP,
 UNPUBLISH, SPAWN, DESCRIBE_JOB) = range(14)
LOCAL, REMOTE, GLOBAL = 1, 2, 3


def frame(kind, tag, payload, sender=0):
    return HEADER.pack(b"CNVN", 1, 1 if kind == IDENT else 2, kind, sender, tag,
                       len(payload)) + payload


def find_in_segment(segment, job, rank, key):
    """(version, scope, value or None), or None."""
    magic, slots = struct.unpack_from("<4sI", segment)
    assert magic == b"CSG1"
    digest = 2166136261
    for byte in struct.pack("<II", job, rank) + key:
        digest = (digest ^ byte) * 16777619 % 2**32
    for probe in range(slots):
        [offset] = struct.unpack_from("<I", segment, 8 + 4 * ((digest + probe) % slots))
        if offset == 0:
            break
        *owner, version, size, key_size, scope, has_value = RECORD.unpack_from(segment, offset)
        if owner == [job, rank] and segment[offset + 20:offset + 20 + key_size] == key:
            start = offset + (20 + key_size + 7) // 8 * 8
            return version, scope, segment[start:start + size] if has_value else None
    return None


class Connection:
    """Frames, with nothing said yet."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(os.environ["CONVENE_SOCKET"])
        self.descriptors = []
        self.last_tag = 0

    def send(self, kind, **fields):
        self.last_tag += 1
        self.socket.sendall(frame(kind, self.last_tag, msgpack.packb(fields)))
        return self.last_tag

    def read(self, count):
        data = b""
        while len(data) < count:
            more, descriptors, _, _ = socket.recv_fds(self.socket, count - len(data), 1)
            if not more:
                raise EOFError
            data += more
            self.descriptors += descriptors
        return data

    def receive(self):
        """(kind, tag, fields)"""
        magic, version, _, kind, _, tag, length = HEADER.unpack(self.read(HEADER.size))
        assert (magic, version) == (b"CNVN", 1)
        return kind, tag, msgpack.unpackb(self.read(length), unicode_errors="replace")

    def call(self, kind, **fields):
        sent = kind, self.send(kind, **fields)
        *received, reply = self.receive()
        assert tuple(received) == sent, (received, reply)
        return reply

    def identify(self, **changes):
        self.send(IDENT, **{"version": 1, "role": 0, "job": os.environ["CONVENE_JOB"],
                            "rank": int(os.environ["CONVENE_RANK"]), **changes})
        return self.receive()[2]


class Client(Connection):
    def __init__(self):
        super().__init__()
        self.rank = int(os.environ["CONVENE_RANK"])
        self.job = self.identify()
        assert self.job["status"] == 0, self.job
        self.size = self.job["size"]
        self.segments = []

    def ask(self, kind, **fields):
        reply = self.call(kind, **fields)
        assert reply["status"] == 0, reply
        if reply["segment_size"]:
            fd = self.descriptors.pop(0)
            self.segments.append(
                mmap.mmap(fd, reply["segment_size"], mmap.MAP_PRIVATE, mmap.PROT_READ))
            os.close(fd)
        return reply["value"]

    def put(self, key, value, scope=GLOBAL):
        self.ask(PUT, entries=[{"scope": scope, "key": key, "value": value}])

    def collected(self, rank, key):
        """The newest record of a key in the segments."""
        records = [find_in_segment(segment, self.job["job"], rank, key.encode())
                   for segment in self.segments]
        return max(filter(None, records), default=None,
                   key=lambda record: (record[0], record[2] is not None))
