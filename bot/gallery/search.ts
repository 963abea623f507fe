// Web search for members and the model, through SearXNG, Tavily, Bocha or Brave: /search WORDS
// 通过 SearXNG、Tavily、博查或 Brave 为群友和模型提供网页搜索：/search 关键词

const t = (en: string, zh: string): string => (vicky.language === "zh-CN" ? zh : en);

export const permissions: Permissions = {
  net: ["api.tavily.com", "api.bochaai.com", "api.search.brave.com", "$searxngUrl"],
};

export const settings: Settings = {
  engine: {
    enum: ["searxng", "tavily", "bocha", "brave"],
    default: "searxng",
    description: t("searxng, tavily, bocha or brave", "searxng、tavily、bocha 或 brave"),
  },
  searxngUrl: {
    type: "string",
    description: t(
      "Your SearXNG, with the format json switched on",
      "你的 SearXNG 网址，需开启 json 格式",
    ),
  },
  apiKey: {
    type: "string",
    secret: true,
    description: t("The key for the other engines", "其他搜索引擎的密钥"),
  },
  perDay: {
    type: "integer",
    default: 20,
    description: t("Searches for each person in a day", "每人每天可搜索几次"),
  },
  totalPerDay: {
    type: "integer",
    default: 200,
    description: t("Searches for everyone in a day", "所有人每天共可搜索几次"),
  },
};

interface Hit {
  title: string;
  url: string;
  content?: string;
}

const COUNT = 5;

async function json(url: string, options?: FetchOptions): Promise<any> {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(`${vicky.config.engine} answered ${response.status}`);
  return response.json();
}

const post = (url: string, body: object): Promise<any> =>
  json(url, { method: "POST", headers: { Authorization: `Bearer ${vicky.config.apiKey}` }, body });

const ENGINES: Record<string, (query: string) => Promise<Hit[]>> = {
  async searxng(q) {
    const base = vicky.config.searxngUrl.replace(/\/$/, "");
    return (await json(`${base}/search?${new URLSearchParams({ q, format: "json" })}`)).results;
  },
  async tavily(query) {
    return (await post("https://api.tavily.com/search", { query, max_results: COUNT })).results;
  },
  async bocha(query) {
    const { data } = await post("https://api.bochaai.com/v1/web-search", { query, count: COUNT });
    return (data.webPages?.value ?? []).map((it: any) => ({
      title: it.name,
      url: it.url,
      content: it.snippet,
    }));
  },
  async brave(q) {
    const query = new URLSearchParams({ q, count: COUNT, text_decorations: false });
    const headers = { "X-Subscription-Token": vicky.config.apiKey, Accept: "application/json" };
    const { web } = await json(`https://api.search.brave.com/res/v1/web/search?${query}`, {
      headers,
    });
    return (web?.results ?? []).map((it: any) => ({ ...it, content: it.description }));
  },
};

async function search(ctx: Context, query: string, show: (hit: Hit) => string): Promise<string> {
  const { engine, searxngUrl, apiKey, perDay, totalPerDay } = vicky.config;
  if (!(engine === "searxng" ? searxngUrl : apiKey))
    return t("The operator has not set up search.", "运维者还没有配置搜索。");
  const count = (who: string): Promise<number> =>
    vicky.kv.incr(`${vicky.now().day}/${who}`, 1, { ttlMs: 86_400_000 });
  if (!ctx.isAdmin && ((await count(ctx.userId)) > perDay || (await count("all")) > totalPerDay))
    return t("No more searches today.", "今天的搜索次数已用完。");
  const hits = (await ENGINES[engine](query)).slice(0, COUNT);
  return hits.map(show).join("\n") || t("Nothing was found.", "没有找到结果。");
}

vicky.command({
  name: "search",
  aliases: ["搜索"],
  description: t("Search the web: /search WORDS", "搜索网页：/search 关键词"),
  execute: (ctx, text) =>
    text
      ? search(ctx, text, (hit) => `${hit.title}\n${hit.url}`)
      : t("/search WORDS", "/search 关键词"),
});

vicky.tool({
  name: "web_search",
  description: "Search the web for recent or little-known facts.",
  parameters: { type: "object", properties: { query: { type: "string" } }, required: ["query"] },
  execute: (ctx, { query }) =>
    search(ctx, query, (hit) => `${hit.title} (${hit.url}): ${hit.content?.slice(0, 400) ?? ""}`),
});
