//! The editor's routes, and the gallery.

use crate::prelude::*;

fn ping(answer: &str) -> String {
    format!("vicky.command({{ name: 'ping', execute: () => '{answer}' }})")
}

#[tokio::test]
async fn a_save_needs_the_latest_version_and_a_deleted_script_comes_back_with_its_transcript() {
    let (world, console) = World::with_console(json!({}), &[]).await;
    let save = |answer, replaces: &Value| json!({ "source": ping(answer), "replaces": replaces });
    console.ok("PUT /api/scripts/ping.js", save("one", &json!(""))).await;
    console.refused("PUT /api/scripts/ping.js", save("twin", &json!("")), 409).await;
    let seen = console.get("/api/scripts/ping").await["fingerprint"].take();
    console.ok("PUT /api/scripts/ping.js", save("two", &seen)).await;
    console.refused("PUT /api/scripts/ping.js", save("stale", &seen), 409).await;
    let transcript = json!({ "text": "alice: /ping\nbot: two\n" });
    console.ok("PUT /api/console/transcripts/ping", transcript.clone()).await;
    console.refused("PUT /api/console/transcripts/ping", json!({ "text": "stale" }), 409).await;

    console.ok("DELETE /api/scripts/ping", Value::Null).await;
    assert_eq!(
        column(&console.get("/api/console/deleted-scripts").await["scripts"], "file"),
        ["ping.js"]
    );
    console.post("/api/scripts/ping/rollback", json!({})).await;
    assert_eq!(console.get("/api/scripts/ping").await["transcript"], transcript["text"]);
    world.member().says("/ping").hears("two").await;
    console.ok("PUT /api/scripts/ping.js", json!({ "source": ping("three"), "live": false })).await;
    assert_eq!(console.get("/api/catalog/scripts").await["scripts"][0]["live"], false);
}

#[tokio::test]
async fn a_test_and_a_save_agree_about_settings_and_about_taken_names() {
    let settings = json!({ "scripts": { "settings": { "city": { "name": "Oslo" } } } });
    let (world, console) =
        World::with_console(settings, &[("scripts/ping.js", &ping("pong"))]).await;
    let source = "const name = vicky.config.name.toUpperCase(); vicky.command({ name: 'city', execute: () => name })";
    let trial = json!({ "source": source, "transcript": "config {\"name\": \"Rome\"}\nalice: /city\nbot: ROME" });
    assert_eq!(console.post("/api/scripts/city.js/test", trial).await["passed"], true);
    let asked = console.ok("PUT /api/scripts/city.js", json!({ "source": source })).await;
    console
        .post(&format!("/api/approvals/{}", asked["approval"].as_str().unwrap()), Value::Null)
        .await;
    world.member().says("/city").hears("OSLO").await;

    let twin = json!({ "source": ping("twin"), "transcript": "alice: /ping\nbot: twin" });
    let tested = console.refused("POST /api/scripts/twin.js/test", twin.clone(), 422).await;
    let saved = console.refused("PUT /api/scripts/twin.js", twin, 422).await;
    assert!(tested.contains("ping") && saved.contains("ping"), "{tested}\n{saved}");
}

#[tokio::test]
async fn the_gallery_installs_its_own_scripts_once_and_nothing_else() {
    let (world, console) = World::with_console(json!({}), &[]).await;
    console.post("/api/console/gallery/keywords", Value::Null).await;
    let listed = console.get("/api/catalog/scripts").await["scripts"][0].take();
    assert_eq!([&listed["live"], &listed["trusted"]], [true, false]);
    console.refused("POST /api/console/gallery/keywords", Value::Null, 422).await;
    world.home.save("../other.js", ping("other"));
    console.refused("POST /api/console/gallery/.%2Fother.js", Value::Null, 404).await;
}
