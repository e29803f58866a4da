"""leveretctl shovel, keeping a copy of a cache on another Leveret."""
import contextlib
import signal

import pika
import pytest

from http_api import Api
from leveretctl_process import next_complaint
from shovels import ctl, far, stop
from tcp_proxy import Fault, Proxy
from waiting import wait_until

__all__ = ["ctl", "far"]


class TestCacheCopy:
    COPY = "shovel", "--from-cache", "prices", "--to-cache", "prices"

    @pytest.fixture(autouse=True)
    def caches(self, broker, far):
        far.channel().exchange_declare("prices", "x-lvc", durable=True, arguments={"x-lvc-match": "topic"})
        self.channel = broker.channel()
        self.declare_source(revisions=True)

    def declare_source(self, revisions, match="topic"):
        self.channel.exchange_delete("prices")
        self.channel.exchange_declare("prices", "x-lvc", durable=True,
                                      arguments={"x-lvc-match": match, "x-lvc-revisions": revisions})

    def set(self, key, body, **headers):
        self.channel.basic_publish("prices", key, body, pika.BasicProperties(headers=headers or None))

    def delete(self, key):
        self.set(key, "", **{"x-lvc-op": "delete"})

    @staticmethod
    def values(broker):
        return {value["key"]: value["payload"] for value in Api(broker).get("exchanges", "/", "prices", "values")}

    def test_a_second_run_sends_only_the_changes(self, ctl, broker, far):
        for key in "abcde":
            self.set(key, "1")
        assert ctl(*self.COPY, "--backlog") == "moved 5\n"
        self.set("a", "2")
        self.delete("b")
        assert ctl(*self.COPY, "--backlog") == "moved 2\n"
        assert self.values(far) == {"a": "2", "c": "1", "d": "1", "e": "1"}

    def test_nothing_is_copied_until_its_source_is_on_record(self, ctl, far):
        self.set("a", "1")
        channel = far.channel()
        channel.exchange_declare("leveretctl.shovels", "x-lvc", durable=True)
        Api(far).put("topic-permissions", "/", "guest", exchange="leveretctl.shovels", write="^$", read=".*")
        assert "leveretctl.shovels" in ctl.failure(*self.COPY, "--backlog")
        assert self.values(far) == {}

    def test_it_follows_every_kind_of_change_through_an_outage(self, ctl, broker, far):
        with contextlib.closing(Proxy(far.port)) as proxy:
            with ctl.running(*self.COPY, "--to", f"amqp://127.0.0.1:{proxy.port}") as shovel:
                self.set("gone", "1")
                self.set("doc", '{"a":1}')
                wait_until(lambda: self.values(far) == self.values(broker), "the copy has caught up")
                self.set("doc", '{"b":2}', **{"x-lvc-op": "merge"})
                self.set("count", "5", **{"x-lvc-op": "increment"})
                self.set("one", "both", CC=["other"])
                wait_until(lambda: self.values(far) == self.values(broker), "the copy has followed")
                proxy.fail(Fault.CUT)
                self.delete("gone")
                self.set("one", "alone")
                assert "trying again" in next_complaint(shovel)
                proxy.heal()
                expected = {"doc": '{"a":1,"b":2}', "count": "5", "one": "alone", "other": "both"}
                wait_until(lambda: self.values(far) == expected, "the copy has caught up again")
                stop(shovel)

    @pytest.mark.parametrize("revisions", [True, False])
    def test_a_reset_deletes_the_keys_that_have_gone(self, ctl, far, revisions):
        Api(far).put("exchanges", "/", "prices", "values", "local", payload="mine")
        for key in "fx.kept", "fx.gone":
            self.set(key, "1")
        ctl(*self.COPY, "--key", "fx.*", "--backlog")
        self.declare_source(revisions)
        self.set("fx.kept", "2")
        ctl(*self.COPY, "--key", "fx.*", "--backlog")
        assert self.values(far) == {"local": "mine", "fx.kept": "2"}

    def test_after_a_crash_of_the_source_the_copy_loses_what_the_crash_undid(self, ctl, broker, far):
        def copy():
            proxy.target_port = broker.port
            return ctl(*self.COPY, "--from", f"amqp://127.0.0.1:{proxy.port}", "--backlog")

        self.set("kept", "1")
        with contextlib.closing(Proxy(broker.port)) as proxy:
            copy()
            broker.restart(signal.SIGTERM)
            assert copy() == "moved 0\n"
            # The copy is as it would be if it had been sent changes that the source never synced.
            Api(far).put("exchanges", "/", "prices", "values", "undone", payload="1")
            Api(far).delete("exchanges", "/", "prices", "values", "kept")
            broker.restart(signal.SIGKILL)
            copy()
        assert self.values(far) == {"kept": "1"}

    def test_a_copy_that_was_emptied_is_filled_again(self, ctl, far):
        self.set("a", "1")
        ctl(*self.COPY, "--backlog")
        Api(far).delete("exchanges", "/", "prices", "values")
        ctl(*self.COPY, "--backlog")
        assert self.values(far) == {"a": "1"}

    def test_values_from_elsewhere_are_replaced_only_on_request(self, ctl, far):
        Api(far).put("exchanges", "/", "prices", "values", "precious", payload="1")
        self.set("a", "1")
        assert "--overwrite" in ctl.failure(*self.COPY, "--backlog")
        assert self.values(far) == {"precious": "1"}
        ctl(*self.COPY, "--backlog", "--overwrite")
        assert self.values(far) == {"a": "1"}

    def test_a_cache_without_patterns_needs_its_keys_named(self, ctl, far):
        self.declare_source(revisions=True, match="exact")
        for key in "abc":
            self.set(key, "1")
        assert "name each key with --key" in ctl.failure(*self.COPY, "--backlog")
        ctl(*self.COPY, "--backlog", "--key", "a", "--key", "b")
        assert self.values(far) == {"a": "1", "b": "1"}
