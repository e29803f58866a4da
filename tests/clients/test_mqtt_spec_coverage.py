"""Every numbered statement of MQTT 3.1.1 and 5.0 has a test, or a reason in docs/mqtt-conformance.md.

Run as a program, it lists each statement with its tests.
"""
import collections
import importlib
import pathlib
import re

import pytest

from broker_process import ROOT

PAGE = ROOT / "docs/mqtt-conformance.md"
# The last statement of each section, from appendix B of each specification.
LAST_STATEMENTS = {
    3: """1.5.3-3 2.2.2-2 2.3.1-7 3.1.0-2 3.1.2-24 3.1.3-11 3.1.4-5 3.2.0-1 3.2.2-6 3.3.1-12 3.3.2-3 3.3.4-1 3.3.5-2
          3.6.1-1 3.8.1-1 3.8.3-4 3.8.4-6 3.9.3-2 3.10.1-1 3.10.3-2 3.10.4-6 3.12.4-1 3.14.1-1 3.14.4-3 4.1.0-2 4.3.1-1
          4.3.2-2 4.3.3-2 4.4.0-1 4.5.0-2 4.6.0-6 4.7.1-3 4.7.2-1 4.7.3-4 4.8.0-2 6.0.0-4 7.0.0-2 7.1.1-1 7.1.2-1""",
    5: """1.5.4-3 1.5.5-1 1.5.7-1 2.1.3-1 2.2.1-6 2.2.2-1 3.1.0-2 3.1.2-30 3.1.3-12 3.1.4-6 3.2.0-2 3.2.2-22 3.3.1-13
          3.3.2-20 3.3.4-10 3.4.2-3 3.5.2-3 3.6.1-1 3.6.2-3 3.7.2-3 3.8.1-1 3.8.3-5 3.8.4-8 3.9.2-2 3.9.3-2 3.10.1-1
          3.10.3-2 3.10.4-6 3.11.2-2 3.11.3-2 3.12.4-1 3.14.0-1 3.14.1-1 3.14.2-4 3.14.4-3 3.15.1-1 3.15.2-3 4.1.0-2
          4.2.0-1 4.3.1-1 4.3.2-5 4.3.3-13 4.4.0-2 4.5.0-2 4.6.0-6 4.7.0-1 4.7.1-2 4.7.2-1 4.7.3-4 4.8.2-6 4.9.0-3
          4.12.0-7 4.12.1-2 4.13.1-1 4.13.2-1 6.0.0-4""",
}
SKIPPED_NUMBERS = {(5, "2.2.1-1")}


def statements(version):
    sections = (last.split("-") for last in LAST_STATEMENTS[version].split())
    numbered = [f"{section}-{number}" for section, count in sections for number in range(1, int(count) + 1)]
    return [statement for statement in numbered if (version, statement) not in SKIPPED_NUMBERS]


def covering_tests(version):
    tests = collections.defaultdict(list)
    for path in sorted(pathlib.Path(__file__).parent.glob("test_mqtt_spec_*.py")):
        for name, test in vars(importlib.import_module(path.stem)).items():
            if name.startswith("test_"):
                for statement in getattr(test, "statements", {}).get(version, []):
                    tests[statement].append(f"{path.name}::{name}")
    return tests


def listed(version, heading):
    """The statements in a table of the page, whose first two columns are the two versions."""
    section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = [row.split("|")[1 if version == 3 else 2] for row in section.splitlines() if row.startswith("|")]
    return set(re.findall(r"\d+\.\d+\.\d+-\d+", " ".join(cells)))


@pytest.mark.parametrize("version", LAST_STATEMENTS)
def test_every_statement_has_a_test_or_a_reason(version):
    everything, tested = set(statements(version)), set(covering_tests(version))
    excused = listed(version, "Statements without a test")
    assert tested | excused == everything
    assert tested & excused == set()
    assert listed(version, "Differences") <= everything
    name = {3: "3.1.1", 5: "5.0"}[version]
    assert f"| {name} | {len(everything)} | {len(tested)} |" in PAGE.read_text()


if __name__ == "__main__":
    for version in LAST_STATEMENTS:
        tests = covering_tests(version)
        for statement in statements(version):
            for test in tests[statement] or ["none"]:
                print(f"v{version} {statement} {test}")
