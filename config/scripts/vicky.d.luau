-- Generated from Vicky's host API; `vicky init` renews it.

export type Context = {
	--- Who speaks.
	userId: string,
	--- What they call themselves. Do not trust it.
	userName: string,
	--- Empty outside a group.
	groupId: string,
	--- Such as `group:300` or `private:20002`.
	conversationId: string,
	--- Whether they are one of the bot's admins.
	isAdmin: boolean,
	--- Their text, in which an @ reads `@20002` and a picture `[image]`.
	message: string,
	--- For a `reply` segment. It may be empty.
	messageId: string,
	--- Sends to this chat, also after the call is over.
	reply: (message: Message) -> (),
	--- Asks, and gives this person's next message here, or null if none comes. The wait does not count against the call.
	prompt: (message: Message, options: PromptOptions?) -> string | nil,
	--- Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`.
	sendGroupMessage: (id: Id, message: Message) -> (),
	--- Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`.
	sendMessage: (id: Id, message: Message) -> (),
	--- Runs `fn` again and again.
	setTimer: (ms: number, fn: Task) -> Timer,
	--- Calls a tool as this person, and gives its `toAgent`.
	callTool: (name: string, args: { [string]: any }?) -> string,
}

export type Id = string | number

export type Part = string | Segment

export type Message = Part | { Part }

export type Segment = {
	--- `text`, `at`, `image`, `face` or `reply`.
	type: string,
	--- In that order: `text`, `qq`, `file` (`https://…` or `base64://…`), `id`, `id`.
	data: { [string]: Id },
}

export type PromptOptions = {
	--- Default: one minute. At most ten.
	timeoutMs: number?,
}

export type Role = "member" | "admin"

export type Tool = {
	--- 1 to 64 ASCII letters, digits, `_` and `-`.
	name: string,
	--- What the model is told.
	description: string?,
	--- A JSON Schema of type `object`.
	parameters: { [string]: any }?,
	--- Who may use it. Default: `member`.
	role: Role?,
	--- Whether a call may need `/approve`.
	risky: boolean?,
	--- Returns a `ToolResult`, or any other value as `toAgent`.
	execute: ToolFunction,
}

export type ToolFunction = (ctx: Context, args: any) -> ...any

export type ToolResult = {
	--- Goes to the model.
	toAgent: any?,
	--- Goes to the chat at once, in every mode.
	userReply: string?,
	--- Ends the turn after this step.
	endTurn: boolean?,
}

export type Command = {
	--- One word, in any script.
	name: string,
	--- More names.
	aliases: { string }?,
	--- Shown by `/help`.
	description: string?,
	--- Who may use it. Default: `member`.
	role: Role?,
	--- A returned `Message` is the reply.
	execute: CommandFunction,
}

export type CommandFunction = (ctx: Context, text: string) -> ...any

export type EventName = "message" | "notice" | "request" | "beforeTurn" | "beforeTool" | "afterTool" | "beforeSend" | "afterTurn" | "beforeNewSession" | "beforeFork" | "beforeCompact"

export type Hook = (ctx: Context, event: any) -> ...any

export type Mode = {
	--- Not that of another mode.
	name: string,
	--- Default: true.
	toolsEnabled: boolean?,
	--- Whether people see the model's text. Default: true.
	emitAgentText: boolean?,
	--- What the model is told about its output.
	instructions: string?,
}

export type Task = () -> ...any

export type Timer = {
	--- Stops it.
	cancel: Task,
}

export type Job = (co: Coroutine) -> ...any

export type Coroutine = {
	--- Pauses this task alone. It needs no `await`.
	delay: Delay,
	--- Starts another task.
	launch: Launch,
}

export type Delay = (ms: number) -> ()

export type Launch = (fn: Job) -> ()

export type Now = {
	--- Such as `2026-01-31`.
	date: string,
	--- Such as `08:30:00`.
	time: string,
	--- 0 is Sunday.
	weekday: number,
	--- Days since 1970, so yesterday is one less.
	day: number,
	--- Milliseconds since 1970.
	ms: number,
}

export type Entry = {
	--- Its key.
	key: string,
	--- Its value.
	value: any,
}

export type Owner = {
	--- As in `ctx`.
	conversationId: string,
	--- The entry is erased when this person sends `/forget all` there.
	userId: string,
	--- It is also erased when this message of theirs is forgotten or taken back.
	messageId: string?,
}

export type Permissions = {
	--- Hosts for `fetch`: `example.com`, `*.example.com` or `*`, with an optional `:PORT`. A wildcard never covers local or private addresses.
	net: { string }?,
	--- For `vicky.llm`.
	llm: boolean?,
	--- Actions for `vicky.onebot`.
	onebot: { string }?,
	--- For `vicky.fs`.
	fs: boolean?,
	--- Names for `callTool`.
	tools: { string }?,
	--- Only if written through chat: events for `vicky.on`.
	hooks: { EventName }?,
	--- Only if written through chat: for sending to other chats.
	send: boolean?,
	--- Only if written through chat: functions that an embedding program has put under `vicky.host`.
	host: { string }?,
}

export type FetchOptions = {
	--- Default: `GET`.
	method: string?,
	--- They do not follow a redirect to another server.
	headers: { [string]: string }?,
	--- Text, or a value to send as JSON.
	body: any?,
}

export type FetchResponse = {
	--- Whether the status is 2xx.
	ok: boolean,
	--- The HTTP status.
	status: number,
	--- After redirects.
	url: string,
	--- The response's headers.
	headers: FetchHeaders,
	--- The body, read as UTF-8.
	text: ReadText,
	--- The body, parsed.
	json: ReadJson,
	--- The body's bytes, as for an `image` segment.
	base64: ReadText,
}

export type FetchHeaders = {
	--- One header, in any letter case.
	get: GetHeader,
}

export type GetHeader = (name: string) -> string | nil

export type ReadText = () -> string

export type ReadJson = () -> any

export type LlmOptions = {
	--- A system prompt.
	system: string?,
}

export type Algorithm = "md5" | "sha1" | "sha256" | "sha512"

export type UrlParts = {
	--- All of it.
	href: string,
	--- `https://example.com:8443`
	origin: string,
	--- `https:`
	protocol: string,
	--- Before the `@`.
	username: string,
	--- Before the `@`.
	password: string,
	--- `example.com:8443`
	host: string,
	--- `example.com`
	hostname: string,
	--- `8443`
	port: string,
	--- `/a/b`
	pathname: string,
	--- `?q=1`
	search: string,
	--- `#top`
	hash: string,
}

--- Runs `fn` once.
declare setTimeout: (fn: Task, ms: number?) -> number

--- Runs `fn` again and again.
declare setInterval: (fn: Task, ms: number?) -> number

--- Cancels a timeout.
declare clearTimeout: (id: number?) -> ()

--- Cancels an interval.
declare clearInterval: (id: number?) -> ()

--- An HTTP request to a host in `net`. It gets 15 s and 2 MB.
declare fetch: (url: string, options: FetchOptions?) -> FetchResponse

--- Writes to the log.
declare println: (...any) -> ()

--- Makes text fit for a URL.
declare encodeURIComponent: (text: string) -> string

--- Undoes that.
declare decodeURIComponent: (text: string) -> string

declare vicky: {
	--- `scripts.settings.NAME` from the operator's settings.
	config: { [string]: any },
	--- Functions of an embedding program, if it has any.
	host: { [string]: any },
	--- Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`.
	sendGroupMessage: (id: Id, message: Message) -> (),
	--- Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`.
	sendMessage: (id: Id, message: Message) -> (),
	--- Adds a tool for the model.
	tool: (tool: Tool) -> (),
	--- Adds `/name text` for people.
	command: (command: Command) -> (),
	--- Adds a hook.
	on: (event: EventName, hook: Hook) -> (),
	--- Adds a mode, which the `mode` setting can then name.
	mode: (mode: Mode) -> (),
	--- Runs `fn` on a crontab schedule, such as `30 8 * * 1-5`, in the configured zone.
	cron: (schedule: string, fn: Task) -> Timer,
	--- Waits.
	sleep: (ms: number) -> (),
	--- The time in the configured zone.
	now: () -> Now,
	--- Asks the model once, with no history and no tools.
	llm: (prompt: string, options: LlmOptions?) -> string,
	--- Runs a OneBot action, and gives its `data`.
	onebot: (action: string, params: { [string]: any }?) -> any,
	--- The same, as the person whose call is running. While members' calls run beside an admin's, it has a member's rights. It throws while different people's calls await one promise.
	callTool: (name: string, args: { [string]: any }?) -> string,
	--- A hash, in hex.
	hash: (algorithm: Algorithm, text: string) -> string,
	--- An HMAC, in hex.
	hmac: (algorithm: Algorithm, key: string, text: string) -> string,
	kv: {
		--- The value, or null.
		get: (key: Id) -> any,
		--- Stores any JSON value. Null deletes. Name an `owner` for whatever holds a person's words or name.
		set: (key: Id, value: any, owner: Owner?) -> (),
		--- Removes a key.
		delete: (key: Id) -> (),
		--- The entries whose keys start with `prefix`, sorted by key.
		list: (prefix: string?) -> { Entry },
		--- Adds 1, or `by`, in one step, and gives the sum.
		incr: (key: Id, by: number?) -> number,
	},
	fs: {
		--- A file's text, or null.
		read: (path: string) -> string | nil,
		--- Replaces a file, and makes its folders.
		write: (path: string, text: string) -> (),
		--- Adds to a file.
		append: (path: string, text: string) -> (),
		--- Removes a file or an empty folder.
		delete: (path: string) -> (),
		--- The names in a folder, sorted. A folder's ends in `/`.
		list: (path: string?) -> { string },
	},
	base64: {
		--- Text as UTF-8 in base64.
		encode: (text: string) -> string,
		--- Undoes that.
		decode: (text: string) -> string,
	},
}

declare coroutine: typeof(coroutine) & {
	--- Starts a background task, which may outlast the call.
	launch: (fn: Job) -> (),
}

declare console: {
	--- Writes to the log.
	log: (...any) -> (),
	--- Writes to the log.
	info: (...any) -> (),
	--- Writes to the log if `debug` is set.
	debug: (...any) -> (),
	--- Logs a warning.
	warn: (...any) -> (),
	--- Logs an error.
	error: (...any) -> (),
}

declare JSON: {
	--- A value as JSON.
	stringify: (value: any) -> string,
	--- JSON as a value.
	parse: (text: string) -> ...any,
}

declare URL: {
	--- The parts of a URL, or null.
	parse: (url: string, base: string?) -> UrlParts | nil,
}

declare crypto: {
	--- A random UUID.
	randomUUID: () -> string,
}
