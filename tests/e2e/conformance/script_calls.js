// The calls that `script_calls.rs` tries. `script_calls.lua` does the same.

export const permissions = {
  net: ["$url"],
  fs: true,
  onebot: ["get_login_info"],
  telegram: ["getMe"],
};
export const settings = { greeting: { type: "string", default: "hello" }, url: { type: "string" } };

const on = (name, execute) => vicky.command({ name, execute });
const hash = async (picture) => vicky.hash("sha256", await picture.bytes());

on("who", (ctx) => `${ctx.platform} ${ctx.role} ${vicky.config.greeting} ${vicky.language}`);
on("parts", (ctx) => `${ctx.segments.map((it) => it.type).join(" ")} ${ctx.mentions[0]}`);
on("picture", (ctx) => hash(ctx.images[0]));
on("quote", async ({ quote }) => `${quote.userId} ${quote.text} ${await hash(quote.images[0])}`);
on("ask", async (ctx) => hash((await ctx.ask("Which?")).images[0]));
on("quiz", async (ctx) => (await ctx.ask("2+2?", { anyone: true, pattern: "^4$" })).userId);
on("at", (ctx) => [vicky.at(ctx.userId), " there"]);
on("avatar", async (_, id) => vicky.decode((await vicky.avatar(id)) ?? Buffer.from("none")));

on("media", async (ctx) => {
  const bytes = await ctx.images[0].bytes();
  await ctx.reply(vicky.image(bytes));
  await ctx.reply(vicky.image(ctx.images[0]));
  await ctx.reply(vicky.audio(bytes));
  await ctx.reply(vicky.video(`${vicky.config.url}/picture`));
  await vicky.send(ctx.conversationId, vicky.file(bytes, "a.bin"));
});

on("recall", async (ctx) => {
  await ctx.recall(await ctx.reply("first"));
  await vicky.recall(await vicky.send(ctx.conversationId, "second"));
  return "gone";
});

on("render", async (ctx, text) => {
  const html = vicky.html`<div style="height: 20px; overflow: hidden">${text}</div>`;
  await ctx.reply(vicky.image(await vicky.render({ html, width: 100 })));
  await ctx.reply(vicky.image(await vicky.render({ markdown: vicky.escape(text), width: 200 })));
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"/>';
  return vicky.image(await vicky.render({ svg }));
});

on("platform", async (ctx) =>
  ctx.platform === "qq"
    ? `${(await vicky.onebot("get_login_info")).user_id > 0}`
    : `${(await vicky.telegram("getMe")).id > 0}`,
);

on("history", async (ctx) => {
  const lines = await vicky.history(ctx.conversationId, { sinceMs: 1, limit: 3 });
  return lines.map((it) => `${it.isBot}:${it.text}`).join(" ");
});

on("start", (ctx) => vicky.startTurn(ctx.conversationId, "Greet them."));

on("later", async (ctx) => {
  const id = await vicky.schedule("say", vicky.now().ms + 2000, { chat: "nowhere" });
  await vicky.schedule("say", vicky.now().ms + 3000, { chat: ctx.conversationId });
  return `${await vicky.unschedule(id)} ${await vicky.unschedule(id)}`;
});
vicky.job("say", ({ chat }) => vicky.send(chat, "due"));

on("web", async () => {
  const form = new FormData();
  form.append("a", new Blob([new Uint8Array([104, 105])]), "a.txt");
  await fetch(`${vicky.config.url}/form`, { method: "POST", body: form });
  const page = await fetch(`${vicky.config.url}/page`);
  const [link] = vicky.select(await page.readLine(), "a[href]");
  const [entry] = vicky.feed(await page.readLine());
  return `${link.text} ${link.attrs.href} ${entry.title}`;
});

on("data", async () => {
  const bytes = vicky.base64.decodeBytes("xOO6ww==");
  await vicky.fs.write("a", bytes);
  await vicky.kv.set("k/1", { bytes: await vicky.fs.readBytes("a") });
  await vicky.kv.set("k/2", 2, { ttlMs: 1 });
  await vicky.kv.set("k/3", 3);
  await vicky.sleep(20);
  const [first] = await vicky.kv.list("k/", { limit: 1 });
  const [next] = await vicky.kv.list("k/", { after: first.key });
  const [time, { cores }] = [vicky.formatTime(0, "%H:%M", "Asia/Shanghai"), await vicky.status()];
  return `${vicky.decode(first.value.bytes, "gbk")} ${next.key} ${time} ${cores > 0}`;
});

vicky.hears(/^roll (?<sides>\d+)$/, (_, match) => `${match[1]} ${match.groups.sides}`);

vicky.route(
  "news",
  async (request) => {
    await vicky.send((await request.json()).chat, request.headers.get("x-news"));
    return { status: 202, body: await request.text() };
  },
  { secret: "sesame" },
);

vicky.on("beforeTurn", () => ({ context: "It is raining." }));
vicky.on("beforeSend", async (_, { text }) => {
  if (text === "draw me") return vicky.image(await vicky.render({ markdown: text }));
});
