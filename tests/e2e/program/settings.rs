use crate::prelude::*;

async fn in_force(home: &Home, variables: &[(&str, &str)]) -> (Value, String) {
    let shown = finish(home.command(&["config"]).envs(variables.iter().copied())).await;
    (serde_json::from_str(&shown.out).unwrap_or_else(|_| panic!("{shown:?}")), shown.err)
}

#[tokio::test]
async fn later_layers_win_key_by_key() {
    let home = Home::new();
    home.save("config.json", r#"{"model": "a", "maxSteps": "${STEPS}", "oneBot": {"adminList": [1], "userWhitelist": [2]}}"#);
    home.save(
        "config.local.json",
        r#"{"model": "b", "currency": "$${X} ${X}${UNSET}", "oneBot": {"adminList": [3]}}"#,
    );
    let (settings, warnings) = in_force(&home, &[("STEPS", "5"), ("X", "${STEPS}")]).await;
    assert_eq!((&settings["model"], &settings["maxSteps"]), (&json!("b"), &json!(5)));
    assert_eq!(settings["currency"], "${X} ${STEPS}");
    assert_eq!(
        (&settings["oneBot"]["adminList"], &settings["oneBot"]["userWhitelist"]),
        (&json!(["3"]), &json!(["2"]))
    );
    assert!(
        warnings.contains("config.local.json:1: currency: the variable UNSET is not set"),
        "{warnings}"
    );
    assert_eq!(in_force(&home, &[("STEPS", "5"), ("VICKY_MODEL", "c")]).await.0["model"], "c");
}

#[tokio::test]
async fn a_vendors_variable_serves_only_that_vendor() {
    for (variable, base_url, key) in [
        ("OPENAI_API_KEY", "https://api.openai.com/v1", "***"),
        ("OPENAI_API_KEY", "", ""),
        ("OPENAI_API_KEY", "https://api.deepseek.com", ""),
        ("OPENAI_API_KEY", "https://api.openai.com.example/v1", ""),
        ("ZAI_API_KEY", "https://open.bigmodel.cn/api/paas/v4", "***"),
        ("ZHIPUAI_API_KEY", "https://open.bigmodel.cn/api/paas/v4", "***"),
    ] {
        let home = Home::new();
        home.save("config.json", json!({ "baseUrl": base_url }).to_string());
        let settings = in_force(&home, &[(variable, "sk-vendor")]).await.0;
        assert_eq!(settings["apiKey"], key, "{variable} at {base_url}");
    }
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let (clean, real) = (Home::new(), Home::new());
    clean.save("config.json", r#"{"approval":"deny","language":"zh-CN","timezone":"UTC","oneBot":{"adminList":["1"],"groupWhitelist":["2","3"]}}"#);
    let as_saved = "\u{feff}// mine\r\n{ \"approval\": \"DENY\", /* x */ \"language\": \"zh-cn\", \"timezone\": \"utc\", \"model\": null, \"maxSteps\": 8.0,\r\n\
                    \"oneBot\": { \"adminList\": 1, \"groupWhitelist\": [2, \" 3 \",], },\r\n}\r\n";
    real.save("config.json", as_saved).save("config.local.json", "");
    assert_eq!(in_force(&real, &[]).await, in_force(&clean, &[]).await);
}

#[tokio::test]
async fn a_kotlin_config_works_as_it_is() {
    let home = Home::new();
    let kotlin = json!({
        "model": "deepseek-v4-flash", "apiKey": "", "baseUrl": "", "maxSteps": 15, "maxMemoryRounds": 10,
        "maxContextLength": 16000, "mode": "VERBOSE", "temperature": null, "agentMd": "AGENT.md — 未奇.md",
        "debug": false, "think": true, "streaming": true, "builtinTools": false, "lazyToolSchema": true,
        "toolStates": { "github": false }, "skillStates": {},
        "oneBot": { "url": "ws://127.0.0.1:3001", "token": "", "adminList": ["1"], "groupWhitelist": [], "userWhitelist": [] },
        "embedding": { "enabled": false, "baseUrl": "", "apiKey": "", "model": "" },
        "memory": { "enabled": false, "topK": 5 },
    });
    home.save("config.json", kotlin.to_string()).save("AGENT.md — 未奇.md", "未奇");
    let checked = home.run(&["check"]).await;
    assert!(checked.code == 0 && !checked.err.contains("unknown key"), "{checked:?}");
    assert_eq!(std::fs::read_to_string(home.path("config.json")).unwrap(), kotlin.to_string());

    let defaults = in_force(home.save("config.json", "{}"), &[]).await.0;
    let expected = json!({ "mode": "SILENT", "maxSteps": 8, "maxMemoryRounds": 50, "baseUrl": null, "oneBot": null });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(defaults[key], *value));
}

#[tokio::test]
async fn an_unknown_key_warns_and_suggests_the_nearest() {
    let home = Home::new();
    home.save("config.json", "{\n\"max_steps\": 3,\n\"oneBot\": {\n\"adminLst\": []}, \"zzz\": 1}");
    let warnings = in_force(&home, &[]).await.1;
    assert!(
        warnings
            .contains("config.json:2: max_steps: unknown key, ignored; did you mean `maxSteps`?"),
        "{warnings}"
    );
    assert!(warnings.contains(
        "config.json:4: oneBot.adminLst: unknown key, ignored; did you mean `adminList`?"
    ));
    assert!(warnings.contains("zzz: unknown key, ignored\n"));
}

#[tokio::test]
async fn a_fault_names_file_line_and_key() {
    let deep = format!("{{\"extraBody\": {}", "[".repeat(100_000));
    for (content, fault) in [
        (
            "{\n\"maxSteps\": 0}".as_bytes(),
            ":2: maxSteps: invalid value: integer `0`, expected a whole number from 1",
        ),
        (b"{\n\n\"mode\": \"VERBSE\"}", ":3: mode: there is no mode `VERBSE`"),
        (b"{\"groups\": {\"300\": {\n\"mode\": \"x\"}}}", ":2: groups.300.mode: "),
        (
            b"{\"oneBot\": {\"adminList\": [1,\n\"2,3\"]}}",
            ":2: oneBot.adminList.1: `2,3` is no QQ number",
        ),
        (b"{\"oneBot\": {\"adminList\": [\"*\"]}}", "every stranger an admin"),
        (
            b"{\"oneBot\": {\"url\": \"127.0.0.1:3001\"}}",
            "oneBot.url: expected an address that starts with ws://",
        ),
        (b"{\"timezone\": \"Beijing\"}", "timezone: `Beijing` is no IANA time zone"),
        ("{\"apiKey\": \"sk-…\"}".as_bytes(), ":1: apiKey: "),
        ("{\"model\": \"a\"，\n\"debug\": true}".as_bytes(), "ASCII punctuation, not `，`"),
        (b"{\"mode\": \"CHAT\",\n\"mode\": \"SILENT\"}", ":2: `mode` is already set on line 1"),
        (b"{\n\"model\": \"a\"", "config.json:"),
        (b"[]", "one object"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
        (deep.as_bytes(), "config.json:1:"),
    ] {
        let checked = Home::new().save("config.json", content).run(&["check"]).await;
        assert!(checked.code == 1 && checked.err.contains(fault), "{fault}: {checked:?}");
    }
}

#[tokio::test]
async fn no_secret_is_shown() {
    let home = Home::new();
    let script = json!({ "city": "上海", "appToken": "hidden4", "appId": "${APP}" });
    let settings = json!({
        "apiKey": ["hidden1", "hidden8"], "baseUrl": "https://me:hidden2@example.com/v1?key=hidden3", "headers": { "X-A": "hidden5" },
        "oneBot": { "token": 987654321 }, "scripts": { "settings": { "weather": script } },
    });
    home.save("config.json", settings.to_string());
    home.save(
        "config.local.json",
        r#"{"scripts": {"settings": {"weather": {"login": "hidden7"}}}}"#,
    );
    let shown = in_force(&home, &[("APP", "hidden6")]).await.0.to_string();
    assert!(!shown.contains("hidden") && !shown.contains("987654321"), "{shown}");
    assert!(shown.contains("上海") && shown.contains("https://example.com/v1"), "{shown}");
}
