"""A program that was written against a release keeps working."""

import json
import sys

import pytest

from tests.releases import scenario
from tests.releases.differences import fields_of, lost_commands, lost_fields
from tests.releases.installation import Installation
from tests.releases.record import list_commands
from tests.releases.recording import HERE, RELEASES

RECORDED = {it: json.loads((HERE / it / "interface.json").read_text("utf-8")) for it in RELEASES}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("released interface"),
    pytest.mark.parametrize("release", RELEASES),
]


@pytest.fixture(scope="module")
def today(tmp_path_factory, fork_servers, cache, backend):
    """The scenario that the releases were recorded with, run on today's code."""
    page_routes = {route for it in RECORDED.values() for route in it["page_routes"]}
    root = tmp_path_factory.mktemp("today")
    with Installation(sys.executable, root, cache, fork_servers) as byline:
        facts = scenario.fill_home(byline)
        scenario.read_home(byline, facts)
        served = scenario.use_the_rest(byline, facts, page_routes)
    # Both ways, since an object that had no `type` may gain one.
    fields = {
        name: fields_of(values, by_type=False) | fields_of(values)
        for name, values in byline.outputs.items()
    }
    return {"page_routes": served, "fields": fields}


def test_no_command_argument_flag_or_choice_is_lost(release):
    lost = list(lost_commands(RECORDED[release]["commands"], list_commands(sys.executable)))
    assert not lost, "\n".join(lost)


def test_no_route_event_metric_or_json_field_is_lost(release, today):
    lost = list(lost_fields(RECORDED[release]["fields"], today["fields"]))
    assert not lost, "\n".join(lost)


def test_no_address_of_the_page_is_lost(release, today):
    assert [it for it in RECORDED[release]["page_routes"] if it not in today["page_routes"]] == []
