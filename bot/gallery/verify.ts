// Asks newcomers a sum, and removes those who do not answer: /verify on
// 让新成员回答一道算术题，答不出的移出群聊：/verify on

const t = (en: string, zh: string): string => (vicky.language === "zh-CN" ? zh : en);

export const permissions: Permissions = {
  hooks: ["notice", "hears"],
  jobs: true,
  send: true,
  onebot: ["set_group_kick"],
  telegram: ["unbanChatMember"],
};

export const settings: Settings = {
  minutes: {
    type: "number",
    minimum: 1,
    default: 5,
    description: t("Time to answer", "答题时间（分钟）"),
  },
  tries: {
    type: "integer",
    minimum: 1,
    default: 3,
    description: t("Answers that count", "可以回答几次"),
  },
};

interface Newcomer {
  groupId: string;
  userId: string;
}

interface Challenge {
  sum: number;
  tries: number;
  dueMs: number;
}

const keyOf = ({ groupId, userId }: Newcomer): string => `waiting/${groupId}/${userId}`;
const digit = (): number => 1 + Math.floor(Math.random() * 9);

async function challenge({ groupId, userId }: Newcomer): Promise<void> {
  const [a, b, { minutes }] = [digit(), digit(), vicky.config];
  const question = t(
    ` Welcome! What is ${a} + ${b}? Send the number within ${minutes} minutes to stay.`,
    ` 欢迎！请在 ${minutes} 分钟内回答 ${a} + ${b} 等于几（直接发数字），否则将被移出。`,
  );
  try {
    await vicky.sendGroupMessage(groupId, [vicky.at(userId), question]);
  } catch {
    // A script may send only so much in a minute. Nobody may be removed who was never asked.
    await vicky.schedule("ask", Date.now() + 60_000, { groupId, userId });
    return;
  }
  const dueMs = Date.now() + minutes * 60_000;
  await vicky.kv.set(keyOf({ groupId, userId }), { sum: a + b, tries: 0, dueMs });
  await vicky.schedule("deadline", dueMs, { groupId, userId });
}

vicky.job("ask", async (newcomer: Newcomer) => {
  if (await vicky.kv.get(`on/${newcomer.groupId}`)) await challenge(newcomer);
});

vicky.command({
  name: "verify",
  description: t("Test newcomers: /verify on | off", "入群验证：/verify on | off"),
  role: "moderator",
  async execute({ groupId, platform }, text) {
    if (["qqbot", "satori"].includes(platform))
      return t("I cannot remove members on this platform.", "在这个平台上我无法移出成员。");
    if (!groupId || !["on", "off"].includes(text))
      return t("In a group: /verify on | off", "请在群里发送 /verify on | off");
    await vicky.kv.set(`on/${groupId}`, text === "on" || null);
    if (text === "off") return t("Newcomers are not tested.", "已关闭入群验证。");
    return t(
      "Newcomers are tested. I need the right to remove members.",
      "已开启入群验证。我需要有移出成员的权限。",
    );
  },
});

vicky.on("notice", async (ctx, event) => {
  if (event.notice_type === "group_decrease") await vicky.kv.delete(keyOf(ctx));
  const isNewcomer = event.notice_type === "group_increase" && event.user_id !== event.self_id;
  if (isNewcomer && (await vicky.kv.get(`on/${ctx.groupId}`))) await challenge(ctx);
});

// The last number of a short message, as in `4`, `2+2=4` or `等于4。`
vicky.hears(/^.{0,12}?([0-9０-９]{1,2})[^0-9０-９]{0,3}$/, async (ctx, [, answer]) => {
  const asked: Challenge | null = await vicky.kv.get(keyOf(ctx));
  if (!asked || asked.tries >= vicky.config.tries) return;
  const isRight = Number(answer.normalize("NFKC")) === asked.sum;
  await vicky.kv.set(keyOf(ctx), isRight ? null : { ...asked, tries: asked.tries + 1 });
  return [
    vicky.at(ctx.userId),
    isRight ? t(" Thanks!", " 验证通过！") : t(" That is wrong.", " 答错了。"),
  ];
});

vicky.job("deadline", async (newcomer: Newcomer) => {
  const asked: Challenge | null = await vicky.kv.get(keyOf(newcomer));
  // A later time belongs to someone who has left and come back.
  if (!asked || asked.dueMs > Date.now()) return;
  await vicky.kv.delete(keyOf(newcomer));
  if (!(await vicky.kv.get(`on/${newcomer.groupId}`))) return;
  // The bot was down, and may have missed the answer.
  if (Date.now() - asked.dueMs > 30_000) return challenge(newcomer);
  const [group, user] = [newcomer.groupId, newcomer.userId].map((id) =>
    Number(id.replace("telegram:", "")),
  );
  // On Telegram, lifting a ban removes a member and lets them join again.
  await (newcomer.groupId.startsWith("telegram:")
    ? vicky.telegram("unbanChatMember", { chat_id: group, user_id: user })
    : vicky.onebot("set_group_kick", { group_id: group, user_id: user }));
});
