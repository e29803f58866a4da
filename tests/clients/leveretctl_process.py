"""Runs leveretctl against a test's broker."""
import contextlib
import json
import subprocess

from broker_process import clean_environment


class Leveretctl:
    def __init__(self, program, uri):
        self.program = program.with_name("leveretctl")
        self.launcher = []
        self.environment = clean_environment({"LEVERET_URI": uri})

    def command(self, arguments):
        return [*self.launcher, self.program, *map(str, arguments)]

    def run(self, *arguments, given=b"", **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        if "stdin" not in options:
            options["input"] = given
        return subprocess.run(self.command(arguments), env=self.environment, **options)

    def output(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def __call__(self, *arguments, **options):
        return self.output(*arguments, **options).decode()

    def json(self, *arguments, **options):
        return json.loads(self("--json", *arguments, **options))

    def rows(self, *arguments, **options):
        """The words on each line of a table, below its heading."""
        return [line.split() for line in self(*arguments, **options).splitlines()[1:]]

    def failure(self, *arguments, status=1, **options):
        """The cause that it gives."""
        result = self.run(*arguments, **options)
        assert result.returncode == status, result.stderr
        name, cause = result.stderr.decode().splitlines()[-1].split(": ", 1)
        assert name == "leveretctl"
        return cause

    @contextlib.contextmanager
    def running(self, *arguments):
        with subprocess.Popen(self.command(arguments), env=self.environment, text=True, bufsize=1,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                yield process
            finally:
                process.kill()


def next_complaint(shovel):
    """The next line of a shovel's error output that is not about its progress."""
    return next((line for line in iter(shovel.stderr.readline, "") if "moved: " not in line), "")
