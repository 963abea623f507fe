// Says good morning. It is off until its settings name some groups, in the console or like this:
// "scripts": { "settings": { "morning": { "groups": [300], "cron": "0 8 * * *", "text": "早上好！" } } }

export const permissions = { send: true };

export const settings = {
  groups: { type: "array", default: [], description: "群号 / The groups to greet" },
  cron: { type: "string", default: "0 8 * * *", description: "时间 / When, as in a crontab" },
  text: { type: "string", default: "☀️ 早上好！", description: "问候语 / The greeting" },
};

const { cron, text } = vicky.config;
/** @type {Id[]} */
const targets = vicky.config.groups;

if (targets.length > 0) {
  vicky.cron(cron, () => Promise.all(targets.map((id) => vicky.sendGroupMessage(id, text))));
}
