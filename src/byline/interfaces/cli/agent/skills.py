"""`byline skills`."""

from operator import itemgetter

from byline.interfaces.cli.agent.workspace import open_workspace
from byline.interfaces.cli.options import AsJson, Workspace
from byline.interfaces.cli.terminal.output import list_rows, warn


def skills(workspace: Workspace = None, as_json: AsJson = False) -> None:
    """List the skills that the agent can load here."""
    from byline.agent.tools.skills import skills_of

    with open_workspace(workspace) as (home, settings, guard):
        boundary = guard.boundary.withholding(guard.paths())
        found = skills_of(home, settings, boundary, guard.is_private, warn)
    list_rows(
        [{"name": it.name, "path": str(it.path), "description": it.description} for it in found],
        as_json,
        {name.upper(): itemgetter(name) for name in ("name", "path", "description")},
        f"There are no skills. Put each in a folder of its own in {home.skills}, as SKILL.md.",
    )
