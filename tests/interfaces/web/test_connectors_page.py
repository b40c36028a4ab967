"""MCP servers, mail and calendars, from the page, against their real servers."""

import httpx2
import pytest
from playwright.sync_api import expect

from tests.agent.mcp.protected import Protected, agree
from tests.doubles import Turn, calendar_server, call
from tests.interfaces.web.forms import HOSTILE, add, confirm
from tests.interfaces.web.test_conversation import begin
from tests.mail_servers import PASSWORD, MailServers

pytestmark = pytest.mark.slow

PAGE = "/control/connectors"


def test_signing_in_to_a_server_and_answering_its_form(byline, daemon, model, visit, look):
    with Protected().running() as server:
        byline.configure(f'[network]\nallow = ["{server.issuer_host}"]')
        byline.configure('[connectors]\nallow = ["bistro"]')
        page = visit(PAGE)
        add(page, "Add a server by its address", name="bistro", url=server.url)
        expect(page.locator(".accounts")).to_contain_text("Needs login")
        page.get_by_label("Sign in to bistro").click()
        address = page.get_by_role("link", name="Continue to").get_attribute("href")
        page.get_by_text("Add a program on this machine").click()
        look("connectors-sign-in", only_picture=True)

        callback = agree(address)
        wrong = httpx2.get(callback.replace("state=", "state=x"), trust_env=False)
        assert wrong.status_code == 400 and "bistro" not in wrong.text
        # From another site, as a provider's page is, so the browser sends no cookie.
        page.route("http://provider.localhost/", lambda it: it.fulfill(
            content_type="text/html", body=f'<a href="{callback}">Agree</a>'
        ))  # fmt: skip
        page.goto("http://provider.localhost/")
        page.get_by_text("Agree").click()
        expect(page.locator(".accounts")).to_contain_text("You are signed in")
        assert httpx2.get(callback, trust_env=False).status_code == 400
        page.get_by_label("Test bistro").click()
        expect(page.get_by_role("status")).to_contain_text("It works")

        confirm(page, "Sign out of bistro")
        page.get_by_label("Sign in to bistro").click()
        address = page.get_by_role("link", name="Continue to").get_attribute("href")
        assert not server.issuer.access
        page.get_by_label("paste its address").fill(agree(address))
        page.keyboard.press("Enter")
        expect(page.get_by_label("Sign out of bistro")).to_be_visible()
        assert not any(token in page.content() for token in server.issuer.issued)

        calls = [call("bistro__book"), call("bistro__book", visit=True)]
        model.script = [*(Turn(calls=[it]) for it in calls), Turn("Booked.")]
        begin(visit(), byline.workspace, "Book a table for Friday")
        page.get_by_label("Guests").fill("9")
        page.get_by_label("seat").select_option(label="Terrace")
        page.get_by_role("button", name="Send my answers").click()
        expect(page.locator(".problem")).to_contain_text("must be a whole number")
        assert "400" in page.errors.pop()
        look("approval-form")
        page.get_by_label("Guests").fill("2")
        page.get_by_role("button", name="Send my answers").click()
        link = page.get_by_role("link", name="Open pay.example")
        expect(link).to_have_attribute("href", "https://pay.example/7")
        expect(page.locator("#thread")).to_contain_text('{"guests": 2, "seat": "out"')
        look("approval-visit", only_picture=True)
        page.get_by_role("button", name="I have finished").click()
        expect(page.get_by_text("Booked.")).to_be_visible()

        visit(PAGE).get_by_text("what it was sent").click()
        page.locator(".step summary", has_text="guests").first.click()
        look("sent", only_picture=True)
        confirm(visit(PAGE), "Remove bistro")
        expect(page.locator(".accounts")).to_have_count(0)
        add(page, "Add a program", name="files", command="serve 'a b'", variables="KEY=zqx-key")
        page.get_by_role("dialog").locator(".primary").click()
        expect(page.locator(".accounts")).to_contain_text("Runs here")
        assert "zqx-key" not in page.content() + byline.home.connectors.read_text()


def test_mail_and_calendars(byline, daemon, model, visit, look, cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp
    with MailServers(cache, folder("m")) as mail, calendar_server.radicale(folder("c")) as dav:
        oauth = {"client_id": "me", "authorize_url": mail.oauth.url}
        work = mail.settings(**oauth, token_url=f"{mail.oauth.url}/token")
        byline.configure("[mail.work]\n" + "\n".join(f'{k} = "{it}"' for k, it in work.items()))
        page = visit(PAGE)
        page.get_by_label("Sign in to work").click()
        address = page.get_by_role("link", name="Continue to").get_attribute("href")
        page.goto(mail.oauth.consent(address))
        page.get_by_label("Test work").click()
        expect(page.get_by_role("status")).to_contain_text("works.", use_inner_text=True)

        add(page, "Add a mail account", name="home", password=PASSWORD, **mail.settings())
        expect(page.locator("li", has_text="home").locator(".good")).to_contain_text("SMTP")
        login = {"user": calendar_server.Owner(dav).user, "password": calendar_server.PASSWORD}
        add(page, "Add a CalDAV", name="family", url=f"http://127.0.0.1:{dav.port}/", **login)
        confirm(page, "Sign out of family")
        page.get_by_label("Password for family").fill(login["password"])
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("1 calendar")
        assert PASSWORD not in page.content() and login["password"] not in page.content()
        page.get_by_text("Add a mail account").click()
        look("connectors")

        (byline.workspace / "menu.txt").write_text("Fish")
        text = f"Dear Ann,\n\nFriday at seven suits us. The menu is attached.\n{HOSTILE}\n\nZoë"
        letter = {"to": ["ann@example.org"], "bcc": ["bob@example.org"], "subject": "Dinner"}
        send = call("mail", action="send", account="home", text=text, files=["menu.txt"], **letter)
        event = call("calendar", action="create", title="Dinner", start="2041-03-08 19:00")
        model.script = [Turn(calls=[send]), Turn(calls=[event]), Turn("Done.")]
        begin(visit(), byline.workspace, "Tell Ann that Friday suits, and put it in the calendar")
        expect(page.locator(".deed > .words")).to_have_text(text)
        look("approval-mail", only_picture=True)
        assert not mail.smtp.received
        page.get_by_label("Approval").get_by_role("button", name="Send", exact=True).click()
        page.get_by_role("button", name="Add the event").click()
        expect(page.get_by_text("Done.")).to_be_visible()
        assert len(mail.smtp.received) == 1
