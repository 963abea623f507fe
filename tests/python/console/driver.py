"""What the scripts that use the web console in headless Chromium share."""

import json
import shutil
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


def ask_for(what, text=""):
    """Has the test that runs this script do something, and gives its answer."""
    print(json.dumps([what, text]), flush=True)
    return sys.stdin.readline().strip()


@contextmanager
def signed_in(link):
    """Gives a page, and fails if it has had an error or has asked another host for anything."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_context(locale="en").new_page(), []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "dialog",
            lambda it: (it.type == "beforeunload" or faults.append(it.message), it.accept()),
        )
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.on(
            "request", lambda it: it.url.startswith("http://127.0.0.1:") or faults.append(it.url)
        )
        policy = page.goto(link).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy, policy
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        assert "token" not in page.url
        try:
            yield page
        except Exception:
            print(faults, page.locator("body").inner_text(), file=sys.stderr)
            raise
        assert not faults, faults


def visit(page, address):
    """Opens a page of the console without a reload, and waits until it is shown."""
    page.evaluate(
        """(address) => {
            document.querySelector("main").dataset.old = "";
            history.pushState(null, "", `#/${address}`);
            dispatchEvent(new Event("hashchange"));
        }""",
        address,
    )
    expect(page.locator("main:not([data-old])")).to_be_visible()


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def click(place, name):
    button(place, name).click()


def confirm(page, words, name):
    expect(page.get_by_role("dialog")).to_contain_text(words)
    click(page.get_by_role("dialog"), name)


def shows(place, words):
    expect(place.get_by_text(words).first).to_be_visible()


def connect_after_a_wrong_token(channel, address, token):
    """Fills in the guide's step for a channel, where a mistyped token must be refused first."""
    channel.get_by_label("Address").fill(address)
    channel.get_by_label("Token").fill("mistyped")
    click(channel, "Connect")
    shows(channel, "The token was refused.")
    channel.get_by_label("Token").fill(token)
    click(channel, "Connect")


@contextmanager
def failing(page, method, pattern):
    """These requests get no answer meanwhile."""
    page.route(pattern, lambda it: it.abort() if it.request.method == method else it.fallback())
    yield
    page.unroute(pattern)
