//! What someone who knows browsers and Node writes at first try works, or its error says what to use.

use crate::rig::*;

async fn said(file: &str, body: &str) -> String {
    let rig = Rig::new();
    match rig.try_load(file, &go(file, "", body)).await {
        Ok(()) => rig.say("/go").await,
        Err(error) => error.to_string(),
    }
}

#[tokio::test]
async fn it_gives_what_node_gives() {
    let date = "new Date(Date.UTC(2026, 11, 30, 6, 5, 9))";
    for (code, expected) in [
        ("({}) instanceof File".to_owned(), "false"),
        ("await new File(['你'], 'a.txt').text()".to_owned(), "你"),
        ("Buffer.from('你好').toString('base64')".to_owned(), "5L2g5aW9"),
        ("Buffer.from('ff00', 'hex').toString('hex')".to_owned(), "ff00"),
        ("new TextDecoder('gbk').decode(new Uint8Array([196, 227]))".to_owned(), "你"),
        ("structuredClone(new Map([[1, [new Date(5)]]])).get(1)[0].getTime()".to_owned(), "5"),
        ("crypto.getRandomValues(new Uint32Array(3)).length".to_owned(), "3"),
        ("[...new Headers({ B: '1', a: '2' })].join()".to_owned(), "a,2,b,1"),
        ("(await Response.json({ a: 1 }).json()).a".to_owned(), "1"),
        ("(1234567.891).toLocaleString()".to_owned(), "1,234,567.891"),
        ("(0.5).toLocaleString('zh-CN', { minimumFractionDigits: 2 })".to_owned(), "0.50"),
        (format!("{date}.toLocaleString('zh-CN', {{ timeZone: 'UTC' }})"), "2026/12/30 06:05:09"),
        (
            format!("{date}.toLocaleDateString('zh-CN', {{ timeZone: 'America/Los_Angeles' }})"),
            "2026/12/29",
        ),
        (
            format!(
                "{date}.toLocaleTimeString('zh-CN', {{ timeZone: 'Asia/Shanghai', hour12: false }})"
            ),
            "14:05:09",
        ),
        (
            format!("{date}.toLocaleString('en-US', {{ timeZone: 'UTC' }})"),
            "12/30/2026, 6:05:09 AM",
        ),
    ] {
        assert_eq!(said("a.js", &format!("return String({code})")).await, expected, "{code}");
    }
}

#[tokio::test]
async fn an_error_names_what_to_use() {
    for (file, code, advice) in [
        ("a.js", "new Date().toLocaleString('de-DE')", "vicky.formatTime"),
        ("a.js", "new Intl.DateTimeFormat()", "vicky.formatTime"),
        ("a.js", "process.env.KEY", "vicky.config"),
        ("a.js", "localStorage.getItem('a')", "vicky.kv"),
        ("a.js", "require('fs')", "vicky.fs"),
        ("a.js", "await vicky.kv.gett('a')", "did you mean vicky.kv.get?"),
        ("a.ts", "await vicky.sendGroupMesage(1, 'a')", "did you mean vicky.sendGroupMessage?"),
        ("a.lua", "ctx.replay('a')", "did you mean ctx.reply?"),
        ("a.js", "const list = [1]; list.size()", "list.size is not a function"),
        ("a.js", "await vicky.schedule('a', 5000)", "vicky.now().ms + delay"),
    ] {
        let error = said(file, code).await;
        assert!(error.contains(advice), "{code}: {error}");
    }
}

#[tokio::test]
async fn a_returned_list_is_a_message_whatever_it_leaves_out() {
    for (code, expected) in [
        ("['hi ', null, vicky.at(1)]", "hi @1"),
        ("['a', false && vicky.at(1), 'b']", "ab"),
        ("Promise.all([ctx.reply('a'), ctx.reply('b')])", "a|b"),
    ] {
        assert_eq!(said("a.js", &format!("return {code}")).await, expected);
    }
}

#[tokio::test]
async fn values_in_html_stay_values() {
    for (file, code, expected) in [
        ("a.lua", "vicky.html('%d %s %.1f 50%% 9%', 1, '<', 0.26)['$html']", "1 &#60; 0.3 50% 9%"),
        ("a.lua", "vicky.html('%s', 1, 2)", "1 places such as `%s`, and 2 values"),
        (
            "a.js",
            "vicky.html`<p style=\"color: ${'rgb(1, 2, 3)'}\">${'a;b'}`.$html",
            "rgb(1, 2, 3)\">a;b",
        ),
        ("a.js", "vicky.html`<p style=\"color: ${'red;display:none'}\">`", "one plain value"),
        ("a.js", "vicky.html`<style>p { background: ${'URL(http://a)'} }`", "one plain value"),
    ] {
        let outcome = said(file, &format!("return {code}")).await;
        assert!(outcome.contains(expected), "{code}: {outcome}");
    }
}

#[tokio::test]
async fn the_same_bytes_cannot_be_multiplied_in_the_host() {
    let error = said("a.js", "await vicky.kv.set('a', [new Uint8Array(9), { $bytes: 0 }])").await;
    assert!(error.contains("`$bytes`"), "{error}");
}

#[tokio::test]
async fn a_pattern_that_the_host_cannot_decide_is_matched_exactly_by_the_script() {
    let rig = Rig::new();
    rig.load("a.js", "vicky.hears(/(.)\\1(?!x)/, (_, match) => match[0])").await;
    rig.model.will_answer(Answer::text("from the model"));
    assert_eq!(rig.say("abx aax").await, "from the model");
    assert_eq!(rig.say("好好学习").await, "好好");
}

#[tokio::test]
async fn the_store_has_room_for_pictures_and_names_its_key_when_it_is_full() {
    let fill = "for (let i = 0; i < 40; i++) await vicky.kv.set(i, new Uint8Array(300_000).fill(i)); return (await vicky.kv.get(39))[299_999]";
    assert_eq!(said("a.js", fill).await, "39");
    let rig = Rig::with(|settings| settings.limits.stored_bytes = 1 << 20);
    let error = rig.load("a.js", &go("a.js", "", fill)).await.say("/go").await;
    assert!(error.contains("`scripts.limits.a.storedKb` raises that"), "{error}");
}

#[tokio::test]
async fn an_expired_entry_makes_room() {
    let rig = Rig::with(|settings| settings.limits.stored_bytes = 100_000);
    let fill = "for (let i = 0; i < 5; i++) { await vicky.kv.set(i, 'x'.repeat(60_000), { ttlMs: 1 }); await vicky.sleep(1100) } return (await vicky.kv.list()).length";
    assert_eq!(rig.load("a.js", &go("a.js", "", fill)).await.say("/go").await, "0");
}

#[tokio::test]
async fn a_setting_that_does_not_fit_is_named_and_a_secret_is_not_quoted() {
    let rig =
        Rig::with(|settings| settings.config = json!({ "count": "many", "key": ["hunter2"] }));
    let load = async |schemas: &str| {
        rig.try_load("a.js", &format!("const settings = {schemas}")).await.unwrap_err().to_string()
    };
    let error = load("{ count: { type: 'integer' } }").await;
    assert!(error.contains("scripts.settings.a") && error.contains("count"), "{error}");
    let error = load("{ key: { type: 'integer', secret: true } }").await;
    assert!(error.contains("scripts.settings.a.key") && !error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn a_confined_script_must_declare_each_new_ability() {
    let rig = Rig::new();
    for (top, declaration) in [
        ("vicky.hears('a', () => {})", "hooks: [\"hears\"]"),
        ("vicky.route('a', () => {})", "routes: true"),
        ("vicky.job('a', () => {})", "jobs: true"),
    ] {
        let error = rig.try_load_untrusted("a.js", top, json!({})).await.unwrap_err().to_string();
        assert!(error.contains(declaration), "{error}");
    }
    for (call, declaration) in [
        ("vicky.history(ctx.conversationId)", "history: true"),
        ("vicky.startTurn(ctx.conversationId, 'a')", "turns: true"),
        ("vicky.telegram('getMe')", "telegram: [\"getMe\"]"),
        ("ctx.ask('a', { anyone: true })", "hooks: [\"hears\"]"),
        ("ctx.reply(vicky.audio('https://example.com/a.mp3'))", "permissions.net"),
    ] {
        rig.try_load_untrusted("a.js", &go("a.js", "", &format!("await {call}")), json!({}))
            .await
            .unwrap();
        let error = rig.say("/go").await;
        assert!(error.contains(declaration), "{error}");
    }
}
