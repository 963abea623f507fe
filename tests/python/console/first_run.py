"""Follows the guide from an empty folder, with a mistake at each step."""

import sys

from driver import ask_for, click, connect_after_a_wrong_token, expect, shows, signed_in, visit

link, model_url, key, peer_url, token = sys.argv[1:]

with signed_in(link) as page:
    expect(page.get_by_role("heading", level=1)).to_have_text("配置向导")
    click(page, "English")
    model, channel, admin, group = (page.get_by_role("region", name=f"{n}. ") for n in range(1, 5))
    expect(model.get_by_role("heading")).to_have_text("1. Choose a model")

    model.get_by_label("Provider").select_option("other")
    model.get_by_label("Address").fill(model_url)
    model.get_by_label("API key").fill("sk-mistyped")
    click(model, "List the models")
    shows(model, "The server has refused the key.")
    model.get_by_label("API key").fill(f" {key} ")
    click(model, "List the models")
    model.get_by_role("combobox", name="The server's models").select_option("large")
    click(model, "Test and save")
    shows(model, "large has answered, and is saved.")

    connect_after_a_wrong_token(channel, peer_url, token)
    shows(channel, "3000000001 · online")

    click(admin, "Make a pairing code")
    ask_for("pairing", admin.locator("pre").inner_text())
    shows(admin, "10001")

    switch = group.get_by_role("listitem").filter(has_text="300").get_by_role("switch")
    switch.dblclick()
    expect(switch).to_be_checked()
    expect(page.get_by_text("done", exact=True)).to_have_count(4)

    page.goto(ask_for("a question", "before the restart"))
    shows(page, "3000000001 · ")
    page.evaluate("localStorage.setItem('vicky-language', 'en')")
    page.reload()
    shows(page, "3000000001 · online")
    ask_for("a question", "after the restart")
    visit(page, "traces?outcome=answered")
    expect(page.locator(".trace", has_text="the restart")).to_have_count(2)
    visit(page, "chat/group%3A300")
    expect(page.locator(".own .quote")).to_contain_text(["before the restart", "after the restart"])
    visit(page, "set-up")
    expect(page.get_by_text("done", exact=True)).to_have_count(4)
