"""Changes a group, a tool, a price and a persona, among failing requests and other people's edits."""

import json
import sys
from pathlib import Path

from driver import button, click, confirm, expect, failing, shows, signed_in, visit

link, folder = sys.argv[1], Path(sys.argv[2])
SAVE = "**/api/console/settings"


def field(page, path):
    return page.locator(".field", has=page.locator(f'[name="{path}"]'))


def box(page, path):
    return page.locator(f'[name="{path}"]')


def saved():
    return json.loads((folder / "config.local.json").read_text())


def save(page):
    click(page, "Save")
    shows(page, "Saved, and in force.")


def edit_a_group(page):
    visit(page, "groups/300")
    expect(page.get_by_role("heading", level=1)).to_have_text("The group (300)")
    expect(field(page, "groups.300.mode")).to_contain_text("config.local.json")
    button(field(page, "groups.300.persona"), "Reset").dblclick()
    page.locator("summary", has_text="wake").click()
    box(page, "groups.300.wake.words").fill("hey vicky\n小维")
    box(page, "groups.300.model").fill("no-such-model")
    click(page, "Save")
    shows(page, "no model called no-such-model")
    box(page, "groups.300.model").fill("")
    with failing(page, "POST", SAVE):
        click(page, "Save")
        expect(page.get_by_role("alert")).to_have_text("Vicky cannot be reached.")
    visit(page, "overview")
    visit(page, "groups/300")
    page.reload()
    shows(page, "Unsaved changes: 2")
    save(page)
    assert saved()["groups"]["300"] == {"mode": "CHAT", "wake": {"words": ["hey vicky", "小维"]}}


def meet_a_newer_edit(page):
    visit(page, "groups/300")
    box(page, "groups.300.mode").select_option(label="VERBOSE")
    newer = saved()
    newer["groups"]["300"]["mode"] = "SILENT"
    (folder / "config.local.json").write_text(json.dumps(newer))
    click(page, "Save")
    shows(page, 'groups.300.mode: "SILENT"')
    assert saved() == newer
    save(page)
    assert saved()["groups"]["300"]["mode"] == "VERBOSE"


def remove_a_group(page):
    visit(page, "groups/301")
    click(page, "Remove")
    confirm(page, "It leaves the whitelist.", "Remove")
    expect(
        page.get_by_role("listitem").filter(has_text="301").get_by_role("switch")
    ).not_to_be_checked()


def switch_a_tool(page):
    visit(page, "settings/tools")
    switch = page.get_by_role("switch", name="set_reminder")
    with failing(page, "POST", SAVE):
        switch.click()
        expect(page.get_by_role("alert")).to_have_text("Vicky cannot be reached.")
    expect(switch).to_be_checked()
    switch.dblclick()
    expect(switch).not_to_be_checked()
    page.reload()
    expect(switch).not_to_be_checked()


def set_a_price(page):
    visit(page, "settings/budgets")
    page.get_by_label("Name of a new entry in prices").fill("test")
    click(page, "Add")
    box(page, "prices.test.input").fill("０．５")
    click(page, "Save")
    shows(page, "missing field `output`")
    box(page, "prices.test.output").fill("2")
    save(page)
    assert json.loads((folder / "config.json").read_text())["prices"] == {
        "test": {"input": 0.5, "output": 2}
    }


def write_a_persona(page):
    visit(page, "settings/personas")
    page.get_by_label("File", exact=True).select_option(label="New persona…")
    page.get_by_label("File name").fill("pirate")
    page.get_by_label("Persona").fill("You are a pirate.")
    page.reload()
    click(page, "Save")
    shows(page, "Make it the general one")
    visit(page, "groups/300")
    box(page, "groups.300.agentMd").select_option(label="pirate.md")
    save(page)


def keep_less(page):
    visit(page, "settings/storage")
    box(page, "retention.historyDays").fill("1")
    click(page, "Save")
    confirm(page, "retention.historyDays: 1", "Cancel")
    assert "retention" not in (folder / "config.json").read_text()


def meet_a_broken_file(page):
    whole = (folder / "config.json").read_text()
    (folder / "config.json").write_text("{ half written")
    visit(page, "settings/behaviour")
    shows(page, "Correct the file on the server.")
    expect(page.locator(".field")).to_have_count(0)
    (folder / "config.json").write_text(whole)


def read_an_error_in_chinese(page):
    visit(page, "settings/models")
    expect(box(page, "apiKey")).to_have_value("")
    box(page, "baseUrl").fill("http://127.0.0.1:1/v1")
    click(page, "中文")
    click(page, "保存")
    expect(page.get_by_role("alert")).to_contain_text("密钥")
    shows(page, "服务商预设")


with signed_in(link) as page:
    for step in [
        edit_a_group,
        meet_a_newer_edit,
        remove_a_group,
        switch_a_tool,
        set_a_price,
        write_a_persona,
        keep_less,
        meet_a_broken_file,
        read_an_error_in_chinese,
    ]:
        step(page)
