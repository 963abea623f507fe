use crate::rig::*;

/// Lines that TypeScript's output drops or adds.
const TYPES: &str = "interface A {\n  a: 1\n}\n\n\nenum B { C, D }\n";

#[tokio::test]
async fn a_load_error_has_the_file_and_the_line_as_written() {
    for (file, code, start) in [
        ("a.js", "let a = 1;\nlet b = ;".to_owned(), "a.js:2: SyntaxError"),
        ("a.js", "let a;\r\n\r\nlet a;".to_owned(), "a.js:3: SyntaxError"),
        ("a.js", "function f() {\n  1;\n\n".to_owned(), "a.js:2: SyntaxError"),
        ("我的 (2).js", "\nmissing()".to_owned(), "我的 (2).js:2: ReferenceError"),
        ("a.js", "export {};\nawait 1;\nnull.x".to_owned(), "a.js:3: TypeError"),
        (
            "a.js",
            "\nvicky.command({ name: 'x', adminOnly: true, execute() {} })".to_owned(),
            "a.js:2: Error: vicky.command: `command`: adminOnly: unknown field",
        ),
        (
            "a.js",
            "role = 'owner'; execute = () => 1".to_owned(),
            "a.js: Error: role: unknown variant `owner`",
        ),
        (
            "a.js",
            "execute = 1".to_owned(),
            "a.js: Error: execute: invalid type: integer `1`, expected a function",
        ),
        (
            "a.js",
            "parameters = { type: 'string' }; execute = () => 1".to_owned(),
            "a.js: `parameters` of `a` is not a usable",
        ),
        (
            "天气.js",
            "execute = () => 1".to_owned(),
            "天气.js: `天气` cannot name a tool; set `name`",
        ),
        (
            "a.js",
            "vicky.tool({ name: 'reply', execute() {} })".to_owned(),
            "a.js: the name `reply` is already used by the agent",
        ),
        ("a.ts", format!("{TYPES}let x: = 1"), "a.ts:7: SyntaxError"),
        (
            "a.ts",
            format!("{TYPES}function onLoad(): void {{\n  throw new Error('no');\n}}"),
            "a.ts:8: Error: no",
        ),
        (
            "a.lua",
            "local role = 'admin'\nfunction execute() end".to_owned(),
            "a.lua: `local role` does not restrict",
        ),
        (
            "a.js",
            "\nrequire('fs')".to_owned(),
            "a.js:2: Error: cannot find `fs`: it is a part of Node",
        ),
        ("a.lua", "x = 1\nif x then\ny = = 2".to_owned(), "a.lua:3: "),
        ("a.lua", "\nlocal t = nil\nprint(t.x)".to_owned(), "a.lua:3: attempt to index nil"),
        (
            "a.lua",
            "\nvicky.tool({ name = 'x' })".to_owned(),
            "a.lua:2: vicky.tool: `tool`: missing field `execute`",
        ),
    ] {
        let error = Rig::new().try_load(file, &code).await.unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[tokio::test]
async fn a_calls_error_reaches_the_model_with_its_line_even_after_a_wait() {
    for (file, code, error) in [
        ("t.js", "async function execute(ctx) {\n await ctx.reply('a');\n throw new RangeError('late') }".to_owned(), "t.js:3: RangeError: late"),
        ("t.js", "function execute() { throw { code: 7 } }".to_owned(), "t.js: {\"code\":7}"),
        ("t.js", "function execute(ctx) {\n ctx.reply() }".to_owned(), "t.js:2: Error: ctx.reply: `message`: expected text or segments"),
        ("t.ts", format!("{TYPES}async function execute(ctx: any) {{\n await ctx.sendGroupMessage(999, 'a');\n}}"), "t.ts:8: Error: the bot is not allowed in group:999"),
        ("t.lua", "function execute(ctx)\n ctx:reply('a')\n error('late') end".to_owned(), "t.lua:3: late"),
        ("t.lua", "function execute(ctx)\n\n ctx.sendGroupMessage(999, 'a') end".to_owned(), "t.lua:3: the bot is not allowed in group:999"),
        ("t.lua", "function execute()\n error({ message = 'a table' }) end".to_owned(), "t.lua:2: a table"),
    ] {
        assert_eq!(Rig::new().load(file, &code).await.call("t", json!({})).await, format!("Error: {error}"));
    }
}

#[tokio::test]
async fn the_details_show_the_line_with_its_neighbours() {
    let error =
        Rig::new().try_load("a.lua", "--1\n--2\n--3\nerror('x')\n--5\n--6\n--7").await.unwrap_err();
    assert_eq!(
        error.detailed(),
        "a.lua:4: x\n    2 | --2\n    3 | --3\n>   4 | error('x')\n    5 | --5\n    6 | --6"
    );
}
