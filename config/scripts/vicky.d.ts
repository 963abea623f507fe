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
  /** Whether they are one of the bot's admins. */
  isAdmin: boolean;
  /** Their text, in which an @ reads `@20002` and a picture `[image]`. */
  message: string;
  /** For a `reply` segment. It may be empty. */
  messageId: string;
  /** Sends to this chat, also after the call is over. */
  reply(message: Message): Promise<void>;
  /** Asks, and gives this person's next message here, or null if none comes. The wait does not count against the call. */
  prompt(message: Message, options?: PromptOptions): Promise<string | null>;
  /** Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`. */
  sendGroupMessage(id: Id, message: Message): Promise<void>;
  /** Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`. */
  sendMessage(id: Id, message: Message): Promise<void>;
  /** Runs `fn` again and again. */
  setTimer(ms: number, fn: Task): Timer;
  /** Calls a tool as this person, and gives its `toAgent`. */
  callTool(name: string, args?: Record<string, any>): Promise<string>;
}

type Id = string | number;

type Part = string | Segment;

type Message = Part | Part[];

interface Segment {
  /** `text`, `at`, `image`, `face` or `reply`. */
  type: string;
  /** In that order: `text`, `qq`, `file` (`https://…` or `base64://…`), `id`, `id`. */
  data: Record<string, Id>;
}

interface PromptOptions {
  /** Default: one minute. At most ten. */
  timeoutMs?: number;
}

type Role = "member" | "admin";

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
  userReply?: string;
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

type Task = () => any;

interface Timer {
  /** Stops it. */
  cancel: Task;
}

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

interface Owner {
  /** As in `ctx`. */
  conversationId: string;
  /** The entry is erased when this person sends `/forget all` there. */
  userId: string;
  /** It is also erased when this message of theirs is forgotten or taken back. */
  messageId?: string;
}

interface Permissions {
  /** Hosts for `fetch`: `example.com`, `*.example.com` or `*`, with an optional `:PORT`. A wildcard never covers local or private addresses. */
  net?: string[];
  /** For `vicky.llm`. */
  llm?: boolean;
  /** Actions for `vicky.onebot`. */
  onebot?: string[];
  /** For `vicky.fs`. */
  fs?: boolean;
  /** Names for `callTool`. */
  tools?: string[];
  /** Only if written through chat: events for `vicky.on`. */
  hooks?: EventName[];
  /** Only if written through chat: for sending to other chats. */
  send?: boolean;
  /** Only if written through chat: functions that an embedding program has put under `vicky.host`. */
  host?: string[];
}

interface FetchOptions {
  /** Default: `GET`. */
  method?: string;
  /** They do not follow a redirect to another server. */
  headers?: Record<string, string>;
  /** Text, or a value to send as JSON. */
  body?: any;
}

interface FetchResponse {
  /** Whether the status is 2xx. */
  ok: boolean;
  /** The HTTP status. */
  status: number;
  /** After redirects. */
  url: string;
  /** The response's headers. */
  headers: FetchHeaders;
  /** The body, read as UTF-8. */
  text: ReadText;
  /** The body, parsed. */
  json: ReadJson;
  /** The body's bytes, as for an `image` segment. */
  base64: ReadText;
}

interface FetchHeaders {
  /** One header, in any letter case. */
  get: GetHeader;
}

type GetHeader = (name: string) => string | null;

type ReadText = () => Promise<string>;

type ReadJson = () => Promise<any>;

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

/** An HTTP request to a host in `net`. It gets 15 s and 2 MB. */
declare function fetch(url: string, options?: FetchOptions): Promise<FetchResponse>;

/** Writes to the log. */
declare function print(...values: any[]): void;

/** Writes to the log. */
declare function println(...values: any[]): void;

declare const vicky: {
  /** `scripts.settings.NAME` from the operator's settings. */
  config: Record<string, any>;
  /** Functions of an embedding program, if it has any. */
  host: Record<string, any>;
  /** Sends to a group that the bot is allowed in. The id is as in `ctx.groupId`. */
  sendGroupMessage(id: Id, message: Message): Promise<void>;
  /** Sends in private to a person whom the bot may hear. The id is as in `ctx.userId`. */
  sendMessage(id: Id, message: Message): Promise<void>;
  /** Adds a tool for the model. */
  tool(tool: Tool): void;
  /** Adds `/name text` for people. */
  command(command: Command): void;
  /** Adds a hook. */
  on(event: EventName, hook: Hook): void;
  /** Adds a mode, which the `mode` setting can then name. */
  mode(mode: Mode): void;
  /** Runs `fn` on a crontab schedule, such as `30 8 * * 1-5`, in the configured zone. */
  cron(schedule: string, fn: Task): Timer;
  /** Waits. */
  sleep(ms: number): Promise<void>;
  /** The time in the configured zone. */
  now(): Now;
  /** Asks the model once, with no history and no tools. */
  llm(prompt: string, options?: LlmOptions): Promise<string>;
  /** Runs a OneBot action, and gives its `data`. */
  onebot(action: string, params?: Record<string, any>): Promise<any>;
  /** The same, as the person whose call is running. While members' calls run beside an admin's, it has a member's rights. It throws while different people's calls await one promise. */
  callTool(name: string, args?: Record<string, any>): Promise<string>;
  /** A hash, in hex. */
  hash(algorithm: Algorithm, text: string): string;
  /** An HMAC, in hex. */
  hmac(algorithm: Algorithm, key: string, text: string): string;
  kv: {
    /** The value, or null. */
    get(key: Id): Promise<any>;
    /** Stores any JSON value. Null deletes. Name an `owner` for whatever holds a person's words or name. */
    set(key: Id, value: any, owner?: Owner): Promise<void>;
    /** Removes a key. */
    delete(key: Id): Promise<void>;
    /** The entries whose keys start with `prefix`, sorted by key. */
    list(prefix?: string): Promise<Entry[]>;
    /** Adds 1, or `by`, in one step, and gives the sum. */
    incr(key: Id, by?: number): Promise<number>;
  };
  fs: {
    /** A file's text, or null. */
    read(path: string): Promise<string | null>;
    /** Replaces a file, and makes its folders. */
    write(path: string, text: string): Promise<void>;
    /** Adds to a file. */
    append(path: string, text: string): Promise<void>;
    /** Removes a file or an empty folder. */
    delete(path: string): Promise<void>;
    /** The names in a folder, sorted. A folder's ends in `/`. */
    list(path?: string): Promise<string[]>;
  };
  base64: {
    /** Text as UTF-8 in base64. */
    encode(text: string): string;
    /** Undoes that. */
    decode(text: string): string;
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

declare const crypto: {
  /** A random UUID. */
  randomUUID(): string;
};

declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare function queueMicrotask(task: () => void): void;

declare class TextEncoder {
  encode(text?: string): Uint8Array;
}

declare class TextDecoder {
  constructor(label?: "utf-8");
  decode(bytes?: ArrayBuffer | Uint8Array): string;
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

declare function fetch(url: URL, options?: FetchOptions): Promise<FetchResponse>;
