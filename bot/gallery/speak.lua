-- Sends text as a voice message through an OpenAI-compatible API: /say TEXT
-- 通过兼容 OpenAI 的接口把文字变成语音消息：/say 文字

local function t(en: string, zh: string): string
	return if vicky.language == "zh-CN" then zh else en
end

permissions = { net = { "api.openai.com", "$baseUrl" } }

settings = {
	baseUrl = { type = "string", default = "https://api.openai.com/v1", description = t("The API's address", "接口地址") },
	apiKey = { type = "string", secret = true, description = t("Its key", "接口密钥") },
	model = { type = "string", default = "tts-1", description = t("The model", "模型") },
	voice = { type = "string", default = "alloy", description = t("The voice", "音色") },
	maxChars = { type = "integer", default = 300, description = t("The longest text", "文字长度上限") },
	perDay = { type = "integer", default = 10, description = t("Messages for each person in a day", "每人每天几条") },
	totalPerDay = { type = "integer", default = 200, description = t("Messages for everyone in a day", "所有人每天共几条") },
}

local function count(who: string): number
	return vicky.kv.incr(`{vicky.now().day}/{who}`, 1, { ttlMs = 86400000 })
end

-- Gives the voice message, or the reason why there is none.
local function speak(ctx: Context, text: string): Segment | string
	local config = vicky.config
	if not config.apiKey then
		return t("The operator has not set up speech.", "运维者还没有配置语音。")
	elseif text == "" or utf8.len(text) > config.maxChars then
		return t(`Give me 1 to {config.maxChars} characters.`, `请给出 1 到 {config.maxChars} 个字。`)
	elseif not ctx.isAdmin and (count(ctx.userId) > config.perDay or count("all") > config.totalPerDay) then
		return t("No more speech today.", "今天的语音次数已用完。")
	end
	local response = fetch(string.gsub(config.baseUrl, "/$", "") .. "/audio/speech", {
		method = "POST",
		headers = { Authorization = `Bearer {config.apiKey}` },
		body = { model = config.model, voice = config.voice, input = text, response_format = "mp3" },
		timeoutMs = 60000,
	})
	if not response.ok then
		console.warn(`the API answered {response.status}`)
		return t("That could not be spoken.", "没能生成语音。")
	end
	return vicky.audio(response.bytes())
end

vicky.command({
	name = "say",
	aliases = { "说" },
	description = t("Say it aloud, or quote it: /say TEXT", "读出文字或引用的消息：/say 文字"),
	execute = function(ctx: Context, text: string): Message
		return speak(ctx, if text == "" and ctx.quote then ctx.quote.text else text)
	end,
})

vicky.tool({
	name = "speak",
	description = "Send a short text as a voice message, when someone asks to hear you.",
	parameters = { type = "object", properties = { text = { type = "string" } }, required = { "text" } },
	execute = function(ctx: Context, args: { text: string }): ToolResult | string
		local spoken = speak(ctx, args.text)
		return if type(spoken) == "string" then spoken else { toAgent = "Sent.", userReply = spoken }
	end,
})
