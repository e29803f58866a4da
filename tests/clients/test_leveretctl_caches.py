"""leveretctl: tokens for a cache's events, and messages that a cache routes and does not keep."""
import json
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest

from broker_process import FREE_PORTS
from leveretctl_process import Leveretctl
from waiting import wait_until

CACHE = "declare", "exchange", "prices", "--type", "x-lvc", "-a", "x-lvc-match=topic", "-a", "x-lvc-revisions=true"


@pytest.fixture
def ctl(program, broker):
    ctl = Leveretctl(program, broker.uri)
    ctl(*CACHE)
    return ctl


def snapshot_keys(broker, vhost="/", **query):
    path = f"exchanges/{urllib.parse.quote(vhost, safe='')}/prices/events?{urllib.parse.urlencode(query)}"
    keys = []
    with urllib.request.urlopen(f"http://127.0.0.1:{broker.http_port}/api/{path}") as stream:
        for line in stream:
            if b"snapshot-end" in line:
                return sorted(keys)
            if line.startswith(b"data:") and (event := json.loads(line[5:]))["payload"] is not None:
                keys.append(event["key"])


def test_a_token_reads_the_keys_of_its_pattern(ctl, broker):
    for key in "eq.ACME", "fx.EURUSD":
        ctl("lvc", "set", "prices", key, "1")
    [every], [narrow] = (ctl("token", "prices", *pattern).splitlines() for pattern in ([], ["fx.*"]))
    assert snapshot_keys(broker, token=every) == ["eq.ACME", "fx.EURUSD"]
    assert snapshot_keys(broker, token=narrow) == ["fx.EURUSD"]
    with pytest.raises(urllib.error.HTTPError, match="401"):
        snapshot_keys(broker, token=narrow, pattern="#")


def test_a_token_is_for_the_chosen_virtual_host(ctl, broker):
    ctl("declare", "vhost", "shop")
    ctl("--vhost", "shop", "declare", "permission", "guest")
    ctl("--vhost", "shop", *CACHE)
    ctl("--vhost", "shop", "lvc", "set", "prices", "tea", "2")
    assert snapshot_keys(broker, "shop", token=ctl("--vhost", "shop", "token", "prices").strip()) == ["tea"]


@pytest.mark.parametrize("options, seconds", [([], 3600), (["--ttl", "2d"], 172_800)])
def test_a_token_lasts_for_its_ttl(ctl, options, seconds):
    before = time.time()
    answer = ctl.json("token", "prices", *options)
    assert answer["token"] and before - 1 <= answer["expires_at"] / 1000 - seconds <= time.time() + 1


def test_a_token_that_is_refused_gives_the_reason(ctl):
    assert "ttl" in ctl.failure("token", "prices", "--ttl", "400d")
    assert "missing" in ctl.failure("token", "missing")


def pass_through(ctl, key):
    ctl("publish", "-e", "prices", key, "news", "-H", "x-lvc-op=pass")


def test_a_watch_shows_only_values(ctl):
    ctl("lvc", "set", "prices", "a", "1")
    with ctl.running("lvc", "watch", "prices") as watch:
        assert watch.stdout.readline() == "a\t1\n"
        pass_through(ctl, "a")
        ctl("lvc", "set", "prices", "b", "2")
        assert watch.stdout.readline() == "b\t2\n"


def test_a_resuming_watch_shows_only_values_and_their_revisions(ctl):
    with ctl.running("--json", "lvc", "watch", "prices", "--since", 0) as watch:
        assert [json.loads(watch.stdout.readline())["event"] for _ in range(2)] == ["reset", "end"]
        pass_through(ctl, "a")
        ctl("lvc", "set", "prices", "b", "2")
        line = json.loads(watch.stdout.readline())
    assert (line["event"], line["routing_key"], line["resume_from"]) == ("set", "b", line["revision"])
    pass_through(ctl, "b")
    assert ctl("lvc", "list", "prices", "--since", line["revision"]).split()[0] == "resume"


def test_a_copy_of_a_cache_gets_only_values_and_resumes_after_the_last(ctl, program, start_broker, tmp_path):
    far = start_broker("--data-dir", tmp_path / "far", *FREE_PORTS)
    far_ctl = Leveretctl(program, far.uri)
    far_ctl(*CACHE)
    copy = "shovel", "--from-cache", "prices", "--to", far.uri, "--to-cache", "prices"

    def set_and_await(key):
        ctl("lvc", "set", "prices", key, "1")
        wait_until(lambda: far_ctl.run("lvc", "get", "prices", key).returncode == 0, "the copy has the key")

    with ctl.running(*copy) as shovel:
        set_and_await("a")
        pass_through(ctl, "a")
        set_and_await("b")
        pass_through(ctl, "c")
        shovel.terminate()
        assert shovel.communicate()[0] == "moved 2\n"
    ctl("lvc", "set", "prices", "d", "1")
    assert ctl(*copy, "--backlog") == "moved 1\n"
    values = far_ctl.json("lvc", "list", "prices")
    assert {value["key"]: value["payload"] for value in values} == dict.fromkeys("abd", "1")
