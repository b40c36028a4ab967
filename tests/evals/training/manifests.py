"""Reading the manifest that an export's report names."""

import json


def manifest(done):
    path = done.stderr.partition("The manifest is ")[2].splitlines()[0]
    with open(path) as file:
        return [*map(json.loads, file)]


def held(done):
    return [it["reason"] for it in manifest(done) if it["type"] == "held_back"]
