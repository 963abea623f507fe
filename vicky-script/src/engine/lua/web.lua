-- `fetch`, its responses, forms, and the requests of routes. The prelude runs this at their first use.

local host = ...
local web = {}

local function call(path: string, ...: any): any
	return host(path, "", false, ...)
end

-- `list` has pairs of a name in lower case and a value.
local function newHeaders(list: { { string } }): any
	local headers, cookies = {}, {}
	for _, pair in list do
		local name, value = pair[1], pair[2]
		headers[name] = if headers[name] then `{headers[name]}, {value}` else value
		if name == "set-cookie" then
			table.insert(cookies, value)
		end
	end
	local methods = {}
	-- It takes its argument last, so that `headers.get(x)` and `headers:get(x)` are the same.
	function methods.get(...)
		return rawget(headers, string.lower((select(-1, ...))))
	end
	function methods.getSetCookie()
		return cookies
	end
	return setmetatable(headers, { __index = methods })
end

-- Adds the functions that read a body. `first` has arrived, and `stream` is the id of any rest.
local function withBody(owner: any, first: buffer, stream: number?): any
	local unread, whole = buffer.tostring(first), nil

	local function more(amount: string): string?
		local piece = stream and call("response.read", stream, amount)
		if not piece or amount ~= "piece" then
			stream = nil
		end
		return piece and buffer.tostring(piece)
	end

	function owner.bytes(): buffer
		if not whole then
			whole = buffer.fromstring(unread .. (more("rest") or ""))
			unread = ""
		end
		return whole
	end
	function owner.text(): string
		return call("response.text", owner.bytes(), owner.headers.get("content-type"))
	end
	function owner.json(): any
		return call("JSON.parse", owner.text())
	end
	function owner.base64(): string
		return call("vicky.base64.encode", owner.bytes())
	end
	function owner.read(): buffer?
		local piece = if unread ~= "" then unread else more("piece")
		unread = ""
		return piece and buffer.fromstring(piece)
	end
	local position = 1
	function owner.readLine(): string?
		local stop = string.find(unread, "\n", position, true)
		while not stop do
			local piece = more("piece")
			unread, position = string.sub(unread, position) .. (piece or ""), 1
			if not piece and unread == "" then
				return nil
			end
			stop = if piece then string.find(unread, "\n", 1, true) else #unread + 1
		end
		local line = string.sub(unread, position, stop - 1)
		position = stop + 1
		return (string.gsub(line, "\r$", ""))
	end
	function owner.close()
		more("nothing")
	end
	return owner
end

function web.fetch(url: string, options: any): any
	local got = call("fetch", url, options)
	local response = {
		ok = got.status >= 200 and got.status < 300,
		status = got.status,
		url = got.url,
		headers = newHeaders(got.headers),
	}
	return withBody(response, got.body, got.stream)
end

-- `onBadJson` gets the error that `json` is about to throw.
function web.newRequest(got: any, onBadJson: (string) -> ()): any
	local request = withBody({ method = "POST", query = got.query, headers = newHeaders(got.headers) }, got.body, nil)
	function request.json(): any
		local ok, result = pcall(call, "JSON.parse", request.text())
		if not ok then
			-- These words tell it from the error of any other JSON.
			local reason = `the request's body: {result}`
			onBadJson(reason)
			error(reason, 0)
		end
		return result
	end
	return request
end

function web.newForm(): any
	local form = { ["$form"] = {} }
	function form.append(...)
		local name, value, fileName = select(if (...) == form then 2 else 1, ...)
		table.insert(form["$form"], { name = name, value = value, fileName = fileName })
	end
	return form
end

return web
