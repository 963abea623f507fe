// One poll per chat: `/poll Lunch? | noodles | rice`, `/vote 1`, `/poll` to look, `/poll end`.

/** @typedef {{ owner: string, question: string, options: string[] }} Poll */

const USAGE = "/poll 问题 | 选项一 | 选项二";
const MAX_OPTIONS = 10;
const MAX_CHARS = 500;

/** Each vote has a key of its own, so two at once cannot overwrite each other. */
const votes = (/** @type {Context} */ ctx) => vicky.kv.list(`${ctx.conversationId}/`);

/** @type {(ctx: Context) => Promise<void>} */
async function clearVotes(ctx) {
  for (const { key } of await votes(ctx)) await vicky.kv.delete(key);
}

/** @type {(ctx: Context, poll: Poll) => Promise<string>} */
async function tally(ctx, { question, options }) {
  const cast = (await votes(ctx)).map((vote) => vote.value);
  const count = (/** @type {number} */ number) => cast.filter((vote) => vote === number).length;
  const lines = options.map((option, index) => `${index + 1}. ${option}：${count(index + 1)} 票`);
  return [`📊 ${question}`, ...lines].join("\n");
}

vicky.command({
  name: "poll",
  aliases: ["投票"],
  description: `投票 / A poll: ${USAGE}`,
  async execute(ctx, text) {
    /** @type {Poll | null} */
    const open = await vicky.kv.get(ctx.conversationId);
    if (open && (text === "end" || text === "结束")) {
      if (ctx.userId !== open.owner && !ctx.isAdmin) return "只有发起人或管理员可以结束投票。";
      const result = await tally(ctx, open);
      await vicky.kv.delete(ctx.conversationId);
      await clearVotes(ctx);
      return `${result}\n投票结束。`;
    }
    if (open) return `${await tally(ctx, open)}\n/vote 编号 投票，/poll end 结束`;

    const [question, ...options] = text
      .split(/[|｜]/)
      .map((part) => part.trim())
      .filter(Boolean);
    if (options.length < 2 || options.length > MAX_OPTIONS || text.length > MAX_CHARS) return USAGE;
    const poll = { owner: ctx.userId, question, options };
    // A poll goes when the message that started it is forgotten or taken back, and leaves its votes.
    await clearVotes(ctx);
    const { conversationId, userId, messageId } = ctx;
    await vicky.kv.set(conversationId, poll, { conversationId, userId, messageId });
    return `${await tally(ctx, poll)}\n/vote 编号 投票`;
  },
});

vicky.command({
  name: "vote",
  description: "投一票 / Vote: /vote 1",
  async execute(ctx, text) {
    /** @type {Poll | null} */
    const open = await vicky.kv.get(ctx.conversationId);
    if (!open) return `现在没有投票。${USAGE}`;
    const number = Number(text.normalize("NFKC")) || open.options.indexOf(text) + 1;
    const option = open.options[number - 1];
    if (!option) return `/vote 1 到 ${open.options.length}`;
    const { conversationId, userId } = ctx;
    await vicky.kv.set(`${conversationId}/${userId}`, number, { conversationId, userId });
    return `${ctx.userName} 投给了 ${option}`;
  },
});
