"""Runs `python -m byline` for each list of arguments on standard input, and prints their outputs.

They share this process, since importing is most of what a short command costs.
"""

import io
import json
import runpy
import sys
from contextlib import redirect_stdout


def output_of(arguments):
    sys.argv[1:] = arguments
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as stdout:
        try:
            runpy.run_module("byline", run_name="__main__")
        except SystemExit as end:
            if end.code:
                sys.exit(f"byline {' '.join(arguments)} ended with {end.code}")
    stdout.seek(0)
    return stdout.read()


if __name__ == "__main__":
    print(json.dumps([output_of(arguments) for arguments in json.load(sys.stdin)]))
