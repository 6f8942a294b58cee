"""Writes a first corpus for each fuzz target into the folder given."""
import sys
from pathlib import Path

import msgpack  # type: ignore[import]


def frames(role: int, *messages: tuple[int, dict[str, object]]) -> bytes:
    payloads = [(kind, bytes(msgpack.packb(body))) for kind, body in messages]
    return bytes([3 + role, 9]) + b"".join(bytes([kind, len(p)]) + p for kind, p in payloads)


ENTRY = {"scope": 3, "key": "k", "value": b"v"}
PROGRAM = {"argv": ["a"], "count": 2, "env": ["A=b"], "directory": "d", "hosts": ["host"]}
REQUESTS: list[tuple[int, dict[str, object]]] = [
    (2, {"entries": [ENTRY, ENTRY]}),
    (3, {"members": [{"job": 0, "ranks": [0, 0]}], "collect": True, "entries": [ENTRY]}),
    (4, {"job": 1, "rank": 1, "key": "k", "timeout": 5}),
    (5, {"rank": 1, "name": "process_map"}),
    (9, {"name": "once", "until_read": True}), (10, {"name": "once"}),
    (9, {"name": "n", "value": b"v"}), (10, {"name": "n", "timeout": -1}), (11, {"name": "n"}),
    (12, {"programs": [PROGRAM], "preput": [ENTRY]}), (13, {"job": 2}),
    (16, {"text": "t"}), (17, {"store": "s"}), (18, {"reason": "r"}),
    (8, {}), (14, {}), (7, {}), (6, {"code": 7, "message": "m"})]
COMMANDS: list[tuple[int, dict[str, object]]] = [
    (35, {"spec": {"programs": [PROGRAM], "placement": [0, 1, 2], "input": 2, "grace": 1}}),
    (35, {"spec": {"programs": [PROGRAM], "ranks_per_host": 2, "round_robin": True}}),
    (36, {"run": 1, "signal": 10}), (38, {"job": 2, "data": b"x"}),
    (39, {"job": 1, "host": 0, "bytes": 1}), (40, {"topic": "bind", "hosts": [0, 0]}),
    (40, {"topic": "stacks", "job": 1, "hosts": [0, 0], "argument": msgpack.packb({"window": 1})}),
    (40, {"topic": "exec", "job": 1, "hosts": [0, 0]}), (47, {}),
    (41, {"run": 1}), (33, {}), (37, {"run": 1, "cause": {"kind": "killed"}}), (34, {})]
PMI1 = """cmd=init pmi_version=1 pmi_subversion=1|cmd=get_maxes|cmd=get_appnum|cmd=get_my_kvsname
cmd=get_universe_size|cmd=put kvsname=a key=k value=v|cmd=barrier_in|cmd=get kvsname=a key=k
cmd=get key=PMI_process_mapping|cmd=publish_name service=s port=p|cmd=lookup_name service=s
cmd=unpublish_name service=s|cmd=finalize|cmd=abort exitcode=7 message=m
mcmd=spawn|nprocs=1|execname=a|totspawns=1|spawnssofar=1|argcnt=1|arg1=x|endcmd
mcmd=spawn|preput_num=1|preput_key_0=k|preput_val_0=v|execname=a|nprocs=2|endcmd
mcmd=spawn|info_num=1|info_key_0=host|info_val_0=host:2|execname=a|nprocs=2|endcmd"""
PMI2 = """cmd=fullinit;|cmd=job-getid;|cmd=kvs-put;key=k;value=a;;b;|cmd=kvs-get;key=k;
cmd=info-putnodeattr;key=k;value=v;|cmd=info-getnodeattr;key=j;wait=TRUE;|cmd=kvs-fence;
cmd=info-getnodeattr;key=localRanks;|cmd=info-getjobattr;key=universeSize;|cmd=finalize;
cmd=ring;ring-count=1;ring-left=l;ring-right=r;|cmd=abort;msg=m;
cmd=name-publish;name=n;port=p;|cmd=name-lookup;name=n;|cmd=name-unpublish;name=n;
cmd=spawn;ppkey0=k;ppval0=v;subcmd=a;maxprocs=2;argv0=x;infokey0=wdir;infoval0=/;"""
GREETING = b"native\0\0\0\0\2id\0job\0\0\0\0\1" b"4.2.2\0v41\0\1hash\0"
HOSTFILE = "# hosts\na slots=2 max_slots=4\r\nme@b:2\nn[01-04]\nfe80::1\na\n"


def conversations(text: str) -> list[bytes]:
    return [b"1" + line.replace("|", "\n").encode() + b"\n" for line in text.splitlines()]


def archive(*entries: tuple[dict[str, object], bytes]) -> bytes:
    packed = [(bytes(msgpack.packb(entry)), data) for entry, data in entries]
    body = b"".join(len(entry).to_bytes(4, "little") + entry + data for entry, data in packed)
    return b"\x07" + bytes(32) + body + bytes(4 + 16)


SEEDS = {
    "archive": [archive(({"path": "a", "type": 1}, b""), ({"path": "a/.f", "size": 2}, b"xy"),
                        ({"path": "l", "type": 2, "target": "a"}, b""))],
    "frames": [frames(0, *REQUESTS), frames(2, *REQUESTS), frames(1, *COMMANDS),
               b"\x00\x09CNVN\x01\x02\x07\x00" + bytes(12), b"\x07CSG1\x02\0\0\0\x10" + bytes(39)],
    "pmi1": conversations(PMI1),
    "pmi2": [*conversations(PMI2), b"013    cmd=fullinit;"],
    "pmix_greeting": [bytes(8) + len(GREETING).to_bytes(8, sys.byteorder) + GREETING],
    "host_list": [b"a,b:2,me@c,node[01-04,7]", b"[::1]:2,r[1-2]n[1-3].example"],
    "hostfile": [HOSTFILE.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")],
    "python_line": [b"/usr/bin/env -S python3 -uW error -Xdev -I -m a\r\nimport b"],
    "watch_record": [bytes([1, 104, 0, function, 3, 16, 0, 2]) for function in range(1, 120, 3)],
}

for target, seeds in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (folder / f"seed{index}").write_bytes(seed)
