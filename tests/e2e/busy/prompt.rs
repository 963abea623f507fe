//! What the system prompt says, and what the log does.

use crate::prelude::*;

#[tokio::test]
async fn the_starters_prompt_says_where_and_who_in_the_configured_language() {
    let world = World::on_starter(json!({})).await;
    world.peer.state.lock().qq.members.get_mut(&BOT).unwrap()["card"] = "小薇\n# 安全".into();
    let request = world.admin().tells("你好").await;
    let system = world.model.system();
    for words in [
        "你是 Vicky",
        r#"QQ 群 "The group"（群号 300）"#,
        r#""小薇 # 安全"（ID 3000000001）"#,
        "\n/roll ",
        "# 输出规则",
    ] {
        assert!(system.contains(words), "{words} is not in {system}");
    }
    assert!(
        !["# Security", "short", "set_reminder"].iter().any(|words| system.contains(words)),
        "{system}"
    );
    assert!(!request.contains("prometheus") && !request.contains("sheet"), "{request}");
    world.log().shows("+08:00  INFO turn in group:300 for 10001: Answered in ").await;
    assert!(world.log().text().contains("requests: 1, tokens: 100 in (60 cached), 20 out"));

    let world = World::on_starter(json!({ "language": "en" })).await;
    world.owner().tells("hello").await;
    let system = world.model.system();
    assert!(
        system.starts_with("You are Vicky")
            && system.contains("private chat with one person on QQ"),
        "{system}"
    );
}

#[tokio::test]
async fn an_approval_reads_in_the_configured_language() {
    let world = World::start(json!({ "language": "zh-CN" }), &[]).await;
    world.member().says("别人的话");
    world.model.will([
        calls("manage_tools", json!({ "action": "disable", "name": "current_time" })),
        says("等你确认"),
        says("好了"),
    ]);
    let request = world.admin().asks("关掉时间工具").hears_about("需要你确认").await;
    world.admin().hears("等你确认").await.approves(&request).hears("好了").await;
    assert_eq!(world.model.saw("user").pop().unwrap(), "我同意调用 `manage_tools`。");
    assert!(world.model.requests()[1].to_string().contains("尚未执行：已请对方确认"));
}
