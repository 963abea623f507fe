"""Opens every page on a small phone, in both languages, and looks for what is cut off."""

import sys

from driver import click, expect, signed_in, visit

PAGES = """overview set-up chat chat/new chat/group%3A0 chat/group%3A300 groups groups/300 people
    people/20002 traces scripts scripts/weather scripts/.new memory memory/documents settings/models
    settings/channels settings/personas settings/behaviour settings/budgets settings/tools
    settings/skills settings/mcp settings/storage settings/other"""
CUT_OFF = """() => [...document.querySelectorAll("button, input, select, textarea, a")]
    .filter((it) => it.checkVisibility() && it.getBoundingClientRect().right > innerWidth)
    .map((it) => it.outerHTML)"""

with signed_in(sys.argv[1]) as page:
    page.set_viewport_size({"width": 320, "height": 568})
    for menu, other_language, send in [("菜单", "English", "发送"), ("Menu", "中文", "Send")]:
        for address in PAGES.split():
            visit(page, address)
            page.locator(".fold").evaluate_all("all => all.forEach((it) => (it.open = true))")
            expect(page.get_by_role("alert")).to_have_count(0)
            assert page.evaluate(CUT_OFF) == [], (address, page.evaluate(CUT_OFF))
            assert page.locator("main").evaluate("it => it.scrollWidth <= it.clientWidth"), address
        visit(page, "chat/group%3A0")
        expect(page.get_by_role("button", name=send)).to_be_in_viewport(ratio=1)
        click(page, menu)
        click(page, other_language)
