"""Chats as an admin and in the test group, and reads a real chat."""

import base64
import sys

from driver import MARKUP, button, click, confirm, expect, failing, shows, signed_in, visit

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_label("Message").press("Enter")
    expect(page.get_by_label("Message")).to_have_value("")


def begin_a_chat(page):
    visit(page, "chat")
    page.get_by_label("Message").fill("the time?")
    with failing(page, "POST", "**/prompt"):
        click(page, "Send")
        expect(page.get_by_role("alert")).to_have_text("Vicky cannot be reached.")
    expect(page.get_by_label("Message")).to_have_value("the time?")
    button(page, "Send").dblclick()
    expect(page.locator(".assistant strong")).to_have_text("one")
    expect(page.locator(".chats a", has_text="the time?")).to_have_count(1)
    expect(button(page, "Stop")).to_be_hidden()
    say(page, "/tall")
    expect(page.locator(".thread img")).to_be_visible()
    say(page, "fail now")
    for _live_then_stored in range(2):
        expect(page.get_by_role("link", name="Show the cause")).to_be_in_viewport()
        expect(page.locator(".user .bubble")).to_have_text(["the time?", "/tall", "fail now"])
        expect(page.locator(".assistant")).to_contain_text(MARKUP)
        expect(page.locator(".assistant ol").last).to_have_js_property("start", 2)
        expect(page.locator(".call")).to_contain_text("current_time")
        expect(page.locator(".thread img")).to_have_count(1)
        page.reload()
    page.get_by_role("link", name="Show the cause").click()
    shows(page, "the key has leaked")
    page.go_back()


def approve_a_script(page):
    say(page, "write a script")
    card = page.locator(".approval")
    expect(card.locator(".warning").first).to_be_visible()
    expect(card.locator(".warning", has_text="keep files of its own")).to_have_count(1)
    expect(card.locator("ins").first).to_contain_text("export const permissions")
    with failing(page, "POST", "**/api/approvals/*"):
        click(card, "Approve")
        expect(card.get_by_role("alert")).to_have_text("Vicky cannot be reached.")
    expect(card.locator(".badge")).to_have_count(0)
    click(card, "Approve")
    expect(card.locator(".badge")).to_have_text("approved")
    click(page, "Clear")
    confirm(page, "Messages in it:", "Clear")
    expect(page.locator(".message:visible")).to_have_count(0)


def play_a_member(page):
    page.get_by_role("link", name="Test group").click()
    page.get_by_label("Nickname").fill(MARKUP)
    page.get_by_label("@ the bot").uncheck()
    say(page, "/leak")
    expect(page.locator(".held")).to_contain_text("Not sent to The group (300)")
    click(page.locator(".user"), "Quote")
    picture = {"name": "a.png", "mimeType": "image/png", "buffer": base64.b64decode(PIXEL)}
    page.locator("input[type=file]").set_input_files(picture)
    visit(page, "overview")
    visit(page, "chat/group%3A0")
    page.get_by_label("@ the bot").check()
    say(page, "what is this?")
    expect(page.locator(".assistant .bubble")).to_have_text("fine")
    page.reload()
    expect(page.locator(".user .quote")).to_have_text(f"{MARKUP}: /leak")
    expect(page.locator("main img")).to_have_count(1)


def read_a_real_chat(page):
    page.get_by_role("link", name="The group (300)").click()
    expect(page.locator(".other .speaker")).to_have_text(MARKUP)
    visit(page, "traces")
    trace = page.locator(".trace", has_text="<i>chatter</i>")
    expect(trace.locator(".name")).to_have_text(MARKUP)
    trace.locator("summary").click()
    shows(trace, "It started no turn")


with signed_in(sys.argv[1]) as page:
    for step in [begin_a_chat, approve_a_script, play_a_member, read_a_real_chat]:
        step(page)
