//! The load and the kills of `endurance`, on the platforms that have no history to look a send up in.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::sleep;

use super::{
    endurance::{KILLS_PER_AIMED_KILL, REQUESTS_PER_KILL, number_from_environment},
    tables,
};
use crate::{
    prelude::*,
    support::workload::{Request, SCRIPT, Tally, Workload, habit},
};

const FIRST_GROUP: i64 = 300;
/// satori-python keeps 100 events, and delivers ten a second again. The bot lives too briefly between
/// two kills to keep up with that, so it gets time to catch up before the server drops any.
const KILLS_PER_CATCH_UP: u64 = 12;

/// Has the next send hang, just after or just before its delivery.
fn aim_at_next_send(scene: &Scene, is_delivered: bool) {
    let mishap = if is_delivered { Mishap::HangsAfter } else { Mishap::HangsBefore };
    let fault = if is_delivered { Fault::HangsAfter } else { Fault::HangsBefore };
    match scene.platform {
        Platform::QqBot => scene.qq_bot().will([mishap]),
        Platform::Satori => scene.satori().will([mishap]),
        _ => scene.api.will("sendMessage", [fault]),
    }
}

/// A number that grows when the send that is aimed at has come.
fn sends_so_far(scene: &Scene) -> usize {
    match scene.platform {
        Platform::QqBot => scene.qq_bot().state.lock().sends.len(),
        Platform::Satori => scene.satori().reports("mishap").len(),
        _ => scene.api.calls("sendMessage").len(),
    }
}

/// Each text that the bot has posted, with the number of its group, or with none in private.
fn posted(scene: &Scene) -> Vec<(Option<usize>, String)> {
    let shown = match scene.platform {
        Platform::QqBot => scene.qq_bot().state.lock().unread.clone(),
        Platform::Satori => scene.satori().state.lock().unread.clone(),
        _ => {
            let posted = scene.api.state.lock().unread.clone().into_iter();
            return posted.map(|it| ((SUPERGROUP - it.chat).try_into().ok(), it.text)).collect();
        }
    };
    let number = |chat| {
        if let Chat::Group(group) = chat { Some((group - FIRST_GROUP) as usize) } else { None }
    };
    shown.into_iter().map(|message| (number(message.chat), message.text)).collect()
}

/// Starts the bot, and waits until it has read all that was posted while it was down.
async fn start_and_catch_up(scene: &mut Scene) {
    let private_answers =
        |scene: &Scene| posted(scene).iter().filter(|(group, _)| group.is_none()).count();
    let earlier = private_answers(scene);
    scene.private(ADMIN).says("/reminders");
    scene.start_again().await;
    eventually(|| scene.world.log().text(), || private_answers(scene) > earlier).await;
}

/// Checks that no kill leaves a chat with two sends in doubt, and that nothing is doubled. Gives the
/// counts, and how many rows have ended as `unknown`. `VICKY_KILLS` sets another number of kills.
async fn kill_under_load(platform: Platform, kills: u64) -> (Tally, usize) {
    const IN_DOUBT: &str =
        "SELECT conversation || ' ' || changed_ms FROM outbox WHERE state = 'sending' GROUP BY 1";
    let (mut workload, kills) =
        (Workload::new("SILENT"), number_from_environment("VICKY_KILLS", kills));
    let mut settings = workload.settings();
    settings[platform.config_key()] = match platform {
        Platform::Telegram => json!({ "groupWhitelist": ["*"], "groupSendIntervalMs": 3000 }),
        _ => json!({ "groupWhitelist": ["*"], "sendIntervalMs": 1000 }),
    };
    let mut scene = Scene::start(&[platform], settings, &[SCRIPT]).await;
    scene.world.model.always(habit);
    let mut in_doubt = BTreeSet::new();
    for kill in 1..=kills {
        scene.world.log().has("Connected to").await;
        tables(&scene.world).let_last_attempts_finish().await;
        let is_aimed = kill % KILLS_PER_AIMED_KILL == 0;
        let sends = sends_so_far(&scene);
        if is_aimed {
            aim_at_next_send(&scene, kill / KILLS_PER_AIMED_KILL % 2 == 1);
        }
        let mut post = |Request { chat, person, text, mentions_bot }| {
            let group = FIRST_GROUP + chat as i64;
            let id = scene
                .person(MEMBER + person as i64, Chat::Group(group))
                .writes(&text, mentions_bot);
            format!("group:{} {id}", platform.group_id(group))
        };
        for _ in 0..REQUESTS_PER_KILL {
            workload.post_next(&mut post);
            sleep(Duration::from_millis(fastrand::u64(..120))).await;
        }
        eventually(|| scene.world.log().text(), || !is_aimed || sends_so_far(&scene) > sends).await;
        scene.stop(Signal::KILL).await;
        let sending = tables(&scene.world).rows(IN_DOUBT).await;
        let chats = BTreeSet::from_iter(sending.iter().map(|send| send.split(' ').next()));
        assert_eq!(chats.len(), sending.len(), "a chat has two sends in doubt: {sending:?}");
        in_doubt.extend(sending);
        // At the end, an empty inbox proves nothing until the bot has read the last event.
        if kill == kills || platform == Platform::Satori && kill % KILLS_PER_CATCH_UP == 0 {
            start_and_catch_up(&mut scene).await;
        } else {
            scene.start_again().await;
        }
    }
    let tables = tables(&scene.world);
    assert_eq!(tables.drain().await, [""; 0], "the bot has not finished these");

    let received =
        Vec::from_iter(posted(&scene).into_iter().filter_map(|(group, text)| Some((group?, text))));
    let tally = workload.tally(&tables, &received).await;
    let unknown = tables.rows("SELECT key FROM outbox WHERE state = 'unknown'").await.len();
    tally.print(&format!(
        "{platform:?}, {kills} kills, {} sends in doubt, {unknown} rows unknown",
        in_doubt.len()
    ));
    assert_eq!([&tally.doubled, &tally.ran_twice, &tally.unexpected], [&[""; 0]; 3]);
    assert!(in_doubt.len() as u64 >= kills / KILLS_PER_AIMED_KILL, "the aimed kills have missed");
    (tally, unknown)
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn a_kill_on_telegram_leaves_at_most_one_send_per_chat_in_doubt() {
    let (tally, unknown) = kill_under_load(Platform::Telegram, 200).await;
    assert!(tally.lost.len() <= unknown, "{:?}", tally.lost);
}

#[tokio::test]
#[ignore = "takes a minute, and needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn a_kill_on_satori_leaves_at_most_one_send_per_chat_in_doubt() {
    let (tally, unknown) = kill_under_load(Platform::Satori, 48).await;
    assert!(tally.has_stored_all(), "a resume has missed events");
    assert!(tally.lost.len() <= unknown, "{:?}", tally.lost);
}

#[tokio::test]
#[ignore = "takes a minute"]
async fn kills_on_official_qq_lose_and_double_nothing() {
    let (tally, unknown) = kill_under_load(Platform::QqBot, 48).await;
    tally.assert_exactly_once();
    assert!(
        unknown == 0 && tally.has_stored_all(),
        "{unknown} rows are unknown, or a resume has missed events"
    );
}
