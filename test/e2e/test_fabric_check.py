import itertools
import json
import os
import re
import signal

import pytest

import harness
from harness import CONVENE, HOST_LIST, HOSTS, Background, convene, succeeds, wait_until
from traffic import blocked, faults, follower, report_of, slowed

PATIENT = ("--pair-timeout", 60)


def check(*arguments, **options):
    return convene("fabric", "check", "-H", HOST_LIST, *arguments, **options)


def bad_pairs(report):
    return {(pair["from"], pair["to"]): pair["verdict"] for pair in report["pairs"]
            if not pair["ok"]}


@pytest.mark.parametrize("run", [pytest.param(0, marks=pytest.mark.quick), 1, 2])
def test_a_healthy_cluster_raises_no_alarm(run):
    report = report_of(check("--json"))
    assert (report["ok"], report["suspects"], report["bad_links"]) == (True, [], [])
    assert [(pair["from"], pair["to"]) for pair in report["pairs"]] == \
        list(itertools.permutations(HOSTS, 2))
    for pair in report["pairs"]:
        assert pair["ok"] and pair["latency_us"] > 0 and pair["mb_per_s"] > 0
        assert (pair["transport"], pair["device"]) == ("tcp", "eth0")


def test_the_text_has_the_transport_and_both_matrices():
    text = succeeds(check("--exclude", "node0"))
    assert text.startswith("Transport: tcp on eth0\n") and "\033" not in text
    assert len(re.findall(r"node1 +node2 \nnode1 +- +[\d.]+ \nnode2 +[\d.]+ +- \n", text)) == 2
    assert text.endswith("OK: all 2 links are healthy\n")


def test_a_lone_host_is_tested_against_itself():
    report = report_of(convene("fabric", "check", "--json", "--outlier", "off"))
    assert [pair["from"] for pair in report["pairs"]] == ["node0/0", "node0/1"]


def test_a_blocked_pair_is_a_bad_link_and_the_rest_are_tested():
    with blocked("node1", "node2"):
        result = check("--json", "--outlier", "off")
    report = report_of(result, 1)
    assert bad_pairs(report) == {("node1", "node2"): "dead", ("node2", "node1"): "dead"}
    assert [(link["from"], link["to"]) for link in report["bad_links"]] == [("node1", "node2")]
    assert (report["ok"], report["suspects"], len(report["pairs"])) == (False, [], 6)
    assert "convene:" not in result.stderr


def test_a_failed_check_is_listed_as_the_user_knows_it():
    assert check("--min-bandwidth", "900Gbit/s", "-N", 2).returncode == 1
    [job] = json.loads(succeeds(convene("ps", "-a", "--json")))
    assert " ".join(job["command"]) == \
        f"convene fabric check --hosts {HOST_LIST} --min-bandwidth 900Gbit/s -N 2"
    assert job["cause"]["message"] == "the check found bad link node0 - node1"
    assert "convene-traffic" not in succeeds(convene("ps", "-a"))


def test_a_slowed_host_is_a_bad_host():
    with slowed("node2"):
        report = report_of(check("--json", *PATIENT), 1)
    assert (report["suspects"], report["bad_links"]) == (["node2"], [])
    assert "the check found bad host node2\n" in succeeds(convene("ps", "-a"))
    assert {bad_pairs(report)["node2", peer] for peer in HOSTS[:2]} == {"low bandwidth"}


def test_a_wrong_byte_is_found():
    result = check("--outlier", "off", env=faults(CORRUPTING_RANK=2))
    assert result.returncode == 1
    assert "bad link node0 - node2\n  corrupt from node2 to node0: 1 of 262144 " in result.stdout


@pytest.mark.parametrize("limits, status, words", [
    (("--min-bandwidth", "1kB/s", "--max-latency", "60s"), 0, "OK: "),
    (("--min-bandwidth", "80000Gbit/s"), 1, "MB/s (limit 10000000)"),
    (("--max-latency", "1ns"), 1, "us (limit 0.00100)")])
def test_thresholds_set_the_exit_status(limits, status, words):
    result = check("-N", 2, "--outlier", "off", *limits)
    assert (result.returncode, result.stderr) == (status, "") and words in result.stdout


@pytest.mark.parametrize("ending", ["killed follower", "interrupt"])
def test_a_check_that_is_cut_short_reports_what_it_has(ending):
    with blocked("node2", "node1") as has_been_tried:
        job = Background("fabric", "check", "-H", "node1,node2,node0", "--json", *PATIENT)
        wait_until(has_been_tried)
        if ending == "interrupt":
            job.signal(signal.SIGINT)
        else:
            os.kill(follower(1), signal.SIGKILL)
        status = job.wait()
    report = json.loads(job.stdout)
    assert (report["ok"], report["complete"], report["bad_links"]) == (False, False, [])
    assert [(pair["to"], pair["ok"]) for pair in report["pairs"]] == [("node0", True)] * 2
    assert (status, report["suspects"]) == {"interrupt": (130, []),
                                            "killed follower": (137, ["node2"])}[ending]
    assert ("follower rank 1 on node2 died" in job.stderr) == (ending != "interrupt")


def test_a_follower_that_never_joins_is_named():
    result = check("--json", "--join-timeout", "0.2", env=faults(HANGING_RANK=1))
    report = report_of(result, 1)
    assert "node1" in report["suspects"] and report["pairs"] == []
    assert re.search(r"rank 1 on node1.* did not join within 0.2 s", result.stderr)


def test_a_quorum_goes_on_without_a_host_that_cannot_be_reached():
    result = convene("fabric", "check", "-H", "node0,node1,node9", "--json", "--outlier", "off",
                     "--quorum", 2)
    report = report_of(result, 125)
    assert (report["suspects"], [pair["ok"] for pair in report["pairs"]]) == (["node9"], [True] * 2)
    assert "follower rank 2 on node9 did not start, or ended before it joined" in result.stderr


def test_a_quorum_goes_on_without_a_follower_that_failed():
    with_device = ("ip", "link", "add", "rail", "type", "bridge")
    try:
        for host in HOSTS[:2]:
            succeeds(harness.on(host, *with_device))
        result = check("--json", "--outlier", "off", "--device", "eth0,rail", "--quorum", 2)
    finally:
        for host in HOSTS[:2]:
            harness.on(host, "ip", "link", "del", "rail")
    report = report_of(result, 1)
    assert (report["suspects"], [pair["ok"] for pair in report["pairs"]]) == (["node2"], [True] * 2)
    assert "follower rank 2 on node2 failed: this host has no device 'rail'" in result.stderr


def test_tcp_on_a_host_with_an_rdma_device_is_warned_of(tmp_path):
    (tmp_path / "mlx5_0").mkdir()
    text = succeeds(check("-N", 2, "--outlier", "off",
                          env=faults(RDMA_RANK=1, RDMA_DEVICES=tmp_path)))
    assert "warning: fell back to TCP despite an RDMA device on node1 (mlx5_0);" in text


def test_over_verbs():
    report = report_of(harness.execute(
        harness.TOP / "contrib/softroce", CONVENE, "fabric", "check", "--json", "--outlier", "off",
        "--pair-timeout", 300, "--join-timeout", 300, "--dead-after", 300,
        env={"UCX_TLS": "rc_verbs,ud_verbs"}, cwd="/", timeout=10 * harness.PATIENCE))
    assert report["ok"] and report["warnings"] == []
    assert [(pair["transport"], pair["device"]) for pair in report["pairs"]] == \
        [("rc_verbs", "rxe0:1")] * 2
