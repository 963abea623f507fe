// Posts the new entries of RSS, Atom and JSON feeds: /rss add URL
// 推送 RSS、Atom 和 JSON 订阅源的新内容：/rss add 网址

const t = (en: string, zh: string): string => (vicky.language === "zh-CN" ? zh : en);

export const permissions: Permissions = { net: ["*", "$localServers"], send: true };

export const settings: Settings = {
  minutes: {
    type: "number",
    minimum: 1,
    default: 15,
    description: t("How often to look", "每隔多少分钟检查一次"),
  },
  feedsPerChat: {
    type: "integer",
    default: 10,
    description: t("Feeds that one chat may have", "每个聊天最多可订阅几个"),
  },
  entries: {
    type: "integer",
    default: 3,
    description: t("New entries that are shown at once", "一次最多显示几条新内容"),
  },
  localServers: {
    type: "array",
    items: { type: "string" },
    default: [],
    description: t(
      "URLs of local servers with feeds, such as RSSHub",
      "提供订阅源的本地服务器网址，如 RSSHub",
    ),
  },
};

interface Subscription {
  chat: string;
  url: string;
  title: string;
  /** Hashes of the entries that are not news. */
  seen: string[];
}

const mark = (entry: FeedEntry): string => vicky.hash("sha1", entry.id).slice(0, 12);
const keyOf = (chat: string, url: string): string => `${chat}/${vicky.hash("sha1", url)}`;

async function read(url: string): Promise<FeedEntry[]> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return vicky.feed(await response.text());
}

async function subscribe(chat: string, url: string): Promise<string> {
  let entries: FeedEntry[];
  try {
    entries = await read(url);
  } catch (error) {
    return t("That feed cannot be read: ", "无法读取该订阅源：") + (error as Error).message;
  }
  const title = entries[0]?.feedTitle || url;
  await vicky.kv.set(keyOf(chat, url), { chat, url, title, seen: entries.map(mark) });
  return t(`Subscribed to ${title}.`, `已订阅 ${title}。`);
}

vicky.command({
  name: "rss",
  description: t("Feeds of this chat", "管理本聊天的订阅"),
  role: "moderator",
  async execute({ conversationId: chat }, text) {
    const [action, what = ""] = text.split(/\s+/);
    const own = await vicky.kv.list(`${chat}/`);
    if (action === "add" && what) {
      const isFull = own.length >= vicky.config.feedsPerChat;
      return isFull ? t("Remove a feed first.", "请先取消一个订阅。") : subscribe(chat, what);
    }
    const chosen = own[Number(what) - 1];
    if (action === "remove" && chosen) {
      await vicky.kv.delete(chosen.key);
      return t(`Removed ${chosen.value.title}.`, `已取消 ${chosen.value.title}。`);
    }
    const lines = own.map(({ value }, index) => `${index + 1}. ${value.title}`);
    return [...lines, t("/rss add URL | remove NUMBER", "/rss add 网址 | remove 序号")].join("\n");
  },
});

async function push(key: string, entries: FeedEntry[]): Promise<void> {
  // It may have been removed during the download.
  const feed: Subscription | null = await vicky.kv.get(key);
  const fresh = entries.filter((entry) => !feed?.seen.includes(mark(entry)));
  if (!feed || fresh.length === 0) return;
  const shown = fresh.slice(0, vicky.config.entries);
  const lines = shown.map(
    (entry) => `${(entry.title || entry.summary).slice(0, 200)}\n${entry.link}`,
  );
  const more = fresh.length - shown.length;
  if (more > 0) lines.push(t(`and ${more} more`, `另有 ${more} 条`));
  await vicky.send(feed.chat, [`[${feed.title}]`, ...lines].join("\n"));
  // An entry may leave the feed for a while, and come back.
  const seen = [...new Set([...entries.map(mark), ...feed.seen])].slice(0, entries.length + 200);
  await vicky.kv.set(key, { ...feed, seen });
}

async function poll(): Promise<void> {
  const byUrl = Map.groupBy(await vicky.kv.list(), ({ value }) => value.url as string);
  for (const [url, subscriptions] of byUrl) {
    const warn = (error: Error): void => console.warn(`${new URL(url).host}: ${error.message}`);
    const entries = (await read(url).catch(warn)) ?? [];
    for (const { key } of subscriptions) await push(key, entries).catch(warn);
    // A script may make two requests a second.
    await vicky.sleep(1000);
  }
}

export function onLoad(): void {
  const pollLater = (): number =>
    setTimeout(() => poll().finally(pollLater), vicky.config.minutes * 60_000);
  pollLater();
}
