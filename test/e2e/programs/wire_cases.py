"""`wire_cases.py CASE`: the last rank runs a case, and then all must still work together."""
import contextlib
import fcntl
import os
import random
import select
import sys

import msgpack

from wire_client import (ATTRIBUTE, DEAD_RANKS, DESCRIBE_JOB, FENCE, FINALIZE, GET, GLOBAL, HEADER,
                         IDENT, LOCAL, LOOKUP, PUBLISH, PUT, REFUSAL, UNPUBLISH, Client,
                         Connection, frame)

INVALID, NOT_FOUND, TIMEOUT, LIMIT, PROTOCOL, DENIED = -1, -2, -4, -7, -10, -11
MIB = 1 << 20


def expect_closed(connection):
    try:
        extra = connection.receive()
    except (EOFError, ConnectionResetError):
        return
    raise AssertionError(extra)


def expect_refusal(connection, fragment):
    kind, _, reply = connection.receive()
    assert kind == REFUSAL and reply["status"] < 0 and fragment in reply["message"], reply
    expect_closed(connection)


def requests(client):
    assert client.job["quota"] == 1024 * MIB // client.size
    assert client.job["local_ranks"][-1] == client.rank
    assert client.ask(ATTRIBUTE, rank=0, name="size") == str(client.size).encode()
    assert client.ask(DEAD_RANKS) == b""
    client.ask(PUBLISH, name="port", value=b"1234")
    assert client.ask(LOOKUP, name="port") == b"1234"
    client.ask(UNPUBLISH, name="port")
    assert client.call(LOOKUP, name="port")["status"] == NOT_FOUND
    assert client.call(GET, rank=0, key="never", timeout=10)["status"] == TIMEOUT
    job = msgpack.unpackb(client.ask(DESCRIBE_JOB))
    assert job["node_names"][-1] == os.uname().nodename and job["program_sizes"] == [client.size]


def segments(client):
    alone = [{"job": 0, "ranks": [client.rank, client.rank]}]
    client.put("near", b"secret", LOCAL)
    client.put("twice", b"first")
    reply = client.call(FENCE, members=alone, collect=True)
    sealed = client.descriptors.pop()
    assert os.fstat(sealed).st_size == reply["segment_size"]
    wanted = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW
    assert fcntl.fcntl(sealed, fcntl.F_GET_SEALS) & wanted == wanted
    assert b"first" in os.pread(sealed, MIB, 0) and b"secret" not in os.pread(sealed, MIB, 0)
    client.put("twice", b"second")
    client.ask(FENCE, members=alone)
    assert client.collected(client.rank, "twice") == (3, GLOBAL, None)


def out_of_order(client):
    parked = client.send(LOOKUP, name="later", timeout=-1)
    assert client.ask(ATTRIBUTE, rank=0, name="appnum") == b"0"
    other = Client()
    other.ask(PUBLISH, name="later", value=b"now")
    other.socket.close()
    kind, tag, reply = client.receive()
    assert (kind, tag, reply["value"]) == (LOOKUP, parked, b"now")


def byte_by_byte(client):
    for byte in frame(ATTRIBUTE, 77, msgpack.packb({"rank": 0, "name": "appnum"})):
        client.socket.sendall(bytes([byte]))
        os.sched_yield()
    assert client.receive()[:2] == (ATTRIBUTE, 77)
    half = Client()
    half.socket.sendall(frame(PUT, 1, bytes(100))[:50])
    half.socket.close()


def newer_client(client):
    newer = Connection()
    assert newer.identify(version=9, colour={"deep": [1.5, None]})["version"] == 1
    assert newer.call(ATTRIBUTE, rank=0, name="appnum", colour="red")["value"] == b"0"
    assert newer.call(31)["status"] == PROTOCOL
    assert newer.call(DEAD_RANKS)["status"] == 0


def bad_idents(client):
    for changes, status in [({"version": 0}, PROTOCOL), ({"job": "other"}, DENIED),
                            ({"rank": client.size}, DENIED), ({"role": 9}, PROTOCOL)]:
        stranger = Connection()
        reply = stranger.identify(**changes)
        assert reply["status"] == status and reply["message"], (changes, reply)
        expect_closed(stranger)
    for first, fragment in [(frame(GET, 1, b"\x80"), "ident"),
                            (frame(IDENT, 1, bytes(4097))[:HEADER.size], "4096")]:
        stranger = Connection()
        stranger.socket.sendall(first)
        expect_refusal(stranger, fragment)


def ident_deadline(client):
    expect_refusal(Connection(), "ident")


def malformed(client):
    for sent, fragment in [
            (b"GET / HTTP/1.0\r\n\r\n", "CNVN"),
            (HEADER.pack(b"CNVN", 2, 2, GET, 0, 1, 0), "version"),
            (HEADER.pack(b"CNVN", 1, 7, GET, 0, 1, 0), "type"),
            (HEADER.pack(b"CNVN", 1, 2, PUT, 0, 1, 2**32 - 1), "limit"),
            (frame(GET, 1, b"\xc1"), "MessagePack"),
            (frame(GET, 1, b"\x80\x80"), "MessagePack"),
            (frame(PUT, 1, b"\x81\xa7entries\xdd\xff\xff\xff\xff"), "MessagePack"),
            (frame(GET, 1, b"\x91" * 100 + b"\x00"), "deeper"),
            (frame(GET, 1, msgpack.packb([1])), "map"),
            (frame(GET, 1, msgpack.packb({"rank": "zero"})), "'rank'"),
            (frame(GET, 1, msgpack.packb({"rank": -1})), "'rank'"),
            (frame(PUT, 1, msgpack.packb({"entries": [{}] * 2**18})), "items"),
            (frame(FENCE, 1, msgpack.packb({"members": [{"ranks": [3, 1]}]})), "ascend")]:
        sender = Client()
        sender.socket.sendall(sent)
        expect_refusal(sender, fragment)


def mutated(client):
    dice = random.Random(1)
    valid = frame(ATTRIBUTE, 1, msgpack.packb({"rank": 0, "name": "host", "more": [1, {"a": b""}]}))
    for _ in range(100):
        damaged = bytearray(valid)
        damaged[dice.randrange(HEADER.size, len(valid))] = dice.randrange(256)
        sender = Client()
        sender.socket.sendall(damaged)
        assert sender.receive()[0] in (ATTRIBUTE, REFUSAL)
        sender.socket.close()


def past_limits(client):
    good = {"key": "good", "value": b""}
    for entry, status in [({"key": "k" * 512}, LIMIT), ({"key": ""}, INVALID),
                          ({"key": "k", "scope": 4}, INVALID),
                          ({"key": "k", "value": bytes(16 * MIB + 1)}, LIMIT)]:
        for kind in PUT, FENCE:
            reply = client.call(kind, entries=[good, entry])
            assert reply["status"] == status and reply["message"], reply
    assert client.call(GET, rank=client.rank, key="good")["status"] == NOT_FOUND
    assert client.call(GET, rank=client.size, key="key")["status"] == INVALID
    assert client.call(FENCE, members=[{"ranks": [0, 0]}])["status"] == INVALID
    assert client.call(FENCE, members=[{"ranks": [0, client.size]}])["status"] == INVALID
    assert client.call(PUBLISH, name="name", value=bytes(64 * 1024 + 1))["status"] == LIMIT


def past_quota(client):
    """Among 64 ranks."""
    reply = client.call(PUT, entries=[{"key": "big", "value": bytes(16 * MIB)}])
    assert reply["status"] == LIMIT and str(16 * MIB) in reply["message"], reply


def never_reads(client):
    """Asks for 2 GB of replies and reads none."""
    client.put("big", bytes(MIB))
    deaf = Client()
    request = frame(GET, 1, msgpack.packb({"rank": client.rank, "key": "big"}))
    with contextlib.suppress(ConnectionError):
        deaf.socket.sendall(request * 2000)
    hang_up = select.poll()
    hang_up.register(deaf.socket, select.POLLRDHUP)
    assert hang_up.poll(60000)


def reads_late(client):
    """Its replies are written in many parts, while another connection is served."""
    client.put("big", bytes(MIB))
    slow = Client()
    tags = [slow.send(GET, rank=client.rank, key="big") for _ in range(20)]
    assert client.ask(DEAD_RANKS) == b""
    for tag in tags:
        assert slow.receive()[1:] == (tag, {"status": 0, "message": "", "value": bytes(MIB),
                                            "segment_size": 0})


def main():
    client = Client()
    if client.rank == client.size - 1:
        globals()[sys.argv[1]](client)
    client.put("key", b"value-%d" % client.rank)
    client.ask(FENCE, collect=True)
    for peer in range(client.size):
        assert client.collected(peer, "key")[1:] == (GLOBAL, b"value-%d" % peer)
        assert client.ask(GET, rank=peer, key="key") == b"value-%d" % peer
    client.ask(FINALIZE)
    print("ok")


main()
