import pytest

from tests.doubles import DOUBLES, ChatDouble, MessagesDouble, ResponsesDouble
from tests.evals.live.model import KINDS, answer, count_tokens

_GENERIC = {"chat": ChatDouble, "responses": ResponsesDouble, "messages": MessagesDouble}


@pytest.fixture
def host(byline, tmp_path):
    """Starts a double that reads and answers each request, and gives Byline a lane to it."""
    started = []

    def start(kind="anthropic", settings=""):
        assert kind in KINDS
        started.append(double := (DOUBLES | _GENERIC)[kind]())
        double.name, double.improvise = f"{kind}/{double.models[0]}", answer
        count_tokens(double)
        if kind == "codex":
            double.write_login(login := tmp_path / "auth.json")
            access = f'login = "{login}"\ntoken_url = "{double.url}/oauth/token"'
        else:
            byline.env["LANE_SECRET"], access = double.key, 'key_env = "LANE_SECRET"'
        byline.configure(f'[lanes.{kind}]\nbase_url = "{double.url}"\n{access}\n{settings}')
        return double

    yield start
    for double in started:
        double.close()
