import json

import pytest

from byline.audit.survey import survey
from byline.llm.fingerprints import Examiner
from byline.llm.fingerprints.rules import built_in
from tests.support import Byline


class Quiet:
    def begin(self, *_):
        pass

    advance = begin


@pytest.fixture
def byline(home, workspace, forks):
    return Byline(home, workspace, forks)


@pytest.fixture
def audit(workspace):
    """Returns the rows and the survey, of a path or of a file with this content."""

    def run(content, name="log", mapped=None, inventory=False):
        path, rows = content, []
        if isinstance(content, dict | list):
            content = json.dumps(content, indent=1)
        if isinstance(content, str | bytes):
            path = workspace / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = survey([path], Examiner(built_in()), mapped or {}, Quiet(), rows.append, inventory)
        return rows, found

    return run
