//! Scripts that were written for the Kotlin Vicky, and for Lua 5.4.

use crate::rig::*;

#[tokio::test]
async fn its_tool_and_its_plugin_load() {
    let rig = Rig::new();
    rig.load("a.ts", "var name = 'hello'; var description = '问候';\nasync function execute(ctx, args) { return { toAgent: 'hi', userReply: '嗨' }; }").await;
    rig.load(
        "b.ts",
        "var name = 'my_plugin';\nfunction onLoad() { println('up'); }\nfunction onUnload() {}",
    )
    .await;
    assert_eq!(rig.call("hello", json!({})).await, "hi");
    assert!(rig.scripts.list()[1].offers.is_empty());
}

#[tokio::test]
async fn a_delay_without_await_pauses_that_task_alone() {
    let wait = "while (!globalThis.released) DELAY(5); ctx.reply('resumed');";
    for (top, launch, delay) in [
        ("", format!("coroutine.launch(function(co) {{ {wait} }})"), "co.delay"),
        ("", format!("coroutine.launch(function () {{ {wait} }})"), "this.delay"),
        (
            "",
            format!("coroutine.launch(c => {{ c.launch(function (inner) {{ {wait} }}) }})"),
            "inner.delay",
        ),
        (
            "// 中文",
            format!("function work(task) {{ {wait} }} coroutine.launch(work)"),
            "task.delay",
        ),
        (
            "",
            format!("const work = async (co) => {{ {wait} }}; coroutine.launch(work)"),
            "co.delay",
        ),
    ] {
        for file in ["a.js", "a.ts"] {
            let (rig, body) = (
                Rig::new(),
                format!(
                    "if (text) return globalThis.released = text; {}; return 'launched'",
                    launch.replace("DELAY", delay)
                ),
            );
            assert_eq!(rig.load(file, &go(file, top, &body)).await.say("/go").await, "launched");
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            assert_eq!(rig.say("/go on").await, "on");
            rig.outbox.gets("group:300 resumed", 1).await;
        }
    }
}

#[tokio::test]
async fn what_cannot_work_here_names_its_replacement() {
    for (file, code, error) in [
        (
            "a.js",
            "coroutine.launch(function (co) {\n [1].forEach(function () { co.delay(1) }) })",
            "a.js:2: a delay pauses only the function that was launched",
        ),
        (
            "a.lua",
            "for i = 1, 2 do\n goto continue\n ::continue::\nend",
            "no `goto` or labels: use `continue`",
        ),
        ("a.lua", "local x = 5 & 3", "use bit32.band"),
        ("a.lua", "local x = 1 << 3", "use bit32.band"),
    ] {
        let said = Rig::new().try_load(file, code).await.unwrap_err().to_string();
        assert!(said.contains(error), "{said}");
    }
    Rig::new().load("a.ts", "const other = { delay() {} }; other.delay(1)").await;
}

#[tokio::test]
async fn a_global_of_another_runtime_fails_only_when_it_is_reached() {
    let js = "const isFile = (t) => typeof File !== 'undefined' && t instanceof File;
              const rarely = (t) => t instanceof File || Java.type('x') || require('fs')";
    for (file, top, body, said) in [
        ("a.js", js, "return isFile(1)", "false"),
        ("a.ts", js, "return isFile(1)", "false"),
        ("a.js", js, "try { rarely(1) } catch (e) { return e.message }", "Java is not defined"),
        ("a.lua", "Path = Path or { name = 'mine' }", "return UUID or Path.name", "mine"),
    ] {
        assert_eq!(Rig::new().load(file, &go(file, top, body)).await.say("/go").await, said);
    }
}
