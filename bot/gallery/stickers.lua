-- A group's collection of stickers, which people and the model can send: /sticker add NAME
-- 群里的表情收藏，群友和模型都可以发送：/sticker add 名称

local function t(en: string, zh: string): string
	return if vicky.language == "zh-CN" then zh else en
end

settings = {
	perPerson = { type = "integer", default = 10, description = t("Stickers that one member may add", "每个成员可添加几个") },
	perChat = { type = "integer", default = 100, description = t("Stickers in one chat", "每个聊天最多几个") },
	pictureKb = { type = "integer", default = 1024, description = t("The size of one sticker", "单个表情的大小上限（KB）") },
}

local USAGE = t("/sticker NAME | add NAME with a picture | remove NAME", "/sticker 名称 | add 名称 并附图片 | remove 名称")

-- The names have keys of their own, so that listing them reads no pictures.
local function key(kind: string, ctx: Context, name: string): string
	return `{kind}/{ctx.conversationId}/{name}`
end

local function names(ctx: Context): string
	local all = {}
	for _, entry in vicky.kv.list(key("name", ctx, "")) do
		table.insert(all, entry.value.name)
	end
	return table.concat(all, " ")
end

local function find(ctx: Context, name: string): Segment?
	local bytes = #name <= 60 and vicky.kv.get(key("picture", ctx, name))
	return if bytes then vicky.image(bytes) else nil
end

local function add(ctx: Context, name: string): string
	local picture = ctx.images[1] or (ctx.quote and ctx.quote.images[1])
	if not picture then
		return USAGE
	end
	local all, own = vicky.kv.list(key("name", ctx, "")), 0
	for _, entry in all do
		if entry.value.name == name then
			return t("That name is taken.", "这个名称已被使用。")
		end
		own += if entry.value.by == ctx.userId then 1 else 0
	end
	if #all >= vicky.config.perChat or (own >= vicky.config.perPerson and ctx.role == "member") then
		return t("Remove a sticker first.", "请先删除一个表情。")
	end
	local bytes = picture.bytes()
	if buffer.len(bytes) > vicky.config.pictureKb * 1024 then
		return t("The picture is too large.", "图片太大了。")
	end
	-- Whoever has posted the picture can have it forgotten, or take a quoted one back.
	local owner = { conversationId = ctx.conversationId, userId = ctx.userId }
	if not ctx.images[1] then
		owner.userId, owner.messageId = ctx.quote.userId, ctx.quote.messageId
	end
	vicky.kv.set(key("picture", ctx, name), bytes, owner)
	vicky.kv.set(key("name", ctx, name), { name = name, by = ctx.userId }, owner)
	return t(`Added {name}.`, `已添加 {name}。`)
end

local function remove(ctx: Context, name: string): string
	local entry = vicky.kv.get(key("name", ctx, name))
	if not entry or (entry.by ~= ctx.userId and ctx.role == "member") then
		return t("You have no such sticker.", "你没有这个表情。")
	end
	vicky.kv.delete(key("name", ctx, name))
	vicky.kv.delete(key("picture", ctx, name))
	return t(`Removed {name}.`, `已删除 {name}。`)
end

vicky.command({
	name = "sticker",
	aliases = { "表情" },
	description = USAGE,
	execute = function(ctx: Context, text: string): Message
		local action, name = string.match((string.gsub(text, "%[image%]", "")), "^%s*(%S*)%s*(%S*)")
		local change = ({ add = add, remove = remove })[action]
		if change and name ~= "" and #name <= 60 then
			return change(ctx, name)
		end
		return find(ctx, action) or `{names(ctx)}\n{USAGE}`
	end,
})

vicky.tool({
	name = "send_sticker",
	description = "Send one of this chat's stickers. With no name, list them.",
	parameters = { type = "object", properties = { name = { type = "string" } } },
	execute = function(ctx: Context, args: { name: string? }): ToolResult
		local sticker = find(ctx, args.name or "")
		return { toAgent = if sticker then "Sent." else `The stickers are: {names(ctx)}`, userReply = sticker }
	end,
})
