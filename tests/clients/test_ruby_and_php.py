"""Runs the same scenarios through Bunny and php-amqplib. Each script asserts for itself and prints a last line."""
import subprocess

import pytest

from broker_process import ROOT

BUNNY = ROOT / "tests/clients/ruby/bunny.rb"
PHP_AMQPLIB = ROOT / "tests/clients/php/amqplib.php"
SCENARIOS = ["confirms", "topic_routing", "prefetch", "dead_letter_retry", "transactions", "direct_reply_to",
             "last_value"]


def output(*command):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=50)
    assert result.returncode == 0, result.stdout
    return result.stdout.splitlines()


# Debian's interpreters are the ones that see its libraries.
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_bunny(broker, scenario):
    assert output("/usr/bin/ruby", BUNNY, str(broker.port), scenario)[-1] == "passed"


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_php_amqplib(broker, scenario):
    assert output("/usr/bin/php", PHP_AMQPLIB, str(broker.port), scenario)[-1] == "passed"


def test_the_scripts_draw_no_warnings():
    assert output("/usr/bin/ruby", "-wc", BUNNY) == ["Syntax OK"]
    assert output("/usr/bin/php", "-d", "error_reporting=E_ALL", "-l", PHP_AMQPLIB) == [
        f"No syntax errors detected in {PHP_AMQPLIB}"]
