// A daily sign-in (`/签到`) with streaks, and a leaderboard for each chat (`/排行`).

interface Standing {
  name: string;
  day: number;
  streak: number;
  points: number;
}

const MAX_BONUS = 7;
const BOARD_SIZE = 10;

vicky.command({
  name: "signin",
  aliases: ["签到"],
  description: "每日签到 / Sign in for today",
  async execute(ctx) {
    const key = `${ctx.conversationId}/${ctx.userId}`;
    const today = vicky.now().day;
    const before: Standing | null = await vicky.kv.get(key);
    if (before?.day === today) return `今天已经签到过了，共 ${before.points} 分。`;

    const streak = before?.day === today - 1 ? before.streak + 1 : 1;
    const points = (before?.points ?? 0) + Math.min(streak, MAX_BONUS);
    const name = ctx.userName.slice(0, 20) || ctx.userId;
    // With an owner, the entry goes when that person sends `/forget all`.
    const owner = { conversationId: ctx.conversationId, userId: ctx.userId };
    await vicky.kv.set(key, { name, day: today, streak, points } satisfies Standing, owner);
    return `✅ ${name} 连续签到 ${streak} 天，共 ${points} 分。`;
  },
});

vicky.command({
  name: "rank",
  aliases: ["排行"],
  description: "签到排行榜 / The sign-in leaderboard",
  async execute(ctx) {
    const entries = await vicky.kv.list(`${ctx.conversationId}/`);
    const all: Standing[] = entries.map((entry) => entry.value);
    const best = all.sort((a, b) => b.points - a.points).slice(0, BOARD_SIZE);
    const lines = best.map(({ name, points }, index) => `${index + 1}. ${name} ${points} 分`);
    return lines.length > 0 ? ["🏆 签到排行", ...lines].join("\n") : "还没有人签到，发送 /签到。";
  },
});
