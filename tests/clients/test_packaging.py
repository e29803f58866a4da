"""What is installed keeps up with the programs."""
import re
import subprocess

import pytest

from broker_process import FREE_PORTS, ROOT, clean_environment

PACKAGING = ROOT / "tools/packaging"
CONFIGURATION = PACKAGING / "leveret.conf"
BUILD = ROOT / "build"
VERSION = re.search(r'version = "(.*)"', (ROOT / "common/version.h").read_text())[1]
MANUALS = {"leveret": 8, "leveretctl": 1, "leveret-perf": 1}


def printed(*command):
    return subprocess.check_output(command, text=True, env=clean_environment())


def options_of(program):
    return set(re.findall(r"^  --([a-z-]+)", printed(program, "--help"), re.MULTILINE))


def manual_entries(name):
    page = (PACKAGING / f"{name}.{MANUALS[name]}.in").read_text().replace("\\-", "-")
    return set(re.findall(r"^\.TP\n\.BI? ([a-z-]+)", page, re.MULTILINE))


def test_the_configuration_file_has_every_setting(program):
    named = re.findall(r"^#?([a-z-]+) = ", CONFIGURATION.read_text(), re.MULTILINE)
    assert sorted(named) == sorted(options_of(program) - {"config", "check-config", "repair", "version"})


@pytest.mark.parametrize("name", MANUALS)
def test_a_manual_has_every_option(name):
    described = {entry[2:] for entry in manual_entries(name) if entry.startswith("--")}
    assert described - {"help"} == options_of(BUILD / "bin" / name)


def test_the_manual_of_leveretctl_has_every_command(program):
    listed = printed(program.with_name("leveretctl"), "--help").partition("Subcommands:")[2]
    assert {"status"} < set(re.findall(r"^  ([a-z]+)", listed, re.MULTILINE)) <= manual_entries("leveretctl")


def test_the_service_is_ready_only_when_the_broker_says_so():
    assert "Type=notify" in (PACKAGING / "leveret.service").read_text().splitlines()


def test_the_configuration_file_starts_a_broker(start_broker, tmp_path):
    broker = start_broker("--config", CONFIGURATION, "--data-dir", tmp_path / "data", *FREE_PORTS)
    assert broker.channel().is_open


def with_every_setting(folder):
    """Returns the configuration file with nothing commented out, and puts the files that it names into `folder`."""
    subprocess.run("openssl req -x509 -newkey ed25519 -noenc -keyout server.key -out server.pem -subj /CN=s".split(),
                   cwd=folder, check=True, capture_output=True)
    for name in "ca.pem", "etcd-ca.pem", "etcd-client.pem", "etcd-client.key":
        (folder / name).symlink_to((folder / "server").with_suffix(name[-4:]))
    for name in "cluster-secret", "etcd-password":
        (folder / name).write_text("x" * 32)
    (folder / "definitions.json").write_text('{"vhosts": [{"name": "/"}]}')
    text = re.sub(r"^#(?=[a-z])", "", CONFIGURATION.read_text(), flags=re.MULTILINE)
    return re.sub("/(etc|var/lib)/leveret", str(folder), text)


def test_the_settings_that_are_commented_out_start_a_broker_too(start_broker, tmp_path):
    # A cluster's node would call the example's etcd.
    (tmp_path / "all.conf").write_text(re.sub(r"^cluster-.*", "", with_every_setting(tmp_path), flags=re.MULTILINE))
    broker = start_broker("--config", tmp_path / "all.conf", "--data-dir", tmp_path / "data", *FREE_PORTS,
                          "--amqps-port", 0, "--https-port", 0, "--mqtt-port", 0, "--mqtts-port", 0)
    assert broker.channel().is_open


def test_the_settings_of_a_cluster_pass_the_check_with_all_the_others(program, tmp_path):
    (tmp_path / "all.conf").write_text(with_every_setting(tmp_path))
    check = subprocess.run([program, "--config", tmp_path / "all.conf", "--check-config"], capture_output=True,
                           text=True, env=clean_environment())
    assert check.returncode == 0, check.stderr


def install(prefix):
    # The folder's own script, because that of the whole build would overwrite the record of a real installation.
    printed("cmake", f"-DCMAKE_INSTALL_PREFIX={prefix}", "-P", BUILD / "tools/packaging/cmake_install.cmake")


def test_the_alert_rules_are_installed(tmp_path):
    install(tmp_path)
    assert (tmp_path / "share/leveret/alerts.yml").read_text() == (PACKAGING / "alerts.yml").read_text()


def test_installed_programs_and_manuals_have_the_one_version(tmp_path):
    install(tmp_path)
    for name, section in MANUALS.items():
        assert printed(tmp_path / "bin" / name, "--version") == f"{name} {VERSION}\n"
        assert f'"Leveret {VERSION}"' in (tmp_path / f"share/man/man{section}/{name}.{section}").read_text()
