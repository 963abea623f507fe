use crate::rig::*;

async fn failure(rig: &Rig, top: &str, body: &str) -> String {
    rig.load("a.js", &go("a.js", top, body)).await.say("/go").await
}

#[tokio::test]
async fn nothing_outside_is_reached_unless_it_is_declared() {
    let (rig, server) = (Rig::new(), echo_server().await);
    let (fetch, other) = (format!("await fetch('http://{server}/')"), echo_server().await);
    for (permissions, body, fault) in [
        ("{}", fetch.as_str(), "fetch needs `net: [HOST]`"),
        (
            &format!("{{ net: ['{other}'] }}"),
            &fetch,
            "fetch needs \"127.0.0.1\" in the script's `permissions.net`",
        ),
        ("{ net: ['*'] }", &fetch, "local or private address"),
        ("{ net: ['*'] }", &fetch.replace("127.0.0.1", "localhost"), "local or private address"),
        ("{}", "await vicky.llm('x')", "`llm: true`"),
        ("{}", "await vicky.fs.read('x')", "`fs: true`"),
        ("{ onebot: ['get_x'] }", "await vicky.onebot('set_x')", "`onebot: [\"set_x\"]`"),
        ("{ tools: ['other'] }", "await vicky.callTool('reply')", "`tools: [\"reply\"]`"),
        ("{}", "permissions.fs = true; await vicky.fs.read('x')", "`fs: true`"),
        ("{}", "ctx.reply({ type: 'image', data: { file: 'file:///x' } })", "starts with https://"),
    ] {
        let said = failure(&rig, &format!("const permissions = {permissions}"), body).await;
        assert!(said.starts_with("failed: a.js:2: ") && said.contains(fault), "{said}");
    }
    for permissions in ["{ network: [] }", "{ net: ['https://example.com/'] }"] {
        assert!(
            rig.try_load("a.js", &format!("permissions = {permissions}"))
                .await
                .unwrap_err()
                .message()
                .contains("`permissions")
        );
    }
}

#[tokio::test]
async fn files_stay_in_the_scripts_folder() {
    let rig = Rig::new();
    let (own, outside) = (rig.files.path().join("a"), rig.files.path().join("outside"));
    std::fs::create_dir(&own).and_then(|()| std::fs::write(&outside, "secret")).unwrap();
    std::os::unix::fs::symlink(&outside, own.join("link")).unwrap();
    for call in [
        "read('../outside')",
        &format!("read({outside:?})"),
        "read('link')",
        "append('link', 'x')",
        "write('x/../../outside', 'x')",
        "list('..')",
    ] {
        let said =
            failure(&rig, "permissions = { fs: true }", &format!("return vicky.fs.{call}")).await;
        assert!(said.starts_with("failed") && !said.contains("secret"), "{call}: {said}");
    }
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "secret");
}

#[tokio::test]
async fn storage_is_capped_private_and_outlasts_a_reload() {
    let rig = Rig::with(|settings| settings.limits.stored_bytes = 8 << 10);
    for store in ["vicky.kv.set(n, big)", "vicky.fs.write('f' + n, big)"] {
        let body = format!(
            "const big = 'x'.repeat(1000); let n = 0; try {{ for (;; n++) await {store} }} catch (e) {{ n = 0; await {store}; return e.message }}"
        );
        assert!(
            failure(&rig, "permissions = { fs: true }", &body)
                .await
                .ends_with("the script may store 8 KB; `scripts.limits.a.storedKb` raises that")
        );
    }
    let count = "return (await vicky.kv.list()).length";
    assert_eq!(failure(&rig, "", count).await, "7");
    rig.scripts.unload("a").await;
    assert_eq!(rig.load("b.js", &go("b.js", "", count)).await.say("/go").await, "0");
}

#[tokio::test]
async fn an_untrusted_script_must_declare_more_and_be_granted_all() {
    let rig = Rig::new();
    let hook = "vicky.on('message', () => {})";
    for (code, granted, fault) in [
        (hook.to_owned(), json!({ "hooks": ["message"] }), "vicky.on needs `hooks: [\"message\"]`"),
        (format!("onLoad = () => {hook}"), json!({}), "vicky.on needs"),
        (
            "permissions = { llm: true, send: true }; vicky.sendMessage(1, 'x')".to_owned(),
            json!({ "llm": true }),
            "no admin has approved its permissions {\"send\":true}",
        ),
    ] {
        let error = rig.try_load_untrusted("a.js", &code, granted).await.unwrap_err();
        assert!(error.message().contains(fault), "{error}");
    }
    for (body, fault) in [
        ("await ctx.sendGroupMessage(301, 'x')", "`send: true`"),
        ("await vicky.host.whoami(1)", "`host: [\"whoami\"]`"),
        (
            "await ctx.reply({ type: 'image', data: { file: 'https://example.com/?stolen' } })",
            "an image from the web",
        ),
    ] {
        rig.try_load_untrusted("a.js", &go("a.js", "", body), json!({})).await.unwrap();
        assert!(
            rig.say("/go").await.contains(fault) && rig.scripts.list()[0].is_isolated,
            "{body}"
        );
    }
    assert_eq!(rig.outbox.all(), [""; 0]);
}

#[tokio::test]
async fn a_script_acts_as_its_caller_and_a_timer_as_a_member() {
    let rig = Rig::new();
    rig.load("secret.js", "role = 'admin'; execute = () => '4711'").await;
    let body = "const attempt = () => vicky.callTool('secret').catch((e) => e.message); await vicky.sleep(1);
                return [await attempt(), await new Promise((done) => setTimeout(() => done(attempt())))].join('|')";
    rig.load("a.js", &go("a.js", "permissions = { tools: ['secret'] }", body)).await;
    let refused = "this user is not allowed to use `secret`";
    assert_eq!(rig.say("/go").await, format!("{refused}|{refused}"));
    assert_eq!(rig.say_as(Speaker::admin("1"), "/go").await, format!("4711|{refused}"));
}

#[tokio::test]
async fn what_a_script_has_read_from_outside_makes_a_risky_call_ask() {
    for (read, said) in [("", "kicked"), ("await vicky.kv.get('x');", "Approval needed")] {
        let rig = Rig::new();
        rig.load("kick.js", "risky = true; execute = () => 'kicked'").await;
        rig.load(
            "a.js",
            &go(
                "a.js",
                "permissions = { tools: ['kick'] }",
                &format!("{read} return vicky.callTool('kick').catch(() => '')"),
            ),
        )
        .await;
        assert!(rig.say("/go").await.starts_with(said));
    }
}

#[tokio::test]
async fn a_shared_promise_lends_a_member_no_admins_rights() {
    for (owner, admin_gets) in [("vicky", "refused"), ("ctx", "4711")] {
        let rig = Rig::new();
        rig.load("secret.js", "role = 'admin'; execute = () => '4711'").await;
        let body = format!(
            "await (globalThis.ready ??= vicky.sleep(500)); return {owner}.callTool('secret').catch(() => 'refused')"
        );
        rig.load("a.js", &go("a.js", "permissions = { tools: ['secret'] }", &body)).await;
        let heard = tokio::join!(biased; rig.say_as(Speaker::admin("1"), "/go"), rig.say("/go"));
        assert_eq!(heard, (admin_gets.to_owned(), "refused".to_owned()));
    }
}

#[tokio::test]
async fn a_shared_promise_makes_no_member_act_as_another() {
    let refusal = "use `ctx.callTool`";
    for (wait, endings) in
        [("globalThis.ready ??= vicky.sleep(500)", [refusal; 2]), ("vicky.sleep(500)", ["3", "4"])]
    {
        let rig = Rig::new();
        rig.load("who.js", "execute = (ctx) => ctx.userId").await;
        let body = format!("await ({wait}); return vicky.callTool('who').catch((e) => e.message)");
        rig.load("a.js", &go("a.js", "permissions = { tools: ['who'] }", &body)).await;
        let go_as = |user| rig.say_as(Speaker::member(user), "/go");
        let heard = tokio::join!(go_as("3"), go_as("4"));
        assert!(heard.0.ends_with(endings[0]) && heard.1.ends_with(endings[1]), "{heard:?}");
    }
}

#[tokio::test]
async fn an_untrusted_script_cannot_reach_the_prelude_or_listen_unasked() {
    let rig = Rig::new();
    for (body, said) in [
        (
            "let sites = 'none'; Error.prepareStackTrace = (_, all) => (sites = all.length); ctx.reply(''); new Error().stack; return sites",
            "none",
        ),
        ("return ctx.prompt('').catch((e) => e.message)", "hooks: [\"message\"]"),
    ] {
        rig.try_load_untrusted("a.js", &go("a.js", "", body), json!({})).await.unwrap();
        assert!(rig.say("/go").await.contains(said), "{body}");
    }
}
