import json
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_no_order_is_unapproved_altered_unnoticed_or_doubled_through_faults_and_kills():
    command = [sys.executable, "-m", "benchmarks.checkouts", "--checkouts", "8", "--seed", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert counts["orders"] and counts["kill -9"] and counts["fault: lose_reply"]
