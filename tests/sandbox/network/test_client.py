import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from byline.agent.accounts.link import Link
from byline.sandbox.network import Refused
from byline.sandbox.network.client import client_through
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from byline.store.db.driver import Driver
from byline.store.sessions.network_log import list_visits


async def test_an_account_cannot_redirect_to_another_port_of_this_machine(home):
    async def hello(request):
        return web.Response(text="hello")

    async def away(request):
        raise web.HTTPFound(other.make_url("/"))

    def app():
        made = web.Application()
        made.add_routes([web.get("/", hello), web.get("/away", away)])
        return made

    with Database(home.database) as database:
        with AsyncStore(database) as store:
            async with TestServer(app()) as own, TestServer(app()) as other:
                ports = own.port, other.port
                gate = Link(store, "connector", "notes", "s-1").gate([(own.host, own.port)])
                async with client_through(gate, follow_redirects=True) as http:
                    assert (await http.get(str(own.make_url("/")))).text == "hello"
                    with pytest.raises(Refused, match="not a public address"):
                        await http.get(str(own.make_url("/away")))
        visits = [(it["port"], it["allowed"]) for it in list_visits(database, "s-1")]
    assert visits == [(ports[0], True), (ports[1], False)]


async def test_a_connection_that_could_not_be_logged_is_reported(home, caplog):
    with Database(home.database) as database:
        database.change(Driver.run, "DROP TABLE visits")
        with AsyncStore(database) as store:
            with pytest.raises(Refused):
                await Link(store, "connector", "notes").gate([]).connect("127.0.0.1", 9, False)
            await store.write(lambda _: None)  # Writes end in order.
    assert "A connection is missing from the network log." in caplog.text
