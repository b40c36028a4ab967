"""Running a command in this process, for tests of what it does and not of how it starts."""

import json
import os
from dataclasses import dataclass
from unittest import mock

from typer.testing import CliRunner

from byline.core.errors import BylineError
from byline.interfaces.cli.app import build_app


@dataclass
class Done:
    stdout: str
    stderr: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


def command(home, *arguments, status=0):
    places = {"BYLINE_HOME": str(home.root), "BYLINE_CACHE": str(home.cache)}
    with mock.patch.dict(os.environ, places):
        result = CliRunner().invoke(build_app(), [*map(str, arguments)])
    error, stderr, code = result.exception, result.stderr, result.exit_code
    if isinstance(error, BylineError):
        stderr, code = stderr + str(error), error.exit_status
    elif error and not isinstance(error, SystemExit):
        raise error
    assert status in (code, None), stderr
    return Done(result.stdout, stderr)
