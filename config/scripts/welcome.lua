-- Greets newcomers. Other words: "scripts": { "settings": { "welcome": { "text": "…" } } }

permissions = { hooks = { "notice" } }

settings = {
	text = { type = "string", default = "欢迎加入！发送 /help 看看我能做什么。", description = "欢迎语 / The greeting" },
}

local text: string = vicky.config.text

vicky.on("notice", function(ctx, event)
	if event.notice_type == "group_increase" and event.user_id ~= event.self_id then
		ctx.reply({ { type = "at", data = { qq = ctx.userId } }, " " .. text })
	end
end)
