"""Helpers for the tests of the command line."""

import re


def start_proxy(byline):
    process = byline.start("proxy", "--port", "0")
    listening = next(line for line in process.stderr if '"listening"' in line)
    return process, re.search(r"http://127.0.0.1:(\d+)", listening)[1]
