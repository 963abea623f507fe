"""Uses the web console in headless Chromium, from a sign-in link."""

import shutil
import sys

from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)>"
link = sys.argv[1]
expect.set_options(timeout=30_000)


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_label("Message").press("Enter")


def chat(page):
    go(page, "Chat")
    say(page, "40 + 2?")
    for _live_then_stored in range(2):
        expect(page.locator(".assistant strong")).to_have_text("42")
        expect(page.locator(".assistant")).to_contain_text(MARKUP)
        expect(page.locator(".call")).to_contain_text("add")
        expect(page.locator(".user .bubble")).to_have_text(["40 + 2?"])
        expect(page.get_by_role("button", name="Stop")).to_be_hidden()
        page.reload()


def edit_a_script(page):
    go(page, "Scripts")
    page.get_by_role("link", name="ping.js").click()
    page.get_by_label("Source").fill("\nvicky.command(")
    click(page, "Save")
    expect(page.locator(".source .problem")).to_contain_text("ping.js:2")
    page.get_by_label("Source").fill(
        "export const permissions = { fs: true };\nconsole.log('<b>logged</b>');\n"
        "vicky.command({ name: 'ping', execute: () => 'new' })"
    )
    page.get_by_label("Transcript").fill("alice: /ping\nbot: new")
    click(page, "Test")
    expect(page.locator(".source .success")).to_contain_text("passed")
    click(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("New permission: keep files of its own")
    click(page, "Approve")
    expect(page.locator(".source .success")).to_contain_text("ping.js is live")
    expect(page.get_by_role("log")).to_contain_text("<b>logged</b>")
    expect(page.get_by_role("button", name="Roll back")).to_have_count(1)


def play_a_member(page):
    go(page, "Chat")
    page.get_by_label("Chat", exact=True).select_option(label="Test group")
    page.get_by_label("Nickname").fill(MARKUP)
    say(page, "/ping")
    expect(page.locator(".tool .bubble")).to_have_text("new")
    expect(page.locator(".speaker")).to_have_text(MARKUP)


def read_a_trace(page):
    go(page, "Traces")
    trace = page.locator(".trace", has_text="<i>chatter</i>")
    expect(trace.locator(".name")).to_have_text(MARKUP)
    trace.locator("summary").click()
    expect(trace.get_by_text("It started no turn")).to_be_visible()


def upload_search_and_forget(page):
    go(page, "Memory")
    document = {"name": "tea.md", "mimeType": "text/plain", "buffer": b"Oolong is in the tin."}
    page.locator("input[type=file]").set_input_files(document)
    expect(page.get_by_text("tea.md")).to_be_visible()
    page.get_by_label("Search").last.fill("oolong")
    expect(page.get_by_text("Oolong is in the tin.")).to_be_visible()
    page.get_by_label("Search").first.fill("40")
    click(page, "Forget")
    page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    expect(page.get_by_text("Erased: 1")).to_be_visible()


def switch_a_tool(page):
    go(page, "Settings")
    page.get_by_role("link", name="Tools").click()
    with page.expect_response("**/api/catalog/tools/current_time"):
        page.get_by_role("switch", name="current_time").click()
    page.reload()
    expect(page.get_by_role("switch", name="current_time")).not_to_be_checked()


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    origin = link.split("#")[0]
    page.on("request", lambda it: it.url.startswith(origin) or faults.append(it.url))
    policy = page.goto(link).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy, policy
    expect(page.get_by_text("3000000001 · online")).to_be_visible()
    assert "token" not in page.url
    for step in [
        chat,
        edit_a_script,
        play_a_member,
        read_a_trace,
        upload_search_and_forget,
        switch_a_tool,
    ]:
        step(page)
        expect(page.locator("main img")).to_have_count(0)

    page.set_viewport_size({"width": 360, "height": 740})
    click(page, "中文")
    for name in ["概览", "对话", "脚本", "追踪", "记忆", "设置"]:
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page).to_have_title(f"{name} · Vicky")
        assert page.locator("main").evaluate("it => it.scrollWidth <= it.clientWidth"), name

    second = browser.new_context(locale="en").new_page()
    second.goto(link)
    expect(second.get_by_role("alert")).to_contain_text("used or has expired")
    assert not faults, faults
