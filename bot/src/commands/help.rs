//! `/help`

use std::sync::Arc;

use vicky_core::{Language, Tool, ToolContext, ToolKind, ToolSpec};

pub(super) fn command() -> Arc<dyn Tool> {
    let spec = ToolSpec::command("help", "List the commands").with_alias("h");
    super::command(spec, |context, _| async move { Ok(list(&context)) })
}

fn list(context: &ToolContext) -> String {
    let line = |spec: &Arc<ToolSpec>| {
        let names = std::iter::once(&spec.name).chain(&spec.aliases).map(|name| format!("/{name}"));
        let names = names.collect::<Vec<_>>().join(" ");
        match summary(spec, context.language()) {
            "" => names,
            summary => format!("{names} - {summary}"),
        }
    };
    let commands = context.agent().permitted(context.inbound(), ToolKind::Command);
    commands.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// No script can have these names, so they always mean the built-in commands.
fn summary(spec: &ToolSpec, language: Language) -> &str {
    let chinese = match spec.name.as_str() {
        "approve" => "确认一个等待中的高风险操作：/approve [确认码]",
        "ctx" => "查看上下文用量；/ctx clear 清空，/ctx compact 压缩，/ctx drop [轮次] 移出一轮",
        "continue" => "让模型从停下的地方继续",
        "followup" => "等当前这轮结束后再问：/followup 内容",
        "model" => "列出或切换这里的模型：/model [名称 | default]",
        "new" => "开始新会话：/new [名称]",
        "session" => "列出、恢复、分叉和导出会话：/session help",
        "stop" => "停止你正在进行和排队的对话；管理员可停止所有人的",
        "think" => "设置这里的思考强度：/think off | low | medium | high | default",
        "memory" => "列出我在这里记得的关于你的事；/memory share 编号 可在所有聊天中共享",
        "forget" => "清除我在这里关于你的全部记忆；/forget 编号 或 /forget 关键词 只清除一部分",
        "vibe" => "让编程子代理在工作区里完成任务：/vibe 任务",
        "aiops" => "排查正在触发的告警并生成报告",
        "undo" => "撤销上一轮对工作区文件的改动",
        "tasks" => "列出这里的任务：/tasks [编号]",
        "group" => "查看或修改群设置：/group [群号] [键 值 | reset [键]]",
        "reminders" => "列出你在这里的提醒；/reminders cancel 编号 可取消",
        "usage" => "查看今天的 token、缓存命中和费用；管理员可用 /usage 天数",
        "why" => "解释上一条或指定的消息为何如此处理：/why [编号 | @某人 | 关键词 | list]",
        "whoami" => "查看你的 ID 和身份",
        "pair" => "在私聊中用配对码成为管理员：/pair 配对码",
        "help" => "列出命令",
        "script" => "管理脚本：/script list",
        "tool" => "直接调用工具：/tool 名称 参数",
        _ => spec.summary(),
    };
    language.pick(spec.summary(), chinese)
}
