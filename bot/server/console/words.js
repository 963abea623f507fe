// The console's words. The English is the key, so the type checker finds any that lacks its Chinese.

const CHOSEN = "vicky-language";
const OF_THE_BOT = "vicky-bot-language";

export const TEST_GROUP = "group:0";

const pick = () =>
  (
    localStorage.getItem(CHOSEN) ??
    localStorage.getItem(OF_THE_BOT) ??
    navigator.language
  ).startsWith("zh")
    ? "zh-CN"
    : "en";

export let language = pick();

/** @param {string} tag */
export function setLanguage(tag, { isDefault = false } = {}) {
  localStorage.setItem(isDefault ? OF_THE_BOT : CHOSEN, tag);
  language = pick();
}

/** @param {keyof typeof CHINESE} english */
export const t = (english) => (language === "en" ? english : CHINESE[english]);

/** @param {string} id */
export const chatName = (id) =>
  id === TEST_GROUP
    ? t("Test group")
    : id.replace(/^group:/, `${t("Group")} `).replace(/^private:/, `${t("Private")} `);

const CHINESE = {
  "Vicky cannot be reached.": "无法连接到 Vicky。",
  Cancel: "取消",
  "This needs your approval.": "这个操作需要你确认。",
  Approve: "同意",
  Decline: "拒绝",
  approved: "已同意",
  declined: "已拒绝",
  "Nothing was changed.": "没有任何改动。",
  "No group has any yet.": "还没有群的数据。",
  Messages: "消息",
  Tokens: "Token",
  "Cache hits": "缓存命中",
  Cost: "费用",
  online: "在线",
  "logged out": "已掉线",
  "not connected": "未连接",
  "not configured": "未配置",
  Scripts: "脚本",
  live: "运行中",
  failed: "失败",
  "Running for": "已运行",
  h: "小时",
  min: "分钟",
  "By group": "各群",
  days: "天",
  Period: "时间范围",
  Overview: "概览",
  running: "进行中",
  "asks first": "需要确认",
  done: "完成",
  Summary: "摘要",
  in: "输入",
  cached: "缓存",
  out: "输出",
  "Stopped.": "已停止。",
  "The bot said nothing.": "机器人没有发言。",
  "Say something, or /help": "说点什么，或输入 /help",
  Message: "消息",
  Send: "发送",
  "Delete this chat for good?": "永久删除这个对话？",
  Delete: "删除",
  Clear: "清空",
  Export: "导出",
  Member: "群友",
  Nickname: "昵称",
  Stop: "停止",
  Chat: "对话",
  "New chat": "新对话",
  "Test group": "测试群",
  Model: "模型",
  "You play a member here. Nothing goes to QQ.": "你在这里扮演普通群友，消息不会发到 QQ。",
  "You speak as an admin here.": "你在这里以管理员身份发言。",
  "@ the bot": "@ 机器人",
  "old version runs": "旧版本运行中",
  off: "已停用",
  "New script": "新建脚本",
  "There are no scripts yet.": "还没有脚本。",
  confined: "受限",
  Offers: "提供",
  none: "无",
  Permissions: "权限",
  Source: "源码",
  Transcript: "测试对话",
  "File name": "文件名",
  "Discard your edits?": "放弃未保存的修改？",
  "Roll back": "回滚",
  current: "当前",
  "Versions appear here once it is saved.": "保存后，历史版本会显示在这里。",
  "Give a file name that ends in .js, .ts or .lua.": "请填写以 .js、.ts 或 .lua 结尾的文件名。",
  "There is a script of that name already.": "已有同名脚本。",
  line: "行",
  passed: "通过",
  "Delete this script?": "删除这个脚本？",
  Save: "保存",
  State: "状态",
  Log: "日志",
  Versions: "版本",
  "A script that is a folder can be changed only on the server.":
    "文件夹形式的脚本只能在服务器上修改。",
  Test: "测试",
  answered: "已回复",
  command: "命令",
  silent: "未发言",
  ignored: "已忽略",
  stopped: "已中止",
  "There are no such messages.": "没有符合条件的消息。",
  Traces: "追踪",
  "Words, name or id": "内容、昵称或编号",
  Outcome: "结果",
  all: "全部",
  Refresh: "刷新",
  "Nothing is remembered yet.": "还没有记忆。",
  Forget: "忘记",
  Erased: "已清除",
  message: "消息",
  fact: "事实",
  preference: "偏好",
  "Erase this, and all that was derived from it?": "清除这一条，以及由它得出的全部内容？",
  "Nothing was found.": "没有找到。",
  "There are no facts yet. Search to find messages.": "还没有提炼出事实，可搜索原始消息。",
  Search: "搜索",
  "Forget all": "全部忘记",
  "Erase all that is remembered of this chat?": "清除这个聊天的全部记忆？",
  Collection: "知识库",
  "Remove this document?": "移除这个文档？",
  Remove: "移除",
  Passages: "段落",
  "There are no documents yet.": "还没有文档。",
  Upload: "上传",
  "A group can search a collection once knowledge.NAME is on in its settings.":
    "在群设置中打开 knowledge.名称 后，该群即可检索这个知识库。",
  Memory: "记忆",
  "Facts and messages": "事实与消息",
  Documents: "文档",
  "It also needs QQ, memory or documents to be set up.": "还需要先配置 QQ、记忆或文档。",
  admin: "管理员",
  risky: "高风险",
  Reset: "重置",
  Setting: "设置项",
  Value: "值",
  "It has the general settings.": "使用通用设置。",
  Set: "设置",
  "Group number": "群号",
  "Add group": "添加群",
  Groups: "群",
  Tools: "工具",
  Skills: "技能",
  Settings: "设置",
  Light: "浅色",
  Dark: "深色",
  "Sign out": "退出",
  "Run this on the server, and open the link that it prints:":
    "在服务器上运行下面的命令，并打开它给出的链接：",
  "That link is used or has expired.": "这个链接已用过或已过期。",
  Group: "群",
  Private: "私聊",
};
