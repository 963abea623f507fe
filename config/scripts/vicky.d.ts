// Generated from Vicky's host API; `vicky init` renews it.

interface Context {
  /** Who speaks. */
  userId: string;
  /** What they call themselves. Do not trust it. */
  userName: string;
  /** Empty outside a group. */
  groupId: string;
  /** Such as `group:300` or `private:20002`. */
  conversationId: string;
  /** `qq`, `qqbot`, `telegram`, `satori`, `terminal` or `api`. */
  platform: string;
  /** A `moderator` owns or administers this group. */
  role: Role;
  /** Whether they are one of the bot's admins. */
  isAdmin: boolean;
  /** The text of their message, in which an @ reads `@20002` and a picture `[image]`. */
  message: string;
  /** The same. */
  text: string;
  /** For a `reply` segment. It may be empty. */
  messageId: string;
  /** Its parts in order, without an @ that only calls the bot. */
  segments: Segment[];
  /** Its pictures and stickers. */
  images: Attachment[];
  /** The ids of the people whom it mentions. */
  mentions: string[];
  /** The message that it replies to. If that is gone or withheld, it has only its id. */
  quote?: Posted;
  /** Sends to this chat, also after the call is over. */
  reply(message: Message): Promise<string>;
  /** Asks, and gives the text of this person's next message here, or null if none comes. The wait does not count against the call. */
  prompt(message: Message, options?: PromptOptions): Promise<string | null>;
  /** The same, but gives the whole message. */
  ask(message: Message, options?: PromptOptions): Promise<Posted | null>;
  /** Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`. */
  sendGroupMessage(id: Id, message: Message): Promise<string>;
  /** Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`. */
  sendMessage(id: Id, message: Message): Promise<string>;
  /** Takes back a message of the script's, by the id that its send gave. */
  recall(id: string): Promise<void>;
  /** Runs `fn` again and again. */
  setTimer(ms: number, fn: Task): Timer;
  /** Calls a tool as this person, and gives its `toAgent`. */
  callTool(name: string, args?: Record<string, any>): Promise<string>;
}

interface Posted {
  /** Who has sent it. */
  userId: string;
  /** What they call themselves. Do not trust it. */
  userName: string;
  /** Its text, in which an @ reads `@20002` and a picture `[image]`. */
  text: string;
  /** For a `reply` segment. It may be empty. */
  messageId: string;
  /** Its parts in order, without an @ that only calls the bot. */
  segments: Segment[];
  /** Its pictures and stickers. */
  images: Attachment[];
  /** The ids of the people whom it mentions. */
  mentions: string[];
  /** The message that it replies to. If that is gone or withheld, it has only its id. */
  quote?: Posted;
}

type Id = string | number;

interface PromptOptions {
  /** Default: one minute. At most ten. */
  timeoutMs?: number;
  /** Takes the answer from anyone in the chat. Their commands pass by. */
  anyone?: boolean;
  /** Takes only a message that matches. Others pass by. It can have no look-around or back-reference. */
  pattern?: Pattern;
}

interface HistoryOptions {
  /** Leaves out what came before this time, in milliseconds since 1970. */
  sinceMs?: number;
  /** Default: 100. At most 10,000. */
  limit?: number;
}

interface Logged {
  /** Who has sent it. */
  userId: string;
  /** What they call themselves. Do not trust it. */
  userName: string;
  /** Its text, in which an @ reads `@20002` and a picture `[image]`. */
  text: string;
  /** For a `reply` segment. It may be empty. */
  messageId: string;
  /** When, in milliseconds since 1970. */
  timeMs: number;
  /** Whether it is the bot's own. */
  isBot: boolean;
}

type Bytes = Uint8Array;

type Content = Bytes | ArrayBuffer | Blob | Attachment | string;

type Template = TemplateStringsArray | string;

type Html = { readonly $html: string };

type Part = string | Segment;

type Message = Part | Part[];

interface Segment {
  /** `text`, `at`, `image`, `audio`, `video`, `file`, `face` or `reply`. A person's message may also have `card` and `other`. */
  type: string;
  /** `text` for text, `qq` for an @, and `id` for a face or a reply. The functions above make the rest. A card has `title` and `text`, and `other` has `kind` and `text`. */
  data: Record<string, any>;
  /** In a person's message, each picture, voice message, video and file is an `Attachment`. */
  bytes?: ReadBytes;
}

interface Attachment {
  /** `image`, `audio`, `video` or `file`. */
  type: string;
  /** With this it can be sent on as it is, until the script is reloaded. */
  data: Record<string, any>;
  /** Its file name. */
  name: string;
  /** A link that soon expires. It is empty on Telegram, whose links hold the bot's token. */
  url: string;
  /** Downloads it. This needs no permission. */
  bytes: ReadBytes;
}

type ReadBytes = () => Promise<Bytes>;

interface Card {
  /** HTML with CSS. It runs no scripts. */
  html?: string | Html;
  /** Markdown with tables and formulas. HTML in it stays text, and pictures are left out. */
  markdown?: string;
  /** SVG. */
  svg?: string | Html;
  /** In CSS pixels, up to 2,000. Default: 600, or an SVG's own. HTML and Markdown get two pixels for each. */
  width?: number;
  /** Pictures for `<img src="NAME">`. One with an address is fetched if `net` allows that. */
  images?: Record<string, Bytes>;
}

type Role = "member" | "moderator" | "admin";

type Pattern = RegExp | string;

type Match = RegExpExecArray;

type Hearer = (ctx: Context, match: Match) => any;

type RouteFunction = (request: RouteRequest) => any;

interface RouteRequest {
  /** Its headers, without the secret. */
  headers: Headers;
  /** Its query, without the secret. */
  query: Record<string, string>;
  /** The body as text. */
  text: ReadText;
  /** The body, parsed. */
  json: ReadJson;
  /** The body. */
  bytes: ReadBytes;
}

interface RouteOptions {
  /** If this is missing or empty, Vicky makes one. */
  secret?: string;
}

type Settings = Record<string, Record<string, any>>;

interface Tool {
  /** 1 to 64 ASCII letters, digits, `_` and `-`. */
  name: string;
  /** What the model is told. */
  description?: string;
  /** A JSON Schema of type `object`. */
  parameters?: Record<string, any>;
  /** Who may use it. Default: `member`. */
  role?: Role;
  /** Whether a call may need `/approve`. */
  risky?: boolean;
  /** Returns a `ToolResult`, or any other value as `toAgent`. */
  execute: ToolFunction;
}

type ToolFunction = (ctx: Context, args: any) => any;

interface ToolResult {
  /** Goes to the model. */
  toAgent?: any;
  /** Goes to the chat at once, in every mode. */
  userReply?: Message;
  /** Ends the turn after this step. */
  endTurn?: boolean;
}

interface Command {
  /** One word, in any script. */
  name: string;
  /** More names. */
  aliases?: string[];
  /** Shown by `/help`. */
  description?: string;
  /** Who may use it. Default: `member`. */
  role?: Role;
  /** A returned `Message` is the reply. */
  execute: CommandFunction;
}

type CommandFunction = (ctx: Context, text: string) => any;

type EventName = "message" | "notice" | "request" | "beforeTurn" | "beforeTool" | "afterTool" | "beforeSend" | "afterTurn" | "beforeNewSession" | "beforeFork" | "beforeCompact";

type Hook = (ctx: Context, event: any) => any;

interface Mode {
  /** Not that of another mode. */
  name: string;
  /** Default: true. */
  toolsEnabled?: boolean;
  /** Whether people see the model's text. Default: true. */
  emitAgentText?: boolean;
  /** What the model is told about its output. */
  instructions?: string;
}

type Task = (...args: any[]) => any;

interface Timer {
  /** Stops it. */
  cancel: Task;
}

type JobFunction = (data: any) => any;

type Job = (co: Coroutine) => any;

interface Coroutine {
  /** Pauses this task alone. It needs no `await`. */
  delay: Delay;
  /** Starts another task. */
  launch: Launch;
}

type Delay = (ms: number) => Promise<void>;

type Launch = (fn: Job) => void;

interface Now {
  /** Such as `2026-01-31`. */
  date: string;
  /** Such as `08:30:00`. */
  time: string;
  /** 0 is Sunday. */
  weekday: number;
  /** Days since 1970, so yesterday is one less. */
  day: number;
  /** Milliseconds since 1970. */
  ms: number;
}

interface Entry {
  /** Its key. */
  key: string;
  /** Its value. */
  value: any;
}

interface EntryOptions {
  /** The entry is gone after this long. */
  ttlMs?: number;
  /** The owner's chat, as in `ctx`. */
  conversationId?: string;
  /** The owner. The entry is erased when this person sends `/forget all` there. */
  userId?: string;
  /** It is also erased when this message of theirs is forgotten or taken back. */
  messageId?: string;
}

interface Page {
  /** The last key of the page before. */
  after?: string;
  /** At most this many entries. Large values may end a page sooner, so read on until one is empty. */
  limit?: number;
}

type AppendField = (name: string, value: string | Bytes, fileName?: string) => void;

type GetHeader = (name: string) => string | null;

type GetCookies = () => string[];

type ReadText = () => Promise<string>;

type ReadJson = () => Promise<any>;

type ReadPiece = () => Promise<Bytes | null>;

type ReadLine = () => Promise<string | null>;

interface Element {
  /** Such as `a`. */
  tag: string;
  /** All text in it, with each run of white space as one space. */
  text: string;
  /** What is inside it. Give that to `vicky.select` to look further. */
  html: string;
  /** Its attributes. */
  attrs: Record<string, string>;
}

interface FeedEntry {
  /** It stays the same from one fetch to the next. */
  id: string;
  /** Its title. */
  title: string;
  /** The address of its page. */
  link: string;
  /** Its summary, or else its content, as plain text. */
  summary: string;
  /** Its content, or else its summary, as the feed has it. */
  html: string;
  /** It may be empty. */
  author: string;
  /** When it was published, in milliseconds since 1970. */
  timeMs?: number;
  /** The addresses of its pictures. */
  images: string[];
  /** The title of the feed. */
  feedTitle: string;
}

interface Permissions {
  /** Hosts for `fetch`: `example.com`, `*.example.com` or `*`, with an optional `:PORT`. A wildcard never covers local or private addresses. `$NAME` stands for the host of each URL that the operator has put into the setting NAME. */
  net?: string[];
  /** For `vicky.llm`. */
  llm?: boolean;
  /** Actions for `vicky.onebot`. */
  onebot?: string[];
  /** Methods for `vicky.telegram`. */
  telegram?: string[];
  /** For `vicky.fs`. */
  fs?: boolean;
  /** Names for `callTool`. */
  tools?: string[];
  /** Only if confined: events for `vicky.on`. `hears` or `message` allows `vicky.hears`, and asking `anyone`. */
  hooks?: string[];
  /** Only if confined: for sending to other chats. */
  send?: boolean;
  /** Only if confined: for `vicky.route`. */
  routes?: boolean;
  /** Only if confined: for `vicky.job` and `vicky.schedule`. */
  jobs?: boolean;
  /** Only if confined: for `vicky.history`. */
  history?: boolean;
  /** Only if confined: for `vicky.startTurn`. */
  turns?: boolean;
  /** Only if confined: functions that an embedding program has put under `vicky.host`. */
  host?: string[];
}

interface Status {
  /** How many cores the bot may use. */
  cores: number;
  /** The load of the last minute. This and the rest are known only on Linux. */
  load?: number;
  /** All memory. */
  memoryBytes?: number;
  /** The memory that programs can still get. */
  availableBytes?: number;
  /** How long the machine has run. */
  uptimeMs?: number;
}

interface LlmOptions {
  /** A system prompt. */
  system?: string;
}

type Algorithm = "md5" | "sha1" | "sha256" | "sha512";

interface UrlParts {
  /** All of it. */
  href: string;
  /** `https://example.com:8443` */
  origin: string;
  /** `https:` */
  protocol: string;
  /** Before the `@`. */
  username: string;
  /** Before the `@`. */
  password: string;
  /** `example.com:8443` */
  host: string;
  /** `example.com` */
  hostname: string;
  /** `8443` */
  port: string;
  /** `/a/b` */
  pathname: string;
  /** `?q=1` */
  search: string;
  /** `#top` */
  hash: string;
}

/** Runs `fn` once. */
declare function setTimeout(fn: Task, ms?: number): number;

/** Runs `fn` again and again. */
declare function setInterval(fn: Task, ms?: number): number;

/** Cancels a timeout. */
declare function clearTimeout(id?: number): void;

/** Cancels an interval. */
declare function clearInterval(id?: number): void;

/** An HTTP request to a host in `permissions.net`. */
declare function fetch(url: string, options?: FetchOptions): Promise<Response>;

/** Writes to the log. */
declare function print(...values: any[]): void;

/** Writes to the log. */
declare function println(...values: any[]): void;

declare const vicky: {
  /** `scripts.settings.NAME` from the operator's settings, with the defaults of the script's top-level `settings`. */
  config: Record<string, any>;
  /** The bot's language: `en` or `zh-CN`. */
  language: string;
  /** Functions of an embedding program, if it has any. */
  host: HostFunctions;
  /** Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`. */
  sendGroupMessage(id: Id, message: Message): Promise<string>;
  /** Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`. */
  sendMessage(id: Id, message: Message): Promise<string>;
  /** Sends to either kind of chat. The id is as in `ctx.conversationId`. */
  send(conversationId: string, message: Message): Promise<string>;
  /** Takes back a message of the script's, by the id that its send gave. */
  recall(id: string): Promise<void>;
  /** A chat's latest messages from the chat log, oldest first. */
  history(conversationId: string, options?: HistoryOptions): Promise<Logged[]>;
  /** Has the bot speak first in a chat, with its persona, the history and a member's rights. It returns once the turn is queued. */
  startTurn(conversationId: string, prompt: string): Promise<void>;
  /** A picture. */
  image(content: Content): Segment;
  /** A voice message, best as MP3. It goes by itself. */
  audio(content: Content): Segment;
  /** A video, as MP4. It goes by itself. */
  video(content: Content): Segment;
  /** A file. It goes by itself. */
  file(content: Content, name: string): Segment;
  /** An @ of a person. */
  at(id: Id): Segment;
  /** A person's profile picture, or null. This needs no permission. */
  avatar(id: Id): Promise<Bytes | null>;
  /** Draws a card as a PNG picture. */
  render(card: Card): Promise<Bytes>;
  /** Puts values into HTML or SVG so that they stay text. In JS it is a tag for a template, and in Lua each `%s`, `%d` or `%.1f` takes a value. An `Html` goes in as it is, a list item by item, and bytes as the address of a picture. */
  html(template: Template, ...values: any[]): Html;
  /** Makes text safe to put into HTML, SVG or Markdown. */
  escape(text: string): string;
  /** Adds a tool for the model. */
  tool(tool: Tool): void;
  /** Adds `/name text` for people. */
  command(command: Command): void;
  /** Calls `fn` for each message that matches and is no command. A returned `Message` is the reply, and the model is then not asked. */
  hears(pattern: Pattern, fn: Hearer): Timer;
  /** Serves `POST /hooks/SCRIPT/NAME` to callers who know its secret. */
  route(name: string, fn: RouteFunction, options?: RouteOptions): void;
  /** Adds a hook. */
  on(event: EventName, hook: Hook): void;
  /** Adds a mode, which the `mode` setting can then name. */
  mode(mode: Mode): void;
  /** Runs `fn` on a crontab schedule, such as `30 8 * * 1-5`, in the configured zone. */
  cron(schedule: string, fn: Task): Timer;
  /** Says what to do when a job of this name is due. */
  job(name: string, fn: JobFunction): void;
  /** Stores a job for that time, in milliseconds since 1970, and gives its id. Name an owner as for `vicky.kv.set`. */
  schedule(name: string, timeMs: number, data?: any, owner?: EntryOptions): Promise<string>;
  /** Removes a job, and says whether it was there. */
  unschedule(id: string): Promise<boolean>;
  /** Waits. */
  sleep(ms: number): Promise<void>;
  /** The time in the configured zone. */
  now(): Now;
  /** A time in a format of `strftime`, such as `%Y-%m-%d %H:%M`. Default: the configured zone. */
  formatTime(timeMs: number, format: string, zone?: string): string;
  /** The elements of a page that match a CSS selector. */
  select(html: string, css: string): Element[];
  /** The entries of an RSS, Atom or JSON feed, in the feed's order. */
  feed(text: string | Bytes): FeedEntry[];
  /** Asks the model once, with no history and no tools. */
  llm(prompt: string, options?: LlmOptions): Promise<string>;
  /** Runs a OneBot action, and gives its `data`. Bytes in `params` become `base64://…`. */
  onebot(action: string, params?: Record<string, any>): Promise<any>;
  /** Calls a method of Telegram's Bot API with JSON, and gives its `result`. Ids have no `telegram:` here. */
  telegram(method: string, params?: Record<string, any>): Promise<any>;
  /** How busy the machine is. It needs no permission. */
  status(): Promise<Status>;
  /** The same, as the person whose call is running. While members' calls run beside an admin's, it has a member's rights. It throws while different people's calls await one promise. */
  callTool(name: string, args?: Record<string, any>): Promise<string>;
  /** Bytes as text. The charset is a name such as `gbk`. Default: `utf-8`. */
  decode(bytes: Bytes, charset?: string): string;
  /** A hash, in hex. */
  hash(algorithm: Algorithm, data: string | Bytes): string;
  /** An HMAC, in hex. */
  hmac(algorithm: Algorithm, key: string | Bytes, data: string | Bytes): string;
  kv: {
    /** The value, or null. */
    get(key: Id): Promise<any>;
    /** Stores any JSON value, which may hold bytes. Null deletes. Name an owner for whatever holds a person's words or name. */
    set(key: Id, value: any, options?: EntryOptions): Promise<void>;
    /** Removes a key. */
    delete(key: Id): Promise<void>;
    /** The entries whose keys start with `prefix`, sorted by key. */
    list(prefix?: string, page?: Page): Promise<Entry[]>;
    /** Adds 1, or `by`, in one step, and gives the sum. The options count only when the key is new, so a counter ends on time. */
    incr(key: Id, by?: number, options?: EntryOptions): Promise<number>;
  };
  fs: {
    /** A file's text, or null. */
    read(path: string): Promise<string | null>;
    /** A file's bytes, or null. */
    readBytes(path: string): Promise<Bytes | null>;
    /** Replaces a file, and makes its folders. */
    write(path: string, content: string | Bytes): Promise<void>;
    /** Adds to a file. */
    append(path: string, content: string | Bytes): Promise<void>;
    /** Removes a file or an empty folder. */
    delete(path: string): Promise<void>;
    /** The names in a folder, sorted. A folder's ends in `/`. */
    list(path?: string): Promise<string[]>;
  };
  base64: {
    /** Bytes, or text as UTF-8, in base64. */
    encode(data: string | Bytes): string;
    /** Base64 as text. */
    decode(text: string): string;
    /** Base64 as bytes. */
    decodeBytes(text: string | Bytes): Bytes;
  };
};

declare const coroutine: {
  /** Starts a background task, which may outlast the call. */
  launch(fn: Job): void;
};

declare const console: {
  /** Writes to the log. */
  log(...values: any[]): void;
  /** Writes to the log. */
  info(...values: any[]): void;
  /** Writes to the log if `debug` is set. */
  debug(...values: any[]): void;
  /** Logs a warning. */
  warn(...values: any[]): void;
  /** Logs an error. */
  error(...values: any[]): void;
};

interface HostFunctions {
  [name: string]: any;
}

declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare function queueMicrotask(task: () => void): void;
declare function structuredClone<T>(value: T): T;
declare function require(name: string): any;

declare const crypto: {
  randomUUID(): string;
  getRandomValues<T extends ArrayBufferView>(array: T): T;
};

declare class TextEncoder {
  encode(text?: string): Uint8Array;
}

declare class TextDecoder {
  constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
  decode(bytes?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }): string;
}

declare class URLSearchParams {
  constructor(init?: string | Record<string, unknown> | Iterable<[string, unknown]>);
  readonly size: number;
  append(name: string, value: unknown): void;
  set(name: string, value: unknown): void;
  delete(name: string): void;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string): boolean;
  sort(): void;
  forEach(visit: (value: string, name: string) => void): void;
  entries(): IterableIterator<[string, string]>;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  [Symbol.iterator](): IterableIterator<[string, string]>;
}

declare const URL: {
  new (url: string | URL, base?: string | URL): URL;
  parse(url: string | URL, base?: string | URL): URL | null;
  canParse(url: string | URL, base?: string | URL): boolean;
};

interface URL extends UrlParts {
  readonly searchParams: URLSearchParams;
}

declare class Blob {
  constructor(
    parts?: (string | ArrayBuffer | ArrayBufferView | Blob)[],
    options?: { type?: string },
  );
  readonly size: number;
  readonly type: string;
  bytes(): Promise<Uint8Array>;
  arrayBuffer(): Promise<ArrayBuffer>;
  text(): Promise<string>;
  slice(start?: number, end?: number, type?: string): Blob;
}

declare class File extends Blob {
  constructor(
    parts: (string | ArrayBuffer | ArrayBufferView | Blob)[],
    name: string,
    options?: { type?: string },
  );
  readonly name: string;
}

/** The part of Node's class that converts between bytes and text. */
type Buffer = Uint8Array & {
  toString(encoding?: string, start?: number, end?: number): string;
  equals(other: Uint8Array): boolean;
};

declare const Buffer: {
  from(value: string | ArrayBuffer | ArrayLike<number>, encoding?: string): Buffer;
  alloc(size: number, fill?: number): Buffer;
  concat(pieces: Uint8Array[]): Buffer;
  isBuffer(value: unknown): value is Buffer;
  byteLength(value: string, encoding?: string): number;
};

declare class AbortSignal {
  static timeout(ms: number): AbortSignal;
  static abort(reason?: unknown): AbortSignal;
  static any(signals: AbortSignal[]): AbortSignal;
  readonly aborted: boolean;
  readonly reason: any;
  throwIfAborted(): void;
  addEventListener(type: "abort", listener: () => void): void;
  removeEventListener(type: "abort", listener: () => void): void;
}

declare class AbortController {
  readonly signal: AbortSignal;
  abort(reason?: unknown): void;
}

declare class TextDecoderStream {
  constructor(label?: string);
}

declare class ReadableStream<T = Uint8Array> {
  getReader(): {
    read(): Promise<{ done: false; value: T } | { done: true; value: undefined }>;
    cancel(): Promise<void>;
    releaseLock(): void;
  };
  pipeThrough(decoder: TextDecoderStream): ReadableStream<string>;
  cancel(): Promise<void>;
  [Symbol.asyncIterator](): AsyncIterator<T>;
}

/** What `Headers` and `FormData` have in common. */
interface NamedValues<T> {
  get(name: string): T | null;
  has(name: string): boolean;
  delete(name: string): void;
  forEach(visit: (value: T, name: string) => void): void;
  entries(): IterableIterator<[string, T]>;
  keys(): IterableIterator<string>;
  values(): IterableIterator<T>;
  [Symbol.iterator](): IterableIterator<[string, T]>;
}

type HeadersInit = Headers | Record<string, string> | [string, string][];

interface Headers extends NamedValues<string> {
  append(name: string, value: string): void;
  set(name: string, value: string): void;
  getSetCookie(): string[];
}

declare const Headers: new (init?: HeadersInit) => Headers;

interface FormData extends NamedValues<string | File> {
  append(name: string, value: string | Blob | Uint8Array, fileName?: string): void;
  set(name: string, value: string | Blob | Uint8Array, fileName?: string): void;
  getAll(name: string): (string | File)[];
}

declare const FormData: new () => FormData;

interface FetchOptions {
  method?: string;
  headers?: HeadersInit;
  /** Text, bytes, a `Blob`, a `FormData`, `URLSearchParams`, or any other value to send as JSON. */
  body?: any;
  /** Default: 15 s. At most 5 minutes, which do not count against the call. */
  timeoutMs?: number;
  /** One from `AbortSignal.timeout` declares a time, as `timeoutMs` does. */
  signal?: AbortSignal;
  redirect?: "follow" | "manual";
}

type RequestInit = FetchOptions;

declare class Request {
  constructor(url: string | URL | Request, options?: FetchOptions);
  readonly url: string;
  readonly method: string;
  readonly headers: Headers;
}

declare class Response {
  constructor(body?: any, options?: { status?: number; headers?: HeadersInit });
  static json(value: unknown, options?: { status?: number; headers?: HeadersInit }): Response;
  readonly ok: boolean;
  readonly status: number;
  readonly statusText: string;
  readonly url: string;
  readonly redirected: boolean;
  readonly headers: Headers;
  readonly body: ReadableStream;
  /** The body, in the encoding that the response or the page declares. */
  text(): Promise<string>;
  json(): Promise<any>;
  bytes(): Promise<Uint8Array>;
  arrayBuffer(): Promise<ArrayBuffer>;
  blob(): Promise<Blob>;
  base64(): Promise<string>;
  /** The next piece of the body as it comes, or null at its end. */
  read(): Promise<Uint8Array | null>;
  /** The next line as it comes, or null at the end. */
  readLine(): Promise<string | null>;
  /** Ends a stream that is no longer read. */
  close(): Promise<void>;
  clone(): Response;
}

type FetchResponse = Response;

declare function fetch(url: URL | Request, options?: FetchOptions): Promise<Response>;
