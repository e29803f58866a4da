"""Runs the real broker when it should refuse to start."""
import subprocess

from broker_process import FREE_PORTS, clean_environment


def refusal(program, *arguments, cwd, variables=None):
    """The one line that it prints."""
    result = subprocess.run([program, *FREE_PORTS, *map(str, arguments)], capture_output=True, text=True, cwd=cwd,
                            env=clean_environment(variables), timeout=50)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    (line,) = result.stderr.splitlines()
    return line
