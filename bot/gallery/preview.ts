// Shows the title and the description of links that people post.
// 显示群友所发链接的标题和简介。

const t = (en: string, zh: string): string => (vicky.language === "zh-CN" ? zh : en);

export const permissions: Permissions = { hooks: ["hears"], net: ["*"] };

export const settings: Settings = {
  sites: {
    type: "array",
    items: { type: "string" },
    default: [],
    description: t("Only these domains; empty for all", "只预览这些域名；留空则不限"),
  },
  pictures: {
    type: "boolean",
    default: false,
    description: t(
      "Also post the page's picture, whatever it shows",
      "同时发送网页的配图（内容不受控制）",
    ),
  },
  perHour: {
    type: "integer",
    default: 20,
    description: t("Previews in one chat in an hour", "每个聊天每小时最多预览几次"),
  },
};

const HOUR = { ttlMs: 3_600_000 };

function isWanted({ hostname }: URL): boolean {
  const sites: string[] = vicky.config.sites;
  return sites.length === 0 || sites.some((site) => `.${hostname}`.endsWith(`.${site}`));
}

async function preview(url: URL): Promise<Part[] | undefined> {
  const response = await fetch(url, { timeoutMs: 8000 });
  if (!response.ok || !response.headers.get("content-type")?.includes("html")) {
    await response.close();
    return;
  }
  // The rest of a page can be long, and says nothing more about it.
  const head = (await response.text()).slice(0, 1_000_000).toWellFormed();
  const tags = vicky.select(head, "title, meta");
  const meta = (name: string): string | undefined =>
    tags.find(({ attrs }) => (attrs.property ?? attrs.name) === name)?.attrs.content;
  const title = meta("og:title") || tags.find(({ tag }) => tag === "title")?.text;
  if (!title) return;
  const short = (text = ""): string => [...text.replace(/\s+/g, " ")].slice(0, 120).join("");
  const parts: Part[] = [
    `🔗 ${short(title)}\n${short(meta("og:description") || meta("description"))}`.trim(),
  ];
  const picture = vicky.config.pictures && meta("og:image");
  if (picture) parts.push(vicky.image(new URL(picture, response.url).href));
  return parts;
}

vicky.hears(/https?:\/\/[!#-;=?-~]+/, async (ctx, [link]) => {
  const url = URL.parse(link.replace(/[.,;:!?)\]]+$/, ""));
  if (!url || !isWanted(url)) return;
  const isRepeat =
    (await vicky.kv.incr(vicky.hash("sha1", ctx.conversationId + url.href), 1, HOUR)) > 1;
  if (isRepeat || (await vicky.kv.incr(ctx.conversationId, 1, HOUR)) > vicky.config.perHour) return;
  // In the background, so that a question with a link in it does not wait for the page.
  coroutine.launch(async () => {
    const parts = await preview(url).catch(() => undefined);
    if (parts) await ctx.reply(parts);
  });
});
