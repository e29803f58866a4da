"""The Prometheus alert rules that the package installs."""
import re
import subprocess

import pytest

from broker_process import FREE_PORTS, ROOT
from http_api import Api
from scraping import scrape_series
from unpacked import unpacked

RULES = ROOT / "tools/packaging/alerts.yml"
CASES = ROOT / "tests/alerts/cases.yml"
RULE_TEXTS = dict(re.findall(r"- alert: (\w+)\n(.*?summary: .*?\n)", RULES.read_text(), re.DOTALL))


@pytest.mark.parametrize("command", [("check", "rules", RULES), ("test", "rules", CASES)], ids=["check", "test"])
def test_promtool_passes_the_rules(command):
    result = subprocess.run([unpacked("promtool"), *command], capture_output=True, text=True)
    assert (result.returncode, "SUCCESS" in result.stdout) == (0, True), result.stdout + result.stderr


def test_every_rule_has_a_case_that_fires_and_one_that_stays_quiet():
    assert len(RULE_TEXTS) == RULES.read_text().count("- alert:") > 0
    assert set(re.findall(r"- alertname: (\w+)\n.*\n.*\n *- exp_labels", CASES.read_text())) == set(RULE_TEXTS)
    assert set(re.findall(r"alertname: (\w+),.*exp_alerts: \[\]", CASES.read_text())) == set(RULE_TEXTS)


def test_the_manual_lists_every_rule():
    assert set(re.findall(r"`(Leveret\w+)`", (ROOT / "docs/metrics.md").read_text())) == set(RULE_TEXTS)


@pytest.fixture
def exposed(start_broker, start_cluster, tmp_path):
    """The series of a broker that has a certificate, a queue and a limit, and those of a cluster's leader."""
    subprocess.run("openssl req -x509 -newkey ed25519 -noenc -keyout server.key -out server.pem -subj /CN=s".split(),
                   cwd=tmp_path, check=True, capture_output=True)
    api = Api(start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--amqps-port", 0, "--https-port", 0,
                           "--tls-cert", tmp_path / "server.pem", "--tls-key", tmp_path / "server.key"))
    api.put("queues", "/", "jobs")
    api.put("vhost-limits", "/", "max-queues", value=5)
    leader = Api(start_cluster(nodes="ab").leader())
    return scrape_series(leader, "/metrics/per-object") | scrape_series(api, "/metrics/per-object")


def test_a_broker_exposes_every_metric_and_label_that_a_rule_names(exposed):
    for alert, text in RULE_TEXTS.items():
        metrics = set(re.findall(r"\b(?:rabbitmq|leveret)_\w+", text))
        assert metrics <= set(exposed), alert
        # Prometheus adds the job and the instance itself.
        labels = set(re.findall(r"\$labels\.(\w+)", text) + re.findall(r'(\w+)(?:=|!~)"', text)) - {"job", "instance"}
        assert labels <= {label for metric in metrics for label in exposed[metric][0]}, alert
    passed_over = re.search(r'reason!~"(.*?)"', RULE_TEXTS["LeveretMessagesDropped"])[1].split("|")
    assert set(passed_over) < {labels["reason"] for labels in exposed["leveret_dropped_messages_total"]}
