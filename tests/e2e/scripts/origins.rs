//! Scripts that were written through chat, when their files change under the real program.

use std::fs;

use crate::prelude::*;

/// `/v` says whether the script has the operator's right to send anywhere. A plain call of
/// `sendMessage` would already be refused at the save.
const PROBE: &str = "vicky.command({ name: 'v', execute: () => (0, vicky.sendMessage)(1, '').then(() => 'trusted', (e) => e.message.includes('send: true') ? 'confined' : 'trusted') })";
const NOTES: &str = "vicky.command({ name: 'note', async execute(ctx, text) { if (text) await vicky.kv.set('k', text); return String(await vicky.kv.get('k')) } })";

async fn with_probe() -> World {
    let world = World::start(json!({}), &[]).await;
    world.owner().says(&format!("/script create a.js {PROBE}")).hears_about("is live").await;
    world.log().shows("loaded a.js").await;
    world
}

fn append(world: &World, file: &str, text: &str) {
    let file = format!("scripts/{file}");
    world.home.save(&file, fs::read_to_string(world.home.path(&file)).unwrap() + text);
}

fn rename(world: &World, from: &str, to: &str) {
    let scripts = world.home.path("scripts");
    fs::rename(scripts.join(from), scripts.join(to)).unwrap();
}

async fn loads_as(world: &World, file: &str, trust: &str) {
    world.log().shows(&format!(" loaded {file} [")).await;
    world.member().says("/v").hears(trust).await;
}

#[tokio::test]
async fn a_script_stays_confined_through_edits_and_renames_until_it_is_trusted() {
    let world = with_probe().await;
    append(&world, "a.js", "\n");
    loads_as(&world, "a.js", "confined").await;
    rename(&world, "a.js", "b.js");
    loads_as(&world, "b.js", "confined").await;
    append(&world, "b.js", "// edited");
    loads_as(&world, "b.js", "confined").await;
    rename(&world, "b.js", "c.ts");
    loads_as(&world, "c.ts", "confined").await;

    let unknown = world.home.run(&["script", "trust", "c", "b"]).await;
    assert_eq!((unknown.code, unknown.err.as_str()), (1, "error: there is no script `b`\n"));
    assert_eq!(world.home.does("script trust config/scripts/c.ts").await, "c is now yours\n");
    loads_as(&world, "c.ts", "trusted").await;
    assert_eq!(world.home.does("script trust c").await, "c is already yours\n");
}

#[tokio::test]
async fn a_script_that_is_renamed_and_edited_while_the_bot_is_down_stays_confined() {
    let mut world = with_probe().await;
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    rename(&world, "a.js", "b.js");
    append(&world, "b.js", "// edited");
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.peer.connection(2).await;
    world.log().shows("if it is yours, run `vicky script trust b`").await;
    loads_as(&world, "b.js", "confined").await;
}

#[tokio::test]
async fn with_a_damaged_lock_file_no_script_loads_until_it_is_mended() {
    let mut world = with_probe().await;
    let whole = fs::read(world.home.path("scripts/scripts.lock")).unwrap();
    world.bot.signal(Signal::TERM);
    world.bot.end().await;
    world.home.save("scripts/scripts.lock", "{");
    assert_eq!(world.home.run(&["check"]).await.code, 1);
    world.bot = Process::start(&mut world.home.command(&["run"]));
    world.owner().hears_about("a.js: scripts.lock cannot be used").await;
    world.member().asks("/v").hears_about("no command").await;
    world.home.save("scripts/scripts.lock", whole);
    loads_as(&world, "a.js", "confined").await;
}

#[tokio::test]
async fn a_file_that_is_deleted_just_after_it_was_written_is_unloaded() {
    let world = World::start(json!({}), &[]).await;
    let path = world.home.path("scripts/notes.js");
    let delete_at_once = tokio::task::spawn_blocking(move || {
        let start = std::time::Instant::now();
        while fs::remove_file(&path).is_err() && start.elapsed() < crate::support::PATIENCE {
            std::thread::yield_now();
        }
    });
    world.owner().says(&format!("/script create notes.js {NOTES}")).hears_about("is live").await;
    delete_at_once.await.unwrap();
    world.log().shows("unloaded notes.js").await;
    world.member().asks("/note").hears_about("no command").await;
}

#[tokio::test]
async fn a_new_script_of_a_deleted_ones_name_starts_empty_unless_it_is_a_rollback() {
    let mut world = World::start(json!({}), &[]).await;
    let create = format!("/script create notes.js {NOTES}");
    world.owner().says(&create).hears_about("is live").await;
    world.owner().says("/note secret").hears("secret").await;
    world.owner().says("/script delete notes").hears_about("is deleted").await;
    world.owner().says(&create).hears_about("is live").await;
    world.owner().says("/note").hears("null").await;
    world.restart(Signal::TERM).await;
    world.owner().says("/note").hears("null").await;
    world.owner().says("/script rollback notes 1").hears_about("is live").await;
    world.owner().says("/note").hears("secret").await;
}
