//! What the admins hear of sends that Telegram cannot confirm.

use crate::prelude::{Platform::Telegram, *};

/// Starts the bot. Its first send answers the admin, to whom it can write from then on.
async fn with_reports(files: &[(&str, &str)]) -> Scene {
    let settings = json!({ "telegram": { "errorsToAdmins": true } });
    let scene = Scene::start(&[Telegram], settings, files).await;
    scene.private(ADMIN).says("/whoami").next().await;
    scene
}

/// `rows` is the part of a query that follows `FROM`.
async fn comes_to_have(scene: &Scene, count: i64, rows: &str) {
    let database = rusqlite::Connection::open(scene.world.home.path("data/vicky.db")).unwrap();
    let query = format!("SELECT count(*) FROM {rows}");
    let counted = || database.query_row(&query, [], |row| row.get(0));
    eventually(|| format!("{count} of {rows}"), || counted() == Ok(count)).await;
}

#[tokio::test]
async fn the_admins_and_why_tell_of_a_send_that_a_kill_has_left_in_doubt() {
    let mut scene = with_reports(&[]).await;
    scene.api.will("sendMessage", [Fault::HangsBefore]);
    scene.world.model.will([says("lost")]);
    scene.member().asks("a question");
    scene.api.has_had(2, "sendMessage").await;
    comes_to_have(&scene, 3, "chat_log").await;
    scene.restart(Signal::KILL).await;

    let report = scene.private(ADMIN).hears_about("(/why ").await;
    let command = report.rsplit('(').next().unwrap().trim_end_matches(')');
    let why = scene.private(ADMIN).says(command).hears_about("delivery is unknown").await;
    assert!(why.contains("a question"), "{why}");
    scene.private(ADMIN).says(&format!("/why list {SUPERGROUP}")).hears_about("a question").await;
}

#[tokio::test]
async fn a_loss_that_waits_for_the_next_report_is_told_after_a_kill() {
    const UNREPORTED: &str = "state WHERE namespace = 'losses'";
    let mut scene = with_reports(&[]).await;
    scene.api.will("sendMessage", [Fault::Gateway(504)]);
    scene.member().says("/whoami");
    scene.private(ADMIN).hears_about("may not have been: 1.\ngroup:").await;
    comes_to_have(&scene, 2, "outbox WHERE state = 'sent'").await;
    comes_to_have(&scene, 0, UNREPORTED).await;

    scene.api.will("sendMessage", [Fault::Gateway(504)]);
    scene.private(MEMBER).says("/whoami");
    comes_to_have(&scene, 2, "outbox WHERE state = 'unknown'").await;
    scene.restart(Signal::KILL).await;
    scene.private(ADMIN).hears_about("may not have been: 1.\nprivate:").await;
    comes_to_have(&scene, 0, UNREPORTED).await;
}

/// The stored chat log has no reminders, so after a restart `/why` could not find one.
#[tokio::test]
async fn the_report_of_a_reminder_names_its_owner() {
    let script = "export const permissions = { tools: ['set_reminder'] };
        vicky.command({ name: 'tea', async execute(ctx) {
            await ctx.callTool('set_reminder', { text: 'tea', inSeconds: 3 });
        } })";
    let mut scene = with_reports(&[("scripts/a.js", script)]).await;
    scene.api.will("sendMessage", [Fault::None, Fault::HangsBefore]);
    scene.member().says("/tea").hears_about("Reminder set").await;
    scene.api.has_had(3, "sendMessage").await;
    scene.restart(Signal::KILL).await;
    let report = scene.private(ADMIN).hears_about("may not have been: 1.").await;
    assert!(report.ends_with(&format!("(for telegram:{MEMBER})")), "{report}");
}
