//! Every host call, in JS, TS and Lua, on a thread and in a child process.

use crate::rig::*;

/// The body of a command in JS and in Lua, and what follows: the replies, then what is sent.
/// The member answers a question with "blue".
const CASES: &[(&str, &str, &str)] = &[
    (
        "return [ctx.userId, ctx.userName, ctx.groupId, ctx.conversationId, ctx.isAdmin, ctx.message, ctx.messageId, vicky.config.a]",
        "return { ctx.userId, ctx.userName, ctx.groupId, ctx.conversationId, ctx.isAdmin, ctx.message, ctx.messageId, vicky.config.a }",
        r#"["20002","Bob","300","group:300",false,"/go","",1]"#,
    ),
    (
        "ctx.reply('a'); return ctx.reply([{ type: 'at', data: { qq: 7 } }, ' b', { type: 'image', data: { file: 'base64://AA==' } }])",
        "ctx.reply('a') return ctx.reply({ { type = 'at', data = { qq = 7 } }, ' b', { type = 'image', data = { file = 'base64://AA==' } } })",
        "a|@7 b[image]",
    ),
    ("return await ctx.prompt('colour?')", "return ctx.prompt('colour?')", "colour?|blue"),
    (
        "return (await ctx.prompt('quick', { timeoutMs: 1 })) ?? 'late'",
        "return ctx.prompt('quick', { timeoutMs = 1 }) or 'late'",
        "quick|late",
    ),
    (
        "ctx.sendGroupMessage(1, 'a'); ctx.sendMessage('2', 'b'); vicky.sendGroupMessage('3', 'c'); vicky.sendMessage(3000000001, 'd')",
        "ctx.sendGroupMessage(1, 'a') ctx.sendMessage('2', 'b') vicky.sendGroupMessage('3', 'c') vicky.sendMessage(3000000001, 'd')",
        ";group:1 a;private:2 b;group:3 c;private:3000000001 d",
    ),
    (
        "let n = 0; const t = ctx.setTimer(10, () => { if (++n == 2) t.cancel() }); while (n < 2) await vicky.sleep(5); await vicky.sleep(50); return n",
        "local n, t = 0, nil t = ctx.setTimer(10, function() n += 1 if n == 2 then t.cancel() end end) while n < 2 do vicky.sleep(5) end vicky.sleep(50) return n",
        "2",
    ),
    (
        "let s = ''; clearTimeout(setTimeout(() => s += 'x', 1)); setTimeout(() => s += 'a', 1);
         const i = setInterval(() => { s += 'b'; clearInterval(i) }, 10); while (s.length < 2) await vicky.sleep(5); await vicky.sleep(50); return s",
        "local s, i = '', nil clearTimeout(setTimeout(function() s ..= 'x' end, 1)) setTimeout(function() s ..= 'a' end, 1)
         i = setInterval(function() s ..= 'b' clearInterval(i) end, 10) while #s < 2 do vicky.sleep(5) end vicky.sleep(50) return s",
        "ab",
    ),
    (
        "coroutine.launch((co) => { co.delay(100); co.launch(() => ctx.reply('later')) }); return 'now'",
        "coroutine.launch(function(co) co.delay(100) co.launch(function() ctx.reply('later') end) end) return 'now'",
        "now;group:300 later",
    ),
    (
        "vicky.cron('0 9 * * 1', () => {}).cancel(); try { vicky.cron('0 0 9 * * 1', () => {}) } catch (e) { return e.message.includes('five fields') }",
        "vicky.cron('0 9 * * 1', function() end).cancel() local _, e = pcall(vicky.cron, '0 0 9 * * 1', function() end) return e:find('five fields') ~= nil",
        "true",
    ),
    (
        "const n = vicky.now(); return [n.day == Math.floor(n.ms / 864e5), n.weekday == (n.day + 4) % 7, n.date.length, n.time.length]",
        "local n = vicky.now() return { n.day == n.ms // 864e5, n.weekday == (n.day + 4) % 7, #n.date, #n.time }",
        "[true,true,10,8]",
    ),
    (
        "vicky.kv.set('a/1', { x: [1] }); vicky.kv.set('b', 1); vicky.kv.incr('a/2'); await vicky.kv.delete('b');
         return [await vicky.kv.incr('a/2', 2), (await vicky.kv.get('b')) ?? 'none', await vicky.kv.get('a/1'), await vicky.kv.list('a/2')]",
        "vicky.kv.set('a/1', { x = { 1 } }) vicky.kv.set('b', 1) vicky.kv.incr('a/2') vicky.kv.delete('b')
         return { vicky.kv.incr('a/2', 2), vicky.kv.get('b') or 'none', vicky.kv.get('a/1'), vicky.kv.list('a/2') }",
        r#"[3,"none",{"x":[1]},[{"key":"a/2","value":3}]]"#,
    ),
    (
        "vicky.fs.write('d/a', '你'); vicky.fs.append('d/a', '好'); vicky.fs.write('b', ''); vicky.fs.delete('b');
         return [await vicky.fs.read('d/a'), (await vicky.fs.read('b')) ?? 'none', await vicky.fs.list()]",
        "vicky.fs.write('d/a', '你') vicky.fs.append('d/a', '好') vicky.fs.write('b', '') vicky.fs.delete('b')
         return { vicky.fs.read('d/a'), vicky.fs.read('b') or 'none', vicky.fs.list() }",
        r#"["你好","none",["d/"]]"#,
    ),
    (
        "const r = await fetch(vicky.config.url + '/x?y', { method: 'POST', headers: { 'X-Key': 'k' }, body: { a: 1 } });
         return [r.ok, r.status, r.headers.get('x-ANSWER'), (await r.json()).said, (await r.text()).length > 0, await (await fetch(vicky.config.url + '/bytes')).base64()]",
        "local r = fetch(vicky.config.url .. '/x?y', { method = 'POST', headers = { ['X-Key'] = 'k' }, body = { a = 1 } })
         return { r.ok, r.status, r.headers.get('x-ANSWER'), r.json().said, #r:text() > 0, fetch(vicky.config.url .. '/bytes').base64() }",
        r#"[true,200,"42","POST /x?y k application/json {\"a\":1}",true,"/wA="]"#,
    ),
    ("return vicky.llm('hi', { system: 's' })", "return vicky.llm('hi', { system = 's' })", "from the model"),
    (
        "return [(await vicky.onebot('get_x', { a: 1 })).did, await vicky.host.whoami(5)]",
        "return { vicky.onebot('get_x', { a = 1 }).did, vicky.host.whoami(5) }",
        r#"get_x {"a":1}20002 5"#,
    ),
    (
        "vicky.tool({ name: 'twice', execute: (c, a) => a.n * 2 }); vicky.command({ name: 'x', execute() {} }); vicky.mode({ name: 'lurk' });
         vicky.on('beforeTool', (c, e) => ({ args: { n: e.args.n + 1 } })); await vicky.sleep(1); return [await vicky.callTool('twice', { n: 20 }), await ctx.callTool('twice', { n: 1 })]",
        "vicky.tool { name = 'twice', execute = function(c, a) return a.n * 2 end } vicky.command { name = 'x', execute = function() end } vicky.mode { name = 'lurk' }
         vicky.on('beforeTool', function(c, e) return { args = { n = e.args.n + 1 } } end) vicky.sleep(1) return { vicky.callTool('twice', { n = 20 }), ctx.callTool('twice', { n = 1 }) }",
        "424",
    ),
    (
        "const a = {}; a.a = a; print(a); println(1); console.log({}, null); console.info(); console.debug(1); console.warn(() => 1); console.error(new Error('x')); return 'ok'",
        "print(print) println(1) console.log({}, nil) console.info() console.debug(1) console.warn(true) console.error('x') return 'ok'",
        "ok",
    ),
    (
        "const u = URL.parse('../c?q=1#h', 'https://a.example:8443/a/b/'); return [JSON.stringify(JSON.parse('[1,{\"a\":[]}]')), u.href, u.port, URL.parse('no') ?? 'none',
         encodeURIComponent('你 (a)&'), decodeURIComponent('%E4%BD%A0')]",
        "local u = URL.parse('../c?q=1#h', 'https://a.example:8443/a/b/') return { JSON.stringify(JSON.parse('[1,{\"a\":[]}]')), u.href, u.port, URL.parse('no') or 'none',
         encodeURIComponent('你 (a)&'), decodeURIComponent('%E4%BD%A0') }",
        r#"[1,{"a":[]}]https://a.example:8443/a/c?q=1#h8443none%E4%BD%A0%20(a)%26你"#,
    ),
    (
        "return [vicky.base64.encode('你'), vicky.base64.decode('5L2g'), vicky.hash('md5', 'abc'), vicky.hash('sha256', 'abc').slice(0, 8),
         vicky.hmac('sha1', 'Jefe', 'what do ya want for nothing?'), crypto.randomUUID().length]",
        "return { vicky.base64.encode('你'), vicky.base64.decode('5L2g'), vicky.hash('md5', 'abc'), vicky.hash('sha256', 'abc'):sub(1, 8),
         vicky.hmac('sha1', 'Jefe', 'what do ya want for nothing?'), #crypto.randomUUID() }",
        r#"["5L2g","你","900150983cd24fb0d6963f7d28e17f72","ba7816bf","effcdf6ae5eb2fa2d27416d5f184df9c259a7c79",36]"#,
    ),
];

async fn conforms(file: &str, isolate: bool) {
    let server = echo_server().await;
    let permissions = match file {
        "a.lua" => format!(
            "permissions = {{ net = {{ '{server}' }}, llm = true, onebot = {{ 'get_x' }}, fs = true, tools = {{ 'twice' }} }}"
        ),
        _ => format!(
            "const permissions = {{ net: ['{server}'], llm: true, onebot: ['get_x'], fs: true, tools: ['twice'] }}"
        ),
    };
    for (js, lua, expected) in CASES {
        let config = json!({ "a": 1, "url": format!("http://{server}") });
        let rig = Rig::with(move |settings| {
            (settings.isolate, settings.config) = (isolate, config.clone())
        });
        let body = if file == "a.lua" { lua } else { js };
        rig.load(file, &go(file, &permissions, body))
            .await
            .model
            .will_answer(Answer::text("from the model"));
        assert_eq!(rig.scripts.list()[0].is_isolated, isolate);

        let (turn, chat) = rig.start(member(), "/go");
        if expected.starts_with("colour?") {
            eventually("the question", || !chat.said().is_empty()).await;
            rig.say("blue").await;
        }
        turn.await.unwrap_or_else(|error| panic!("{body}: {error}"));
        eventually(body, || rig.outbox.all().len() >= expected.matches(';').count()).await;
        assert_eq!(
            [vec![chat.said().join("|")], rig.outbox.all()].concat().join(";"),
            *expected,
            "{body}"
        );
    }
}

macro_rules! in_each {
    ($($name:ident: $file:literal, $isolate:literal;)*) => {$(
        #[tokio::test]
        async fn $name() {
            conforms($file, $isolate).await;
        }
    )*};
}

in_each! {
    js_on_a_thread: "a.js", false;
    js_in_a_child: "a.js", true;
    ts_on_a_thread: "a.ts", false;
    ts_in_a_child: "a.ts", true;
    lua_on_a_thread: "a.lua", false;
    lua_in_a_child: "a.lua", true;
}

#[test]
fn every_documented_function_has_a_case() {
    let reference = vicky_script::api_reference();
    let paths: Vec<_> = reference
        .lines()
        .filter_map(|row| Some(row.strip_prefix("| `")?.split('`').next()?.split_once('(')?.0))
        .collect();
    assert!(paths.len() > 40);
    let on_platforms = (
        include_str!("../e2e/conformance/script_calls.js"),
        include_str!("../e2e/conformance/script_calls.lua"),
        "",
    );
    for path in paths {
        let has_it = |(js, lua, _): &(&str, &str, &str)| js.contains(path) && lua.contains(path);
        assert!(CASES.iter().chain([&on_platforms]).any(has_it), "{path}");
    }
}

#[tokio::test]
async fn the_browsers_classes_behave_as_there() {
    let body = "const u = new URL('https://a.example/p?x=1&y=a+b'); u.searchParams.set('x', '你&'); u.searchParams.append('z', 2); u.pathname = 'a?b'; u.port = 81;
                const bytes = new TextEncoder().encode('你🙂');
                return [u.href, u.searchParams.get('y'), bytes.length, new TextDecoder().decode(bytes), new TextDecoder().decode(bytes.slice(2)), atob(btoa('a'))].join(' ')";
    let said = Rig::new()
        .load("a.js", &go("a.js", "class URLSearchParams {}", body))
        .await
        .say("/go")
        .await;
    assert_eq!(said, "https://a.example:81/a%3Fb?x=%E4%BD%A0%26&y=a+b&z=2 a b 7 你🙂 \u{fffd}🙂 a");
}

#[tokio::test]
async fn a_host_call_waits_through_a_lua_scripts_own_coroutine() {
    let body = "local next = coroutine.wrap(function() while true do coroutine.yield(vicky.kv.incr('n')) end end) return next() + next()";
    assert_eq!(Rig::new().load("a.lua", &go("a.lua", "", body)).await.say("/go").await, "3");
}
