"""Connects QQ's official API and Satori in the guide."""

import sys

from driver import ask_for, click, connect_after_a_wrong_token, expect, shows, signed_in, visit

link, app_id, secret, satori_url, satori_token = sys.argv[1:]

with signed_in(link) as page:
    click(page, "English")
    visit(page, "set-up")
    channel, admin, group = (page.get_by_role("region", name=f"{n}. ") for n in range(2, 5))

    channel.get_by_label("Channel").select_option("qqBot")
    channel.get_by_label("AppID").fill(app_id)
    channel.get_by_label("AppSecret").fill(f" {secret} ")
    click(channel, "Connect")
    shows(channel, f"{app_id} · online")

    channel.get_by_label("Channel").select_option("satori")
    connect_after_a_wrong_token(channel, satori_url, satori_token)
    shows(channel, "discord:9000 · online")

    click(admin, "Make a pairing code")
    ask_for("pairing, and a message in each group", admin.locator("pre").inner_text())
    shows(admin, "qqbot:A")
    click(group, "Refresh")
    for name in ["Group 301", "Group 302"]:
        switch = group.get_by_role("listitem").filter(has_text=name).get_by_role("switch")
        switch.click()
        expect(switch).to_be_checked()
    expect(page.get_by_text("done", exact=True)).to_have_count(4)
