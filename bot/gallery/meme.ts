// Puts someone's avatar, or a picture, on a poster with your words: /meme @someone TEXT
// 把某人的头像或一张图片配上文字做成表情包：/meme @某人 文字

const t = (en: string, zh: string): string => (vicky.language === "zh-CN" ? zh : en);

export const settings: Settings = {
  caption: {
    type: "string",
    default: t("WANTED", "通缉"),
    description: t("The words if none are given", "未给出文字时使用的文字"),
  },
  perMinute: {
    type: "integer",
    default: 3,
    description: t("Posters for each person in a minute", "每人每分钟可做几张"),
  },
};

vicky.command({
  name: "meme",
  aliases: ["表情包"],
  description: t("A poster: /meme @someone TEXT", "做表情包：/meme @某人 文字"),
  async execute(ctx, text) {
    const count = await vicky.kv.incr(ctx.userId, 1, { ttlMs: 60_000 });
    if (count > vicky.config.perMinute) return t("Wait a minute.", "请稍等一分钟。");
    const given = ctx.images[0] ?? ctx.quote?.images[0];
    const who = ctx.mentions[0] ?? (ctx.quote?.userId || ctx.userId);
    const picture = given ? await given.bytes() : await vicky.avatar(who);
    if (!picture)
      return t(
        "I see no avatar. Send a picture with the command.",
        "看不到头像，请随命令发一张图片。",
      );
    const words = ctx.mentions
      .reduce((rest, id) => rest.replace(`@${id}`, ""), text)
      .replaceAll("[image]", "");
    const caption = [...words.trim()].slice(0, 60).join("") || vicky.config.caption;
    const html = vicky.html`<div style="padding: 24px; background: #111; color: #fff; text-align: center">
      <img src="${picture}" style="width: 272px; height: 272px; object-fit: cover; border: 3px solid #fff">
      <div style="margin-top: 14px; font-size: 32px; font-weight: bold">${caption}</div></div>`;
    return vicky.image(await vicky.render({ html, width: 320 }));
  },
});
