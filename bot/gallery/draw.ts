// Draws and edits pictures through an OpenAI-compatible API: /draw DESCRIPTION
// 通过兼容 OpenAI 的接口画图和改图：/draw 描述

const t = (en: string, zh: string): string => (vicky.language === "zh-CN" ? zh : en);

// Some servers answer with the address of the picture, which may be on any host.
export const permissions: Permissions = { net: ["*", "$baseUrl"] };

export const settings: Settings = {
  baseUrl: {
    type: "string",
    default: "https://api.openai.com/v1",
    description: t("The API's address", "接口地址"),
  },
  apiKey: { type: "string", secret: true, description: t("Its key", "接口密钥") },
  model: { type: "string", default: "gpt-image-1", description: t("The model", "模型") },
  size: { type: "string", default: "1024x1024", description: t("The picture's size", "图片尺寸") },
  perDay: {
    type: "integer",
    default: 3,
    description: t("Pictures for each person in a day", "每人每天可画几张"),
  },
  totalPerDay: {
    type: "integer",
    default: 30,
    description: t("Pictures for everyone in a day", "所有人每天共可画几张"),
  },
};

async function hasAllowance({ userId, isAdmin }: Context): Promise<boolean> {
  const count = (who: string): Promise<number> =>
    vicky.kv.incr(`${vicky.now().day}/${who}`, 1, { ttlMs: 86_400_000 });
  return (
    isAdmin ||
    ((await count(userId)) <= vicky.config.perDay &&
      (await count("all")) <= vicky.config.totalPerDay)
  );
}

async function form(fields: Record<string, string>, picture: Attachment): Promise<FormData> {
  const [data, bytes] = [new FormData(), await picture.bytes()];
  for (const [name, value] of Object.entries(fields)) data.append(name, value);
  // The API wants the picture's real format, which its first byte tells.
  const format = { 0x89: "png", 0x52: "webp" }[bytes[0]] ?? "jpeg";
  data.append("image", new Blob([bytes], { type: `image/${format}` }), `image.${format}`);
  return data;
}

/** Gives the picture, or the reason why there is none. */
async function draw(ctx: Context, prompt: string): Promise<Segment | string> {
  const { baseUrl, apiKey, model, size } = vicky.config;
  if (apiKey === undefined)
    return t("The operator has not set up drawing.", "运维者还没有配置画图。");
  if (!(await hasAllowance(ctx))) return t("No more pictures today.", "今天的画图次数已用完。");
  const [fields, given] = [{ model, size, prompt }, ctx.images[0] ?? ctx.quote?.images[0]];
  const response = await fetch(
    `${baseUrl.replace(/\/$/, "")}/images/${given ? "edits" : "generations"}`,
    {
      method: "POST",
      headers: { Authorization: `Bearer ${apiKey}` },
      body: given ? await form(fields, given) : fields,
      timeoutMs: 240_000,
    },
  );
  if (!response.ok) {
    console.warn(`the API answered ${response.status}: ${(await response.text()).slice(0, 300)}`);
    return t("That could not be drawn.", "没能画出来。");
  }
  const [{ b64_json, url }] = (await response.json()).data;
  return vicky.image(
    b64_json ? vicky.base64.decodeBytes(b64_json) : await (await fetch(url)).bytes(),
  );
}

vicky.command({
  name: "draw",
  aliases: ["画"],
  description: t("Draw, or change a picture: /draw DESCRIPTION", "画图或改图：/draw 描述"),
  async execute(ctx, text) {
    const prompt = text.replaceAll("[image]", "").trim();
    return prompt
      ? [vicky.at(ctx.userId), " ", await draw(ctx, prompt)]
      : t("/draw DESCRIPTION", "/draw 描述");
  },
});

vicky.tool({
  name: "draw_picture",
  description:
    "Draw a picture and send it. If the message has or quotes a picture, that is changed.",
  parameters: { type: "object", properties: { prompt: { type: "string" } }, required: ["prompt"] },
  async execute(ctx, { prompt }) {
    const drawn = await draw(ctx, prompt);
    return typeof drawn === "string" ? drawn : { toAgent: "Sent.", userReply: drawn };
  },
});
