//! `vicky.route` on the real server.

use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::prelude::*;

const SCRIPT: &str = "vicky.route('own', async (request) => ({ got: await request.text(), query: request.query }), { secret: \"It's a Secret to Everybody\" });
    vicky.route('made', () => ({ ok: true }));
    vicky.route('page', () => new Response('<script>1</script>', { headers: { 'content-type': 'text/html' } }), { secret: 'p' });
    vicky.route('boom', () => { throw new Error('the key is hunter2') }, { secret: 'p' })";

#[tokio::test]
async fn a_route_takes_its_secret_in_three_ways_and_nothing_else() {
    let (mut world, api) =
        World::serving(json!({ "debug": true }), &[("scripts/a.js", SCRIPT)]).await;
    let post = |key: &str, path: &str| {
        api.with(key).request(&format!("POST /hooks/a/{path}")).body("Hello, World!")
    };
    // GitHub's manual gives this signature for this secret and this body.
    let signature = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let answer = json!({ "got": "Hello, World!", "query": {} });
    for request in [
        post("It's a Secret to Everybody", "own"),
        post("", "own?token=It%27s+a+Secret+to+Everybody"),
        post("", "own").header("X-Hub-Signature-256", format!("sha256={signature}")),
        post("", "own").header("X-Gitea-Signature", signature),
    ] {
        assert_eq!(read(request).await, (200, answer.clone()));
    }
    for request in [
        post("", "own"),
        post("", "made?token="),
        post(ACME_ADMIN, "own"),
        post("", "own").header("X-Gitea-Signature", signature).body("Hello, Mars!"),
    ] {
        assert_eq!(read(request).await.0, 401);
    }
    let guess = |request: reqwest::RequestBuilder, token: &&str| request.bearer_auth(token);
    assert_eq!(read(["b", "c", "p"].iter().fold(post("a", "boom"), guess)).await.0, 500);
    assert_eq!(read(["b", "c", "d", "p"].iter().fold(post("a", "boom"), guess)).await.0, 401);
    assert_eq!(read(post("p", "missing")).await.0, 404);
    let (status, failure) = read(post("p", "boom")).await;
    assert!(status == 500 && !failure.to_string().contains("hunter2"), "{failure}");
    let page = post("p", "page").send().await.unwrap();
    assert!(page.headers()["content-security-policy"].to_str().unwrap().starts_with("sandbox"));

    world.admin().says("/script routes").hears_about("in private").await;
    let routes = world.owner().says("/script routes a").answer().await;
    let made = routes.split("/hooks/a/made, secret: ").nth(1).unwrap().lines().next().unwrap();
    assert!(!routes.contains("Everybody") && world.home.does("script routes").await.contains(made));
    assert_eq!(read(post("", &format!("made?token={made}"))).await.0, 200);
    assert!(![made, "Everybody"].iter().any(|secret| world.log().text().contains(secret)));
    world.restart(Signal::TERM).await;
    assert_eq!(
        read(Api::of(world.log()).await.with(made).request("POST /hooks/a/made")).await.0,
        200
    );
}

#[tokio::test]
async fn the_port_for_webhooks_serves_nothing_else_and_has_limits() {
    let settings = json!({
        "server": { "hooksListen": "127.0.0.1:0" },
        "scripts": { "limits": { "a": { "routesPerMinute": 2 } } },
    });
    let (world, api) = World::serving(settings, &[("scripts/a.js", SCRIPT)]).await;
    let mut hooks = api.with(ACME_ADMIN);
    hooks.url = world.log().line_after("webhooks are at ").await;
    for line in ["GET /", "GET /api/scripts", "GET /openapi.json"] {
        assert_eq!(hooks.request(line).send().await.unwrap().status(), 404);
    }
    let post = |key: &str| hooks.with(key).request("POST /hooks/a/page");
    let (status, error) = read(post("p").body(vec![b'a'; (1 << 20) + 1])).await;
    assert!(status == 413 && error.to_string().contains("scripts.limits.a.routeKb"), "{error}");
    for (key, status) in [("x", 401), ("x", 401), ("x", 401), ("p", 200), ("p", 200)] {
        assert_eq!(post(key).send().await.unwrap().status(), status);
    }
    let (status, error) = read(post("p")).await;
    assert!(
        status == 429 && error.to_string().contains("scripts.limits.a.routesPerMinute"),
        "{error}"
    );
}

#[tokio::test]
async fn a_body_that_is_no_json_is_the_callers_fault() {
    let js = "vicky.route('read', async (request) => (await request.json()).a.b, { secret: 'p' });
        vicky.route('catch', (request) => request.json().catch(() => ({ caught: true })), { secret: 'p' });
        vicky.route('own', () => JSON.parse('{'), { secret: 'p' })";
    let lua = "vicky.route('read', function(request) return request.json().a.b end, { secret = 'p' })
        vicky.route('catch', function(request) return { caught = not pcall(request.json) } end, { secret = 'p' })
        vicky.route('own', function(request) pcall(request.json); error('its own') end, { secret = 'p' })";
    let (world, api) =
        World::serving(json!({}), &[("scripts/js.js", js), ("scripts/lua.lua", lua)]).await;
    for script in ["js", "lua"] {
        let post = async |route: &str, body: &'static str| {
            let request = api.with("p").request(&format!("POST /hooks/{script}/{route}"));
            let response = request.body(body).send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        };
        // Ten errors of the script's in a row would pause the route.
        for body in ["{\"a\": ", ""].repeat(6) {
            assert_eq!(post("read", body).await, (400, "the body is not valid JSON".to_owned()));
        }
        assert_eq!(post("read", r#"{"a": {"b": "c"}}"#).await, (200, "c".to_owned()));
        assert_eq!(post("catch", "{").await, (200, r#"{"caught":true}"#.to_owned()));
        assert_eq!(post("read", "{}").await.0, 500);
        assert_eq!(post("own", "{").await.0, 500);
    }
    world.log().has("lua.lua:3: its own").await;
}

#[tokio::test]
async fn uploads_that_strangers_leave_unfinished_do_not_block_a_caller_with_the_token() {
    let (world, api) = World::serving(json!({}), &[("scripts/a.js", SCRIPT)]).await;
    let (address, megabyte) = (api.url.trim_start_matches("http://"), vec![b'a'; 1 << 20]);
    let head = "POST /hooks/a/page HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2000000\r\n\r\n";
    let status = async |key: &str| {
        let request = api.with(key).request("POST /hooks/a/page").body(megabyte.clone());
        // A refusal may close the connection before the body is sent, so none is used again.
        request
            .header("connection", "close")
            .send()
            .await
            .map(|response| response.status().as_u16())
            .ok()
    };
    let mut uploads = Vec::new();
    while status("wrong").await == Some(401) {
        assert!(uploads.len() < 200, "strangers get any amount of memory:\n{}", world.log().text());
        for _ in 0..10 {
            let mut upload = TcpStream::connect(address).await.unwrap();
            upload.write_all(&[head.as_bytes(), &megabyte].concat()).await.ok();
            uploads.push(upload);
        }
    }
    assert!(uploads.len() > 60);
    assert_eq!(status("p").await, Some(200));
}

#[tokio::test]
async fn a_transcript_gives_a_route_its_query_and_says_why_nothing_came_of_it() {
    let script = "vicky.route('alert', async (request) => { await vicky.send('group:300', (await request.json()).title + request.query.level) })";
    let home = Home::new();
    home.save("scripts/a.js", script);
    for (call, shown) in [
        (r#"alert?level=2 {"title": "full"}"#, "1 passed, 0 failed"),
        (r#"a/alert?level=2 {"title": "full"}"#, "1 passed, 0 failed"),
        ("alret {}", r#"there is no route `alret`; the routes are ["a/alert"]"#),
        ("alert {title: 1}", "silence, and the route has answered 400 the body is not valid JSON"),
    ] {
        home.save("scripts/a.test.txt", format!("webhook {call}\nbot in group 300: full2"));
        let tested = home.run(&["test"]).await;
        assert!(tested.out.contains(shown), "{call}: {tested:?}");
    }
}
