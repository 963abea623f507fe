// Posts pushes, issues, pull requests and releases from GitHub and Gitea webhooks.
// 通过 GitHub 和 Gitea 的 webhook 推送提交、议题、合并请求和新版本。

const t = (en: string, zh: string): string => (vicky.language === "zh-CN" ? zh : en);

export const permissions: Permissions = { routes: true, send: true };

export const settings: Settings = {
  chats: {
    type: "object",
    additionalProperties: { type: "array", items: { type: "string" } },
    default: {},
    description: t(
      'Where each repository is posted, as {"me/app": ["group:300"]}; "*" is any other',
      '每个仓库推送到哪里，如 {"me/app": ["group:300"]}；"*" 表示其他仓库',
    ),
  },
  secret: {
    type: "string",
    secret: true,
    description: t(
      "The webhook's secret; unset, Vicky makes one",
      "Webhook 的密钥；不设置则由 Vicky 生成",
    ),
  },
};

const ACTIONS: Record<string, string> = {
  opened: t("opened", "创建了"),
  reopened: t("reopened", "重新打开了"),
  closed: t("closed", "关闭了"),
  merged: t("merged", "合并了"),
};

const firstLine = (text: string): string => text.split("\n")[0].slice(0, 120);

/** Gives nothing for an event that is not worth a message. */
function describe(kind: string | null, event: any): string | undefined {
  const topic = event.pull_request ?? event.issue;
  if (kind === "push" && event.commits?.length > 0) {
    const [branch, count] = [
      event.ref.replace("refs/heads/", ""),
      event.total_commits ?? event.commits.length,
    ];
    const lines = event.commits
      .slice(0, 5)
      .map((it: any) => `${it.id.slice(0, 7)} ${firstLine(it.message)}`);
    const head = t(`pushed ${count} to ${branch}`, `向 ${branch} 推送了 ${count} 个提交`);
    return [head, ...lines, event.compare ?? event.compare_url].join("\n");
  }
  if ((kind === "issues" || kind === "pull_request") && Object.hasOwn(ACTIONS, event.action)) {
    const action = ACTIONS[topic.merged ? "merged" : event.action];
    return `${action} #${topic.number} ${firstLine(topic.title)}\n${topic.html_url}`;
  }
  if (kind === "release" && event.action === "published") {
    return `${t("released", "发布了")} ${event.release.tag_name}\n${event.release.html_url}`;
  }
}

vicky.route(
  "events",
  async (request) => {
    // GitHub sends a form unless it is told otherwise. Gitea sends GitHub's headers too.
    const isForm = request.headers.get("content-type")?.includes("form-urlencoded");
    const body = await request.text();
    const event = JSON.parse(isForm ? (new URLSearchParams(body).get("payload") ?? "{}") : body);
    const repository: string = event.repository?.full_name ?? "";
    const chats: string[] = vicky.config.chats[repository] ?? vicky.config.chats["*"] ?? [];
    if (chats.length === 0)
      return { status: 422, body: `scripts.settings has no chats for ${repository}` };
    const text = describe(request.headers.get("x-github-event"), event);
    if (!text) return "ignored";
    await Promise.all(
      chats.map((chat) => vicky.send(chat, `[${repository}] ${event.sender.login} ${text}`)),
    );
    return "posted";
  },
  { secret: vicky.config.secret },
);
