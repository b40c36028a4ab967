import json
import re
from contextlib import asynccontextmanager
from functools import cache

import httpx2
import pytest
from jsonschema import Draft202012Validator

from byline.server.api import openapi
from tests.server.hosted import hosted
from tests.support import PATIENCE


@cache
def described():
    return json.loads(openapi.as_text())


class Api:
    """An HTTP client that checks each reply against the OpenAPI description."""

    def __init__(self, http, manager, workspace):
        self.http, self.manager, self.workspace = http, manager, workspace
        self.operations = set()  # Those that have succeeded.

    async def call(self, method, path, status=200, key=None, **body):
        headers = {"idempotency-key": key} if key else {}
        response = await self.http.request(method, path, json=body or None, headers=headers)
        assert status in (None, response.status_code), response.text
        self._check(response)
        return response

    async def get(self, path, status=200):
        return (await self.call("GET", path, status)).json()

    async def post(self, path, status=200, **body):
        response = await self.call("POST", path, status, **body)
        return response.json() if response.content else None

    async def new(self, **facts):
        made = await self.post("/sessions", workspace=str(self.workspace), **facts)
        return f"/sessions/{made['id']}"

    def validate(self, value, schema):
        Draft202012Validator(schema | {"components": described()["components"]}).validate(value)

    def _check(self, response):
        request = response.request
        operation = next(
            methods[request.method.lower()]
            for path, methods in described()["paths"].items()
            if re.fullmatch(_pattern(path), request.url.path)
        )
        if response.is_success:
            self.operations.add(operation["operationId"])
            promised = operation["responses"][str(response.status_code)]
        else:
            promised = described()["components"]["responses"]["Error"]
        assert bool(response.content) == ("content" in promised)
        if response.content:
            content = promised["content"][response.headers["content-type"]]
            if "schema" in content:
                self.validate(response.json(), content["schema"])


def _pattern(path):
    return "/api" + re.sub(r"\{\w+\}", "[^/]+", path.replace("{name}", ".+"))


@pytest.fixture
def serving(byline, model, monkeypatch):
    @asynccontextmanager
    async def start():
        async with hosted(byline, monkeypatch) as (path, manager):
            transport = httpx2.AsyncHTTPTransport(uds=str(path), verify=False)
            options = {"base_url": "http://byline/api", "timeout": PATIENCE, "trust_env": False}
            async with httpx2.AsyncClient(transport=transport, **options) as http:
                yield Api(http, manager, byline.workspace)

    return start


@pytest.fixture
async def api(serving):
    async with serving() as served:
        yield served
