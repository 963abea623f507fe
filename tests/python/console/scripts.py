"""Edits, deletes, brings back and installs scripts."""

import sys
from pathlib import Path

from driver import ask_for, button, click, confirm, expect, shows, signed_in, visit

link, scripts = sys.argv[1], Path(sys.argv[2]) / "scripts"
NEW = """export const permissions = { fs: true };
vicky.command({ name: 'ping', execute: () => (console.log('<b>logged</b>'), 'new') })"""
TRANSCRIPT = "alice: /ping\nbot: new"


def edit(page):
    visit(page, "scripts/ping")
    source = page.get_by_label("Source")
    source.fill("\nvicky.command(")
    click(page, "Save")
    expect(page.locator(".source .problem")).to_contain_text("ping.js:2")
    expect(page.locator(".source .marker")).to_have_attribute("data-line", "2")
    source.fill(NEW)
    page.get_by_label("Transcript").fill(TRANSCRIPT)
    page.reload()
    shows(page.locator(".heading"), "not saved")
    click(page, "Test")
    expect(page.locator(".source .success")).to_contain_text("passed")

    newer = "vicky.command({ name: 'ping', execute: () => 'from disk' })"
    (scripts / "ping.js").write_text(newer)
    click(page, "Save")
    confirm(page, newer, "Cancel")
    expect(page.locator(".source .problem")).to_be_visible()
    assert (scripts / "ping.js").read_text() == newer
    click(page, "Save")
    confirm(page, newer, "Replace")
    expect(page.get_by_role("dialog").locator("del")).to_contain_text("from disk")
    confirm(page, "New permission: keep files of its own", "Approve")
    expect(page.locator(".source .success")).to_contain_text("ping.js is live")
    assert (scripts / "ping.test.txt").read_text().strip() == TRANSCRIPT
    ask_for("a restart")
    expect(page.get_by_role("log")).to_contain_text("<b>logged</b>")


def delete_and_bring_back(page):
    click(page, "Delete")
    confirm(page, "Delete ping.js?", "Delete")
    click(page, "Bring back")
    link = page.get_by_role("link", name="ping.js")
    expect(link.or_(page.get_by_role("dialog"))).to_be_visible()
    if not link.is_visible():
        click(page, "Approve")
    link.click()
    expect(page.get_by_label("Transcript")).to_have_value((scripts / "ping.test.txt").read_text())


def write_a_new_one(page):
    visit(page, "scripts/.new")
    page.get_by_label("File name").fill("hello.js")
    page.get_by_label("Source").fill("vicky.command({ name: 'hello', execute: () => 'hi' })")
    button(page, "Save").dblclick()
    expect(page.get_by_role("heading", level=1)).to_have_text("hello.js")
    assert (scripts / "hello.test.txt").exists()
    page.get_by_label("Source").fill("a mistake")
    click(page.locator(".heading"), "Discard")
    confirm(page, "hello.js", "Discard")
    expect(page.get_by_label("Source")).to_have_value((scripts / "hello.js").read_text())


def install(page):
    visit(page, "scripts")
    entry = page.get_by_role("listitem").filter(has=page.get_by_text("draw", exact=True))
    button(entry, "Install").dblclick()
    entry.get_by_role("link", name="Installed").click()
    key = page.locator('[name="scripts.settings.draw.apiKey"]')
    key.fill("painter's secret")
    click(page.locator(".heading"), "Save")
    shows(page, "Saved, and in force.")
    expect(key).to_have_value("")


with signed_in(link) as page:
    for step in [edit, delete_and_bring_back, write_a_new_one, install]:
        step(page)
