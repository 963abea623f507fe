"""Looks at the overview, signs in and signs out, while Vicky stops and starts."""

import sys

from driver import ask_for, click, expect, shows, signed_in

link = sys.argv[1]


def key_of(page):
    return page.evaluate("localStorage.getItem('vicky-key')")


def works(page, key):
    address = link.split("#")[0] + "api/console/state"
    return page.request.get(address, headers={"authorization": f"Bearer {key}"}).ok


with signed_in(link) as page:
    shows(page, "3000000001 · online")
    shows(page, "These are the top 5 of 7 groups.")
    shows(page, "No price is set for test")
    expect(page.locator("main")).not_to_contain_text("¥0")

    first = key_of(page)
    page.goto(ask_for("another link"))
    page.wait_for_url("**/#/overview")
    second = key_of(page)
    assert works(page, second) and not works(page, first)

    other = page.context.browser.new_context(locale="en").new_page()
    other.goto(link)
    expect(other.get_by_role("alert")).to_contain_text("used or has expired")

    unused = ask_for("a stop")
    shows(page, "What you see may be out of date.")
    expect(page.locator(".badge.good")).to_have_count(0)
    click(page, "Sign out")
    shows(page, "This browser is signed out.")
    assert key_of(page) is None
    other.goto(unused)
    expect(other.get_by_role("alert")).to_have_text("Vicky cannot be reached.")

    ask_for("a start")
    click(other, "Try again")
    expect(other.get_by_role("heading", level=1)).to_have_text("Overview")
    expect(page.get_by_text("This browser is signed out.")).to_be_hidden()
    assert not works(page, second)
