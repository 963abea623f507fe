// Answers keywords with the words and pictures that a group has taught: /teach WORD ANSWER
// 用群里教过的文字和图片回复关键词：/teach 关键词 回复

const t = (en: string, zh: string): string => (vicky.language === "zh-CN" ? zh : en);

export const permissions: Permissions = { hooks: ["hears"] };

export const settings: Settings = {
  teachers: {
    enum: ["member", "moderator", "admin"],
    default: "moderator",
    description: t("Who may teach", "谁可以教"),
  },
  perChat: {
    type: "integer",
    default: 100,
    description: t("Keywords that one chat may have", "每个聊天最多几个关键词"),
  },
  pictureKb: {
    type: "integer",
    default: 1024,
    description: t("The size of one answer's pictures", "一条回复中图片的大小上限（KB）"),
  },
  pauseSeconds: {
    type: "number",
    default: 10,
    description: t("How long a keyword rests after an answer", "同一关键词两次回复间隔几秒"),
  },
};

interface Answer {
  text: string;
  pictures: Bytes[];
}

// The words have keys of their own, so that listing them reads no pictures.
const wordKey = (ctx: Context, word = ""): string => `word/${ctx.conversationId}/${word}`;
const answerKey = (ctx: Context, word: string): string => `answer/${ctx.conversationId}/${word}`;

let listening: { pattern: string; hearer?: Timer } = { pattern: "" };

/** Has the host look for all keywords, so that no other message wakes this script. */
async function listen(): Promise<void> {
  const words = new Set((await vicky.kv.list("word/")).map(({ value }) => value as string));
  const pattern = [...words].map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  if (pattern === listening.pattern) return;
  const hearer = pattern ? vicky.hears(`^(?:${pattern})$`, answer) : undefined;
  listening.hearer?.cancel();
  listening = { pattern, hearer };
}

async function answer(ctx: Context, [word]: Match): Promise<Message | undefined> {
  const taught: Answer | null = await vicky.kv.get(answerKey(ctx, word));
  const rest = { ttlMs: vicky.config.pauseSeconds * 1000 };
  if (!taught || (await vicky.kv.incr(`rest/${ctx.conversationId}/${word}`, 1, rest)) > 1) return;
  return [taught.text, ...taught.pictures.map((bytes) => vicky.image(bytes))];
}

vicky.command({
  name: "teach",
  aliases: ["教"],
  description: t(
    "Teach an answer, or quote one: /teach WORD ANSWER",
    "教一条回复，也可引用消息：/teach 关键词 回复",
  ),
  role: vicky.config.teachers,
  async execute(ctx, given) {
    const [, word, rest] =
      /^(\S{1,30})(?:\s+(.*))?$/su.exec(given.replaceAll("[image]", "").trim()) ?? [];
    const source =
      rest || ctx.images.length > 0 ? { text: rest ?? "", images: ctx.images } : ctx.quote;
    const text = source?.text.replaceAll("[image]", "").trim() ?? "";
    if (!word || !source || !(text || source.images.length > 0))
      return t("/teach WORD ANSWER", "/teach 关键词 回复");
    const others = (await vicky.kv.list(wordKey(ctx))).filter(({ value }) => value !== word);
    if (others.length >= vicky.config.perChat)
      return t("/unteach a word first.", "请先用 /unteach 删除一个。");
    const pictures = await Promise.all(source.images.map((image) => image.bytes()));
    if (pictures.reduce((sum, it) => sum + it.length, 0) > vicky.config.pictureKb * 1024) {
      return t("The picture is too large.", "图片太大了。");
    }
    // Whoever has written the answer can have it forgotten, or take a quoted one back.
    const { userId, messageId } =
      source === ctx.quote ? ctx.quote : { ...ctx, messageId: undefined };
    const owner = { conversationId: ctx.conversationId, userId, messageId };
    await vicky.kv.set(answerKey(ctx, word), { text, pictures }, owner);
    await vicky.kv.set(wordKey(ctx, word), word, owner);
    await listen();
    return t(`Learned ${word}.`, `已学会 ${word}。`);
  },
});

vicky.command({
  name: "unteach",
  description: t("Remove a keyword, or list them", "删除或列出关键词"),
  role: vicky.config.teachers,
  async execute(ctx, word) {
    const words = (await vicky.kv.list(wordKey(ctx))).map(({ value }) => value as string);
    if (!words.includes(word)) return t("Keywords: ", "关键词：") + words.join(" ");
    await vicky.kv.delete(wordKey(ctx, word));
    await vicky.kv.delete(answerKey(ctx, word));
    await listen();
    return t(`Removed ${word}.`, `已删除 ${word}。`);
  },
});

export async function onLoad(): Promise<void> {
  await listen();
  // With several nodes, another one may have been taught a word.
  setInterval(listen, 60_000);
}
