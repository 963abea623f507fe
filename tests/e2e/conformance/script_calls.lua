-- The calls that `script_calls.rs` tries. `script_calls.js` does the same.

permissions = { net = { "$url" }, fs = true, onebot = { "get_login_info" }, telegram = { "getMe" } }
settings = { greeting = { type = "string", default = "hello" }, url = { type = "string" } }

local function on(name, execute)
	vicky.command({ name = name, execute = execute })
end

local function hash(picture)
	return vicky.hash("sha256", picture.bytes())
end

on("who", function(ctx)
	return `{ctx.platform} {ctx.role} {vicky.config.greeting} {vicky.language}`
end)
on("parts", function(ctx)
	return `{ctx.segments[1].type} {ctx.segments[2].type} {ctx.mentions[1]}`
end)
on("picture", function(ctx)
	return hash(ctx.images[1])
end)
on("quote", function(ctx)
	return `{ctx.quote.userId} {ctx.quote.text} {hash(ctx.quote.images[1])}`
end)
on("ask", function(ctx)
	return hash(ctx.ask("Which?").images[1])
end)
on("quiz", function(ctx)
	return ctx.ask("2+2?", { anyone = true, pattern = "^4$" }).userId
end)
on("at", function(ctx)
	return { vicky.at(ctx.userId), " there" }
end)
on("avatar", function(_, id)
	return vicky.decode(vicky.avatar(id) or buffer.fromstring("none"))
end)

on("media", function(ctx)
	local bytes = ctx.images[1].bytes()
	ctx.reply(vicky.image(bytes))
	ctx.reply(vicky.image(ctx.images[1]))
	ctx.reply(vicky.audio(bytes))
	ctx.reply(vicky.video(`{vicky.config.url}/picture`))
	vicky.send(ctx.conversationId, vicky.file(bytes, "a.bin"))
end)

on("recall", function(ctx)
	ctx.recall(ctx.reply("first"))
	vicky.recall(vicky.send(ctx.conversationId, "second"))
	return "gone"
end)

on("render", function(ctx, text)
	local html = vicky.html('<div style="height: 20px; overflow: hidden">%s</div>', text)
	ctx.reply(vicky.image(vicky.render({ html = html, width = 100 })))
	ctx.reply(vicky.image(vicky.render({ markdown = vicky.escape(text), width = 200 })))
	return vicky.image(vicky.render({ svg = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"/>' }))
end)

on("platform", function(ctx)
	return `{if ctx.platform == "qq" then vicky.onebot("get_login_info").user_id > 0 else vicky.telegram("getMe").id > 0}`
end)

on("history", function(ctx)
	local lines = {}
	for _, it in vicky.history(ctx.conversationId, { sinceMs = 1, limit = 3 }) do
		table.insert(lines, `{it.isBot}:{it.text}`)
	end
	return table.concat(lines, " ")
end)

on("start", function(ctx)
	vicky.startTurn(ctx.conversationId, "Greet them.")
end)

on("later", function(ctx)
	local id = vicky.schedule("say", vicky.now().ms + 2000, { chat = "nowhere" })
	vicky.schedule("say", vicky.now().ms + 3000, { chat = ctx.conversationId })
	return `{vicky.unschedule(id)} {vicky.unschedule(id)}`
end)
vicky.job("say", function(data)
	vicky.send(data.chat, "due")
end)

on("web", function()
	local form = FormData.new()
	form:append("a", buffer.fromstring("hi"), "a.txt")
	fetch(`{vicky.config.url}/form`, { method = "POST", body = form })
	local page = fetch(`{vicky.config.url}/page`)
	local link = vicky.select(page.readLine(), "a[href]")[1]
	return `{link.text} {link.attrs.href} {vicky.feed(page.readLine())[1].title}`
end)

on("data", function()
	vicky.fs.write("a", vicky.base64.decodeBytes("xOO6ww=="))
	vicky.kv.set("k/1", { bytes = vicky.fs.readBytes("a") })
	vicky.kv.set("k/2", 2, { ttlMs = 1 })
	vicky.kv.set("k/3", 3)
	vicky.sleep(20)
	local first = vicky.kv.list("k/", { limit = 1 })[1]
	local next = vicky.kv.list("k/", { after = first.key })[1]
	local time = vicky.formatTime(0, "%H:%M", "Asia/Shanghai")
	return `{vicky.decode(first.value.bytes, "gbk")} {next.key} {time} {vicky.status().cores > 0}`
end)

vicky.hears([[^roll (?<sides>\d+)$]], function(_, match)
	return `{match[1]} {match.groups.sides}`
end)

vicky.route("news", function(request)
	vicky.send(request.json().chat, request.headers.get("x-news"))
	return { status = 202, body = request.text() }
end, { secret = "sesame" })

vicky.on("beforeTurn", function()
	return { context = "It is raining." }
end)
vicky.on("beforeSend", function(_, event)
	if event.text == "draw me" then
		return vicky.image(vicky.render({ markdown = event.text }))
	end
end)
