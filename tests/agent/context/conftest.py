import pytest

from byline.sandbox.boundary import Boundary


@pytest.fixture
def boundary(workspace, home):
    return Boundary(workspace, hidden=(home.root, workspace / "secret"))


@pytest.fixture
def put(workspace):
    """Writes a file, by a path that is absolute or in the workspace."""

    def put(name, content="", *, link=None):
        path = workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if link:
            path.symlink_to(link)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return put


@pytest.fixture(
    params=[
        ("utf-8", "\n"),
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r\n"),
        ("cp1252", "\r\n"),
        ("utf-8", "\r"),
    ],
    ids=repr,
)
def saved(request):
    """Text as one editor or another saves it."""
    encoding, end = request.param
    return lambda text: text.replace("\n", end).encode(encoding)
