"""Searches and erases memories and people, and uploads documents."""

import sys

from driver import click, confirm, expect, failing, shows, signed_in, visit


def forget(page):
    visit(page, "memory?chat=group:300")
    rows = page.get_by_role("listitem")
    shows(page, "Showing 50 of 61.")
    click(page, "Show more")
    expect(rows).to_have_count(61)
    with failing(page, "GET", "**/api/console/memories/*"):
        page.get_by_label("Chat", exact=True).select_option("group:301")
        expect(page.get_by_role("alert")).to_have_text("Vicky cannot be reached.")
        expect(rows).to_have_count(0)
    click(page, "Try again")
    expect(rows).to_contain_text(["elsewhere"])
    page.get_by_label("Chat", exact=True).select_option("group:300")
    page.get_by_label("Search").fill("oolong")
    expect(rows).to_have_count(1)
    click(page, "Forget what is found")
    confirm(page, "Erase the 1 that the filter finds in The group (300)?", "Forget")
    shows(page, "Erased: 1")


def erase_a_person(page):
    visit(page, "people?query=20002")
    page.get_by_role("listitem").get_by_role("link").click()
    click(page, "Erase everything")
    confirm(page, "Messages in memory: 60", "Erase")
    shows(page, "Nothing is kept of this person.")


def upload(page):
    visit(page, "memory/documents")

    def choose(*files):
        chosen = [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files]
        page.locator("input[type=file]").set_input_files(chosen)

    choose(("a.exe", b"MZ"), ("b.pdf", b"no PDF"), ("tea.md", b"Oolong is in the tin."))
    shows(page, "tea.md is in default.")
    expect(page.locator(".results .problem")).to_contain_text(["a.exe", "b.pdf"])
    expect(page.get_by_role("button", name="Upload")).to_be_enabled()
    choose(("tea.md", b"Oolong is gone."))
    confirm(page, "default has a document called tea.md.", "Cancel")
    page.get_by_label("Search").fill("oolong")
    shows(page, "Oolong is in the tin.")


with signed_in(sys.argv[1]) as page:
    for step in [forget, erase_a_person, upload]:
        step(page)
