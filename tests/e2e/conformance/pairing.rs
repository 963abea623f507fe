//! `/whoami`, `vicky pair` and `/pair`.

use crate::prelude::*;

on_every_platform!(
    whoami_shows_the_id_and_the_role_even_to_a_stranger,
    a_code_makes_one_admin_until_that_is_revoked,
    a_code_is_void_once_it_is_old_or_was_shown_to_a_group,
);

/// Gives the command that `vicky pair` tells the operator to send.
async fn pairing_command(scene: &Scene) -> String {
    let command = scene.world.home.does("pair").await.trim().to_owned();
    assert!(command.starts_with("/pair "), "{command}");
    command
}

async fn whoami_shows_the_id_and_the_role_even_to_a_stranger(platform: Platform) {
    let hook =
        "vicky.on('message', (ctx) => { if (ctx.userId.endsWith('40004')) ctx.reply('hook') })";
    let scene = Scene::start(&[platform], json!({}), &[("scripts/a.js", hook)]).await;
    let stranger = format!("Your id: {}\nYour role: member", platform.user_id(STRANGER));
    scene.private(STRANGER).says("/whoami").hears(&stranger).await;
    let (admin, group) = (platform.user_id(ADMIN), platform.group_id(300));
    let answer = format!("Your id: {admin}\nYour role: admin\nThis group: {group}");
    scene.admin().says("/whoami").hears(&answer).await;
}

async fn a_code_makes_one_admin_until_that_is_revoked(platform: Platform) {
    let mut scene = Scene::start(&[platform], json!({}), &[]).await;
    scene.private(STRANGER).says("/pair").hears_about("vicky pair").await;
    let command = pairing_command(&scene).await;
    scene.private(STRANGER).says("/pair 0123456789").hears_about("wrong, used or expired").await;
    scene.private(STRANGER).says(&command).hears("You are an admin now.").await;
    scene.private(MEMBER).says(&command).hears_about("wrong, used or expired").await;
    scene.private(MEMBER).says("/whoami").hears_about("role: member").await;

    scene.restart(Signal::TERM).await;
    scene.private(STRANGER).tells("an admin is heard").await;
    let (home, id) = (&scene.world.home, platform.user_id(STRANGER));
    assert_eq!(home.does("pair --list").await, format!("{id}\n"));
    assert_eq!(home.run(&["pair", "--revoke", "5"]).await.code, 1);
    home.does(&format!("pair --revoke {id}")).await;
    scene.restart(Signal::TERM).await;
    scene.private(STRANGER).says("/whoami").hears_about("role: member").await;
}

async fn a_code_is_void_once_it_is_old_or_was_shown_to_a_group(platform: Platform) {
    use vicky_core::{SqliteStore, StateStore};

    let scene = Scene::start(&[platform], json!({}), &[]).await;
    scene.member().says("/whoami").next().await;

    let unheard = pairing_command(&scene).await;
    scene.person(STRANGER, Chat::Group(999)).says(&unheard);
    scene.world.log().has("is void now").await;
    scene.private(STRANGER).says(&unheard).hears_about("wrong, used or expired").await;

    let shown = pairing_command(&scene).await;
    scene.member().says(&shown).hears_about("only in a private chat").await;
    scene.private(MEMBER).says(&shown).hears_about("wrong, used or expired").await;

    let old = pairing_command(&scene).await;
    let store = SqliteStore::open(scene.world.home.path("data/vicky.db")).await.unwrap();
    let [(key, _)] = &store.list("pairing-codes", "").await.unwrap()[..] else { panic!("no code") };
    let just_now = chrono::Utc::now().timestamp() - 1;
    store.put("pairing-codes", key, Some(&just_now.to_string())).await.unwrap();
    scene.private(MEMBER).says(&old).hears_about("wrong, used or expired").await;
}
