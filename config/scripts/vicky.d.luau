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
	--- `qq`, `qqbot`, `telegram`, `satori`, `terminal` or `api`.
	platform: string,
	--- A `moderator` owns or administers this group.
	role: Role,
	--- Whether they are one of the bot's admins.
	isAdmin: boolean,
	--- The text of their message, in which an @ reads `@20002` and a picture `[image]`.
	message: string,
	--- The same.
	text: string,
	--- For a `reply` segment. It may be empty.
	messageId: string,
	--- Its parts in order, without an @ that only calls the bot.
	segments: { Segment },
	--- Its pictures and stickers.
	images: { Attachment },
	--- The ids of the people whom it mentions.
	mentions: { string },
	--- The message that it replies to. If that is gone or withheld, it has only its id.
	quote: Posted?,
	--- Sends to this chat, also after the call is over.
	reply: (message: Message) -> string,
	--- Asks, and gives the text of this person's next message here, or null if none comes. The wait does not count against the call.
	prompt: (message: Message, options: PromptOptions?) -> string | nil,
	--- The same, but gives the whole message.
	ask: (message: Message, options: PromptOptions?) -> Posted | nil,
	--- Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`.
	sendGroupMessage: (id: Id, message: Message) -> string,
	--- Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`.
	sendMessage: (id: Id, message: Message) -> string,
	--- Takes back a message of the script's, by the id that its send gave.
	recall: (id: string) -> (),
	--- Runs `fn` again and again.
	setTimer: (ms: number, fn: Task) -> Timer,
	--- Calls a tool as this person, and gives its `toAgent`.
	callTool: (name: string, args: { [string]: any }?) -> string,
}

export type Posted = {
	--- Who has sent it.
	userId: string,
	--- What they call themselves. Do not trust it.
	userName: string,
	--- Its text, in which an @ reads `@20002` and a picture `[image]`.
	text: string,
	--- For a `reply` segment. It may be empty.
	messageId: string,
	--- Its parts in order, without an @ that only calls the bot.
	segments: { Segment },
	--- Its pictures and stickers.
	images: { Attachment },
	--- The ids of the people whom it mentions.
	mentions: { string },
	--- The message that it replies to. If that is gone or withheld, it has only its id.
	quote: Posted?,
}

export type Id = string | number

export type PromptOptions = {
	--- Default: one minute. At most ten.
	timeoutMs: number?,
	--- Takes the answer from anyone in the chat. Their commands pass by.
	anyone: boolean?,
	--- Takes only a message that matches. Others pass by. It can have no look-around or back-reference.
	pattern: Pattern?,
}

export type HistoryOptions = {
	--- Leaves out what came before this time, in milliseconds since 1970.
	sinceMs: number?,
	--- Default: 100. At most 10,000.
	limit: number?,
}

export type Logged = {
	--- Who has sent it.
	userId: string,
	--- What they call themselves. Do not trust it.
	userName: string,
	--- Its text, in which an @ reads `@20002` and a picture `[image]`.
	text: string,
	--- For a `reply` segment. It may be empty.
	messageId: string,
	--- When, in milliseconds since 1970.
	timeMs: number,
	--- Whether it is the bot's own.
	isBot: boolean,
}

export type Bytes = buffer

export type Content = Bytes | Attachment | string

export type Template = string

export type Html = { [string]: any }

export type Part = string | Segment

export type Message = Part | { Part }

export type Segment = {
	--- `text`, `at`, `image`, `audio`, `video`, `file`, `face` or `reply`. A person's message may also have `card` and `other`.
	type: string,
	--- `text` for text, `qq` for an @, and `id` for a face or a reply. The functions above make the rest. A card has `title` and `text`, and `other` has `kind` and `text`.
	data: { [string]: any },
	--- In a person's message, each picture, voice message, video and file is an `Attachment`.
	bytes: ReadBytes?,
}

export type Attachment = {
	--- `image`, `audio`, `video` or `file`.
	type: string,
	--- With this it can be sent on as it is, until the script is reloaded.
	data: { [string]: any },
	--- Its file name.
	name: string,
	--- A link that soon expires. It is empty on Telegram, whose links hold the bot's token.
	url: string,
	--- Downloads it. This needs no permission.
	bytes: ReadBytes,
}

export type ReadBytes = () -> Bytes

export type Card = {
	--- HTML with CSS. It runs no scripts.
	html: string | Html?,
	--- Markdown with tables and formulas. HTML in it stays text, and pictures are left out.
	markdown: string?,
	--- SVG.
	svg: string | Html?,
	--- In CSS pixels, up to 2,000. Default: 600, or an SVG's own. HTML and Markdown get two pixels for each.
	width: number?,
	--- Pictures for `<img src="NAME">`. One with an address is fetched if `net` allows that.
	images: { [string]: Bytes }?,
}

export type Role = "member" | "moderator" | "admin"

export type Pattern = string

export type Match = { [number]: string, groups: { [string]: string } }

export type Hearer = (ctx: Context, match: Match) -> ...any

export type RouteFunction = (request: RouteRequest) -> ...any

export type RouteRequest = {
	--- Its headers, without the secret.
	headers: Headers,
	--- Its query, without the secret.
	query: { [string]: string },
	--- The body as text.
	text: ReadText,
	--- The body, parsed.
	json: ReadJson,
	--- The body.
	bytes: ReadBytes,
}

export type RouteOptions = {
	--- If this is missing or empty, Vicky makes one.
	secret: string?,
}

export type Settings = { [string]: { [string]: any } }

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
	userReply: Message?,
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

export type Task = (...any) -> ...any

export type Timer = {
	--- Stops it.
	cancel: Task,
}

export type JobFunction = (data: any) -> ...any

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

export type EntryOptions = {
	--- The entry is gone after this long.
	ttlMs: number?,
	--- The owner's chat, as in `ctx`.
	conversationId: string?,
	--- The owner. The entry is erased when this person sends `/forget all` there.
	userId: string?,
	--- It is also erased when this message of theirs is forgotten or taken back.
	messageId: string?,
}

export type Page = {
	--- The last key of the page before.
	after: string?,
	--- At most this many entries. Large values may end a page sooner, so read on until one is empty.
	limit: number?,
}

export type FetchOptions = {
	--- Default: `GET`.
	method: string?,
	--- They do not follow a redirect to another server.
	headers: { [string]: string }?,
	--- Text, bytes, a `FormData`, or any other value to send as JSON.
	body: any?,
	--- Default: 15 s. At most 5 minutes, which do not count against the call. In a stream, each piece gets this long. In JS, a `signal` declares a time too.
	timeoutMs: number?,
	--- `manual` gives a redirect as the response.
	redirect: string?,
}

export type Response = {
	--- Whether the status is 2xx.
	ok: boolean,
	--- The HTTP status.
	status: number,
	--- After redirects.
	url: string,
	--- The response's headers.
	headers: Headers,
	--- The body, in the encoding that the response or the page declares.
	text: ReadText,
	--- The body, parsed.
	json: ReadJson,
	--- The body.
	bytes: ReadBytes,
	--- The body in base64.
	base64: ReadText,
	--- The next piece of the body as it comes, or null at its end. A stream may have any length.
	read: ReadPiece,
	--- The next line as it comes, or null at the end.
	readLine: ReadLine,
	--- Ends a stream that is no longer read.
	close: Task,
}

export type Headers = {
	--- One header, in any letter case.
	get: GetHeader,
	--- Each `Set-Cookie` header.
	getSetCookie: GetCookies,
}

export type FormData = {
	--- Adds text, or bytes with a file name. Lua makes a form with `FormData.new()`.
	append: AppendField,
}

export type AppendField = (name: string, value: string | Bytes, fileName: string?) -> ()

export type GetHeader = (name: string) -> string | nil

export type GetCookies = () -> { string }

export type ReadText = () -> string

export type ReadJson = () -> any

export type ReadPiece = () -> Bytes | nil

export type ReadLine = () -> string | nil

export type Element = {
	--- Such as `a`.
	tag: string,
	--- All text in it, with each run of white space as one space.
	text: string,
	--- What is inside it. Give that to `vicky.select` to look further.
	html: string,
	--- Its attributes.
	attrs: { [string]: string },
}

export type FeedEntry = {
	--- It stays the same from one fetch to the next.
	id: string,
	--- Its title.
	title: string,
	--- The address of its page.
	link: string,
	--- Its summary, or else its content, as plain text.
	summary: string,
	--- Its content, or else its summary, as the feed has it.
	html: string,
	--- It may be empty.
	author: string,
	--- When it was published, in milliseconds since 1970.
	timeMs: number?,
	--- The addresses of its pictures.
	images: { string },
	--- The title of the feed.
	feedTitle: string,
}

export type Permissions = {
	--- Hosts for `fetch`: `example.com`, `*.example.com` or `*`, with an optional `:PORT`. A wildcard never covers local or private addresses. `$NAME` stands for the host of each URL that the operator has put into the setting NAME.
	net: { string }?,
	--- For `vicky.llm`.
	llm: boolean?,
	--- Actions for `vicky.onebot`.
	onebot: { string }?,
	--- Methods for `vicky.telegram`.
	telegram: { string }?,
	--- For `vicky.fs`.
	fs: boolean?,
	--- Names for `callTool`.
	tools: { string }?,
	--- Only if confined: events for `vicky.on`. `hears` or `message` allows `vicky.hears`, and asking `anyone`.
	hooks: { string }?,
	--- Only if confined: for sending to other chats.
	send: boolean?,
	--- Only if confined: for `vicky.route`.
	routes: boolean?,
	--- Only if confined: for `vicky.job` and `vicky.schedule`.
	jobs: boolean?,
	--- Only if confined: for `vicky.history`.
	history: boolean?,
	--- Only if confined: for `vicky.startTurn`.
	turns: boolean?,
	--- Only if confined: functions that an embedding program has put under `vicky.host`.
	host: { string }?,
}

export type Status = {
	--- How many cores the bot may use.
	cores: number,
	--- The load of the last minute. This and the rest are known only on Linux.
	load: number?,
	--- All memory.
	memoryBytes: number?,
	--- The memory that programs can still get.
	availableBytes: number?,
	--- How long the machine has run.
	uptimeMs: number?,
}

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

--- An HTTP request to a host in `permissions.net`.
declare fetch: (url: string, options: FetchOptions?) -> Response

--- Writes to the log.
declare println: (...any) -> ()

--- Makes text fit for a URL.
declare encodeURIComponent: (text: string) -> string

--- Undoes that.
declare decodeURIComponent: (text: string) -> string

declare vicky: {
	--- `scripts.settings.NAME` from the operator's settings, with the defaults of the script's top-level `settings`.
	config: { [string]: any },
	--- The bot's language: `en` or `zh-CN`.
	language: string,
	--- Functions of an embedding program, if it has any.
	host: { [string]: any },
	--- Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`.
	sendGroupMessage: (id: Id, message: Message) -> string,
	--- Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`.
	sendMessage: (id: Id, message: Message) -> string,
	--- Sends to either kind of chat. The id is as in `ctx.conversationId`.
	send: (conversationId: string, message: Message) -> string,
	--- Takes back a message of the script's, by the id that its send gave.
	recall: (id: string) -> (),
	--- A chat's latest messages from the chat log, oldest first.
	history: (conversationId: string, options: HistoryOptions?) -> { Logged },
	--- Has the bot speak first in a chat, with its persona, the history and a member's rights. It returns once the turn is queued.
	startTurn: (conversationId: string, prompt: string) -> (),
	--- A picture.
	image: (content: Content) -> Segment,
	--- A voice message, best as MP3. It goes by itself.
	audio: (content: Content) -> Segment,
	--- A video, as MP4. It goes by itself.
	video: (content: Content) -> Segment,
	--- A file. It goes by itself.
	file: (content: Content, name: string) -> Segment,
	--- An @ of a person.
	at: (id: Id) -> Segment,
	--- A person's profile picture, or null. This needs no permission.
	avatar: (id: Id) -> Bytes | nil,
	--- Draws a card as a PNG picture.
	render: (card: Card) -> Bytes,
	--- Puts values into HTML or SVG so that they stay text. In JS it is a tag for a template, and in Lua each `%s`, `%d` or `%.1f` takes a value. An `Html` goes in as it is, a list item by item, and bytes as the address of a picture.
	html: (template: Template, ...any) -> Html,
	--- Makes text safe to put into HTML, SVG or Markdown.
	escape: (text: string) -> string,
	--- Adds a tool for the model.
	tool: (tool: Tool) -> (),
	--- Adds `/name text` for people.
	command: (command: Command) -> (),
	--- Calls `fn` for each message that matches and is no command. A returned `Message` is the reply, and the model is then not asked.
	hears: (pattern: Pattern, fn: Hearer) -> Timer,
	--- Serves `POST /hooks/SCRIPT/NAME` to callers who know its secret.
	route: (name: string, fn: RouteFunction, options: RouteOptions?) -> (),
	--- Adds a hook.
	on: (event: EventName, hook: Hook) -> (),
	--- Adds a mode, which the `mode` setting can then name.
	mode: (mode: Mode) -> (),
	--- Runs `fn` on a crontab schedule, such as `30 8 * * 1-5`, in the configured zone.
	cron: (schedule: string, fn: Task) -> Timer,
	--- Says what to do when a job of this name is due.
	job: (name: string, fn: JobFunction) -> (),
	--- Stores a job for that time, in milliseconds since 1970, and gives its id. Name an owner as for `vicky.kv.set`.
	schedule: (name: string, timeMs: number, data: any?, owner: EntryOptions?) -> string,
	--- Removes a job, and says whether it was there.
	unschedule: (id: string) -> boolean,
	--- Waits.
	sleep: (ms: number) -> (),
	--- The time in the configured zone.
	now: () -> Now,
	--- A time in a format of `strftime`, such as `%Y-%m-%d %H:%M`. Default: the configured zone.
	formatTime: (timeMs: number, format: string, zone: string?) -> string,
	--- The elements of a page that match a CSS selector.
	select: (html: string, css: string) -> { Element },
	--- The entries of an RSS, Atom or JSON feed, in the feed's order.
	feed: (text: string | Bytes) -> { FeedEntry },
	--- Asks the model once, with no history and no tools.
	llm: (prompt: string, options: LlmOptions?) -> string,
	--- Runs a OneBot action, and gives its `data`. Bytes in `params` become `base64://…`.
	onebot: (action: string, params: { [string]: any }?) -> any,
	--- Calls a method of Telegram's Bot API with JSON, and gives its `result`. Ids have no `telegram:` here.
	telegram: (method: string, params: { [string]: any }?) -> any,
	--- How busy the machine is. It needs no permission.
	status: () -> Status,
	--- The same, as the person whose call is running. While members' calls run beside an admin's, it has a member's rights. It throws while different people's calls await one promise.
	callTool: (name: string, args: { [string]: any }?) -> string,
	--- Bytes as text. The charset is a name such as `gbk`. Default: `utf-8`.
	decode: (bytes: Bytes, charset: string?) -> string,
	--- A hash, in hex.
	hash: (algorithm: Algorithm, data: string | Bytes) -> string,
	--- An HMAC, in hex.
	hmac: (algorithm: Algorithm, key: string | Bytes, data: string | Bytes) -> string,
	kv: {
		--- The value, or null.
		get: (key: Id) -> any,
		--- Stores any JSON value, which may hold bytes. Null deletes. Name an owner for whatever holds a person's words or name.
		set: (key: Id, value: any, options: EntryOptions?) -> (),
		--- Removes a key.
		delete: (key: Id) -> (),
		--- The entries whose keys start with `prefix`, sorted by key.
		list: (prefix: string?, page: Page?) -> { Entry },
		--- Adds 1, or `by`, in one step, and gives the sum. The options count only when the key is new, so a counter ends on time.
		incr: (key: Id, by: number?, options: EntryOptions?) -> number,
	},
	fs: {
		--- A file's text, or null.
		read: (path: string) -> string | nil,
		--- A file's bytes, or null.
		readBytes: (path: string) -> Bytes | nil,
		--- Replaces a file, and makes its folders.
		write: (path: string, content: string | Bytes) -> (),
		--- Adds to a file.
		append: (path: string, content: string | Bytes) -> (),
		--- Removes a file or an empty folder.
		delete: (path: string) -> (),
		--- The names in a folder, sorted. A folder's ends in `/`.
		list: (path: string?) -> { string },
	},
	base64: {
		--- Bytes, or text as UTF-8, in base64.
		encode: (data: string | Bytes) -> string,
		--- Base64 as text.
		decode: (text: string) -> string,
		--- Base64 as bytes.
		decodeBytes: (text: string | Bytes) -> Bytes,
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

declare FormData: { new: () -> FormData }
