-- Binds the host API to Lua. The engine runs it once, and gets back the function through which
-- the host delivers its messages. Each call runs in a coroutine, so host calls look blocking.

local native, outline = ...
local callHost, files = native.call, native.files
-- Scripts may change their own globals; these copies stay as they are.
local create, resume, yield, status = coroutine.create, coroutine.resume, coroutine.yield, coroutine.status
local isyieldable, running = coroutine.isyieldable, coroutine.running
local info, pack, unpack = debug.info, table.pack, table.unpack
local error, pcall, select, tostring, type = error, pcall, select, tostring, type

type Task = { thread: thread, call: number }

local WAIT = {}
local kept: { [number]: (...any) -> ...any } = {}
local waiters: { [number]: Task } = {}
local lastKept = 0

local function keep(fn: (...any) -> ...any): number
	lastKept += 1
	kept[lastKept] = fn
	return lastKept
end

-- Level 0 leaves the place to `blame`, which skips the frames of this file.
local function throw(message: string)
	error(message, 0)
end

local function host(path: string, token: string, keeps: boolean, ...: any): any
	local keptBefore = lastKept
	local response = callHost(path, token, if keeps then keep else nil, ...)
	local kind, value = response.kind, response.value
	if kind == "wait" then
		if not isyieldable() then
			throw(path .. " cannot wait inside a metamethod, a comparator or a gsub callback")
		end
		local ok, result = yield(WAIT, value)
		return if ok then result else throw(result)
	elseif kind == "timer" then
		return {
			interval = (...),
			cancel = function()
				host("clearTimeout", "", false, value)
			end,
		}
	elseif kind == "release" then
		kept[value] = nil
		return nil
	elseif kind == "throw" then
		for id = keptBefore + 1, lastKept do
			kept[id] = nil
		end
		throw(value)
	end
	return value
end

-- Gives a message the lists of its pictures and mentions, and each attachment its `bytes`.
local function complete(message: any): any
	if message then
		message.segments = message.segments or if message.text == "" then {} else { { type = "text", data = { text = message.text } } }
		message.images, message.mentions = {}, {}
		for _, segment in message.segments do
			local ref = segment.data.ref
			if ref then
				segment.bytes = function()
					return host("bytes", "", false, ref)
				end
			end
			if segment.type == "image" then
				table.insert(message.images, segment)
			elseif segment.type == "at" then
				table.insert(message.mentions, segment.data.qq)
			end
		end
		complete(message.quote)
	end
	return message
end

-- `ctx.reply(x)` and `ctx:reply(x)` are the same call.
local function bind(owner: any, path: string, token: string, keeps: boolean): (...any) -> any
	return function(...)
		if path == "ctx.ask" then
			return complete(host(path, token, keeps, select(if (...) == owner then 2 else 1, ...)))
		elseif (...) == owner then
			return host(path, token, keeps, select(2, ...))
		end
		return host(path, token, keeps, ...)
	end
end

local contextFunctions = {}
for _, entry in outline.functions do
	local path, keeps = entry[1], entry[2]
	local owners = string.split(path, ".")
	local name = table.remove(owners)
	if owners[1] == "ctx" then
		contextFunctions[name] = entry
	else
		local owner: any = _G
		for _, key in owners do
			owner[key] = owner[key] or {}
			owner = owner[key]
		end
		owner[name] = bind(owner, path, "", keeps)
	end
end

local co = {}
local sleep, startTask = _G.vicky.sleep, _G.coroutine.launch
-- Both take their argument last, so that `co.delay(x)` and `co:delay(x)` are the same.
function co.delay(...)
	sleep((select(-1, ...)))
end
function co.launch(...)
	local fn = select(-1, ...)
	startTask(if type(fn) == "function"
		then function()
			fn(co)
		end
		else fn)
end
_G.coroutine.launch = co.launch

local web = nil
local function loadWeb(): any
	web = web or native.loadWeb()(host)
	return web
end
_G.fetch = function(url: string, options: any): any
	return loadWeb().fetch(url, options)
end
_G.FormData = {
	new = function(): any
		return loadWeb().newForm()
	end,
}

local vicky = _G.vicky
local hears, route = vicky.hears, vicky.route
vicky.language = outline.language
-- These take their arguments so that `vicky.f(…)` and `vicky:f(…)` are the same.
local function withoutSelf(...: any): ...any
	return select(if (...) == vicky then 2 else 1, ...)
end
function vicky.hears(...)
	local pattern, fn = withoutSelf(...)
	return hears(pattern, if type(fn) == "function"
		then function(ctx: any): any
			-- The host has ruled out only what it could do quickly.
			local found = host("match", "", false, pattern, ctx.text)
			if not found then
				return nil
			end
			local match = { groups = found.groups }
			for position, text in found.captures do
				match[position - 1] = text
			end
			return fn(ctx, match)
		end
		else fn)
end
-- For the coroutine of a route, the error of a body that is no JSON. A `pcall` around the route could
-- catch it too, but other errors would then lose their line.
local badBodies: { [thread]: string } = setmetatable({}, { __mode = "k" }) :: any
function vicky.route(...)
	local name, fn, options = withoutSelf(...)
	route(name, if type(fn) == "function"
		then function(request: any): any
			local thread = running()
			return fn(loadWeb().newRequest(request, function(reason: string)
				badBodies[thread] = reason
			end))
		end
		else fn, options)
end

-- The top level may read `vicky.config` before its end, so the defaults are looked for at each read.
local config = nil
local function applySettings(settings: any, isFinal: boolean)
	local isReadable = type(settings) == "table" and pcall(host, "JSON.stringify", "", false, settings)
	for key, value in (isReadable and host("settings", "", false, settings, isFinal)) or {} do
		config[key] = value
	end
end
setmetatable(vicky, {
	__index = function(_: any, key: any): any
		if key == "config" then
			applySettings(rawget(_G, "settings"), false)
			return config
		end
		return nil
	end,
})

-- Luau reads the fields of a time as UTC, though `os.date` gives local ones. Lua reads them as local.
local utcTime, localFields = os.time, os.date
_G.os.time = function(fields: any): number?
	if not fields then
		return utcTime()
	end
	local wanted = utcTime(fields)
	local moment = wanted
	-- The second round is for a time near a change of the clocks.
	for _ = 1, if wanted then 2 else 0 do
		moment += wanted - (utcTime(localFields("*t", moment) or fields) or wanted)
	end
	return moment
end

if outline.isSimulated then
	local time, date = os.time, os.date
	_G.os.time = function(fields: any): number
		return if fields then time(fields) else host("pretendedTime", "", false) // 1000
	end
	_G.os.date = function(format: string?, moment: number?): any
		return date(format or "%c", moment or _G.os.time())
	end
	_G.math.random = function(first: number?, last: number?): number
		local chance = host("pretendedChance", "", false)
		local low, high = if last then first else 1, last or first
		return if high then low + math.floor(chance * (high - low + 1)) else chance
	end
end

local function printable(value: any): any
	local isData = type(value) == "table" and not (getmetatable(value) or {}).__tostring
	return if isData then value else tostring(value)
end
for owner, names in { [_G] = { "print", "println" }, [_G.console] = { "log", "info", "debug", "warn", "error" } } do
	for _, name in names do
		local log = owner[name]
		owner[name] = function(...)
			local values = pack(...)
			for position = 1, values.n do
				values[position] = printable(values[position])
			end
			log(unpack(values, 1, values.n))
		end
	end
end

-- A host call inside a script's own coroutine has to wait through it.
local function relay(thread: thread, ok: boolean, ...: any): (boolean, ...any)
	if ok and (...) == WAIT then
		return relay(thread, resume(thread, yield(...)))
	end
	return ok, ...
end
local function unwrap(ok: boolean, ...: any): ...any
	if not ok then
		error((...), 0)
	end
	return ...
end
_G.coroutine.resume = function(thread: thread, ...: any)
	return relay(thread, resume(thread, ...))
end
_G.coroutine.wrap = function(fn: (...any) -> ...any)
	local thread = create(fn)
	return function(...)
		return unwrap(relay(thread, resume(thread, ...)))
	end
end

local loaded: { [string]: { any } } = {}
local trail: { string } = {}
local function runFile(path: string): any
	local start = table.find(trail, path)
	if start then
		throw(`import cycle: {table.concat(trail, " -> ", start)} -> {path}`)
	end
	if not loaded[path] then
		table.insert(trail, path)
		loaded[path] = { files[path]() }
		table.remove(trail)
	end
	return loaded[path][1]
end
_G.require = function(name: string): any
	local importer = info(2, "s") or native.entry
	local path = native.resolve(importer, name)
	if path and files[path] then
		return runFile(path)
	end
	local data, reason = native.data(importer, name)
	return if reason then throw(reason) else data
end
_G.loadstring, _G.getfenv, _G.setfenv = nil, nil, nil

local function start()
	local returned = runFile(native.entry)
	if type(returned) == "function" then
		returned = { execute = returned }
	end
	local exports = {}
	for _, name in outline.exports do
		local own = if type(returned) == "table" then returned[name] else nil
		exports[name] = if own ~= nil then own else rawget(_G, name)
	end
	applySettings(if type(returned) == "table" and returned.settings then returned.settings else rawget(_G, "settings"), true)
	vicky.config = rawget(vicky, "config") or config
	host("exports", "", true, exports)
end

local function blame(task: Task, reason: any)
	local level, file, line = 0, nil, nil
	repeat
		file, line = info(task.thread, level, "sl")
		level += 1
	until file == nil or files[file]
	if type(reason) == "table" and type(reason.message) == "string" then
		reason = reason.message
	end
	local ok, text = pcall(tostring, reason)
	native.fail(task.call, if ok then text else "it threw something unreadable", file, line)
end

local function advance(task: Task, ...: any)
	local ok, first, request = resume(task.thread, ...)
	if not ok and first ~= nil and first == badBodies[task.thread] then
		ok, first = true, { status = 400, body = "the body is not valid JSON" }
	end
	if not ok then
		blame(task, first)
	elseif first == WAIT then
		waiters[request] = task
	elseif status(task.thread) ~= "dead" then
		blame(task, "coroutine.yield works only inside a coroutine of the script's own")
	else
		local finished, reason = pcall(host, "finish", "", false, task.call, first)
		if not finished then
			blame(task, reason)
		end
	end
end

local function run(call: number, fn: (...any) -> ...any, ...: any)
	advance({ thread = create(fn), call = call }, ...)
end

-- Bound on first use, so that a call pays only for the functions that it needs.
local function makeContext(context: any): any
	return setmetatable(complete(context.fields), {
		__index = function(fields: any, name: any): any
			local entry = contextFunctions[name]
			return entry and bind(fields, entry[1], context.token, entry[2])
		end,
	})
end

return function(message: any)
	local kind = message.kind
	local id = message["function"] and message["function"]["$function"]
	if kind == "start" then
		config = message.config
		run(message.call, start)
	elseif kind == "call" and message.context then
		run(message.call, kept[id], makeContext(message.context), unpack(message.arguments))
	elseif kind == "call" then
		run(message.call, kept[id], unpack(message.arguments))
	elseif kind == "fire" then
		local fn = kept[id]
		kept[id] = if message.last then nil else fn
		run(message.call, function()
			fn()
		end)
	elseif kind == "forget" then
		for _, request in message.requests do
			waiters[request] = nil
		end
		for _, fn in message.functions do
			kept[fn["$function"]] = nil
		end
	elseif waiters[message.request] then
		local task = waiters[message.request]
		waiters[message.request] = nil
		advance(task, kind == "resolve", if kind == "resolve" then message.value else message.message)
	end
end
