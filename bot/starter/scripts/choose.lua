-- Settles an argument: `/choose 火锅 烧烤`, or the `choose` tool for the model.

name = "choose"
description = "Pick one of several options at random."
parameters = {
	type = "object",
	properties = { options = { type = "array", items = { type = "string" }, minItems = 2 } },
	required = { "options" },
}

local function pick(options: { string }): string
	return options[math.random(#options)]
end

function execute(_ctx, args: { options: { string } }): string
	return pick(args.options)
end

vicky.command({
	name = "choose",
	description = "随机选一个 / Pick one: /choose A B C",
	execute = function(_ctx, text: string): string
		-- Lua's patterns see bytes, so each Chinese separator is replaced on its own.
		text = text:gsub("，", ","):gsub("、", ","):gsub("\u{3000}", " ")
		local options = {}
		for option in text:gmatch(if text:find(",") then "[^,]+" else "[^ \t\n]+") do
			-- The usual "^ *(.-) *$" takes seconds on a long run of spaces.
			local first = option:find("[^ ]")
			if first then
				table.insert(options, option:match(".*[^ ]", first))
			end
		end
		return if #options < 2 then "/choose A B C" else `👉 {pick(options)}`
	end,
})
