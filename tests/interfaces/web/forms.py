"""Filling in the forms of Control's pages."""

HOSTILE = '<img src=x onerror="alert(1)"><b>Bold</b>'


def add(page, words, /, **fields):
    page.wait_for_load_state()
    fold = page.locator(".adding", has=page.locator("summary", has_text=words))
    fold.evaluate("it => [it, ...it.querySelectorAll('details')].forEach((it) => (it.open = true))")
    for name, value in fields.items():
        fold.locator(f"[name={name}]").fill(value)
    fold.get_by_role("button").click()


def confirm(page, button):
    page.get_by_label(button, exact=True).click()
    page.get_by_role("dialog").locator(".primary").click()
