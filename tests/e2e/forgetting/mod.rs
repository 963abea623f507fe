//! `/forget`, recalls and retention, judged by the model's requests and by the bytes on the disk.

mod disk;
mod others;
mod pruning;
mod recalls;
mod upgrades;

use std::{fs, path::Path, time::Instant};

use crate::{prelude::*, support::PATIENCE};

/// With memory, as in the starter. The tests send more than a member's rates allow.
async fn start(mut settings: Value) -> World {
    settings["memory"]["enabled"] = true.into();
    settings["limits"]["enabled"] = false.into();
    World::start(settings, &[]).await
}

fn has_bytes(bytes: &[u8], marker: &str) -> bool {
    bytes.windows(marker.len()).any(|window| window.eq_ignore_ascii_case(marker.as_bytes()))
}

/// The names of the files under `folder` that hold the marker, in any letter case.
fn files_with(folder: &Path, marker: &str) -> Vec<String> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files_with(&path, marker));
        } else if has_bytes(&fs::read(&path).unwrap_or_default(), marker) {
            found.push(path.file_name().unwrap().to_string_lossy().into_owned());
        }
    }
    found
}

fn is_on_disk(home: &Home, marker: &str) -> bool {
    !files_with(&home.path(""), marker).is_empty()
}

async fn leaves_the_disk(world: &World, marker: &str) {
    let deadline = Instant::now() + PATIENCE;
    while is_on_disk(&world.home, marker) {
        let files = files_with(&world.home.path(""), marker);
        assert!(Instant::now() < deadline, "{marker} is in {files:?}:\n{}", world.log().text());
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

/// The requests for a summary so far.
fn summary_requests(world: &World) -> Vec<String> {
    let requests = world.model.requests().into_iter().map(|request| request.to_string());
    requests.filter(|request| request.contains("give nothing but the notes")).collect()
}

fn question(words: &str) -> Value {
    json!([at(BOT), text(&format!(" {words}"))])
}

/// Has a turn with this answer, and gives the ids of the question and of the answer.
async fn exchange(world: &World, person: Person<'_>, words: &str, answer: &str) -> (i64, i64) {
    world.model.will([says(answer)]);
    let id = person.sends(question(words));
    let sent = world.next_sent().await;
    assert_eq!(sent.text, answer);
    (id, sent.id)
}

/// What the model gets of a message when an admin quotes it.
async fn quoted(world: &World, id: i64) -> String {
    world.model.will([says("ok")]);
    world.admin().posts(json!([quote(id), at(BOT), text("look")])).hears("ok").await;
    let message = world.model.last_request()["messages"].as_array().unwrap().last().cloned();
    let content = message.unwrap()["content"].as_str().unwrap().to_owned();
    let line = content.lines().find(|line| line.contains(r#""kind":"quoted""#)).unwrap();
    serde_json::from_str::<Value>(line).unwrap()["text"].as_str().unwrap().to_owned()
}
