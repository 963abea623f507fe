//! What the requests to the model cost: their size, and how much of it a provider can cache.

use serde_json::json;

use crate::{
    Figure,
    Target::{AtLeast, AtMost},
    support::{
        day::Day,
        model::{calls, says},
        world::{ADMIN, GROUP, World},
    },
};

const TURNS: i64 = 50;
const MEMBERS: i64 = 7;

/// The share of all bytes, in percent, with which each body repeats the start of the one before.
fn repeated(bodies: &[Vec<u8>]) -> f64 {
    let shared =
        |pair: &[Vec<u8>]| pair[0].iter().zip(&pair[1]).take_while(|(a, b)| a == b).count();
    let all: usize = bodies.iter().map(Vec::len).sum();
    100.0 * bodies.windows(2).map(shared).sum::<usize>() as f64 / all as f64
}

/// The bodies of the requests in one group's chat.
async fn chat(speaker: fn(i64) -> i64) -> Vec<Vec<u8>> {
    let world =
        World::start(json!({ "limits": { "enabled": false }, "memory": { "enabled": true } }), &[])
            .await;
    for turn in 0..TURNS {
        if turn % 3 == 2 {
            world.model.will([calls("current_time", json!({}))]);
        }
        let answer =
            format!("第 {turn} 个问题的答案：周六下午出发比较好，路上大约两个小时，记得带伞。");
        world.model.will([says(&answer)]);
        world.person(30_000 + turn % 4, GROUP).says("今天中午吃什么？someone said noodles again");
        world
            .person(speaker(turn), GROUP)
            .asks(&format!("第 {turn} 个问题：周末几点出发？"))
            .hears(&answer)
            .await;
    }
    world.model.requests().iter().map(|it| it.to_string().into_bytes()).collect()
}

pub(crate) async fn run() -> Vec<Figure> {
    let members = chat(|turn| 20_000 + turn % MEMBERS).await;
    let mixed = chat(|turn| if turn % 10 == 9 { ADMIN } else { 20_000 + turn % MEMBERS }).await;
    let mut day = Day::begin(12, false).await;
    let (first_day, later) = (day.ratio_of(50).await, day.ratio_of(150).await);
    vec![
        ("Uncached bytes over written text, a day of 50 turns", first_day, "×", Some(AtMost(2.5))),
        ("The same over the next 150 turns, with their summaries", later, "×", Some(AtMost(4.0))),
        ("A member's first request", members[0].len() as f64 / 1000.0, "kB", Some(AtMost(8.0))),
        ("Repeated prefix, members", repeated(&members), "%", Some(AtLeast(90.0))),
        ("Repeated prefix, an admin each tenth turn", repeated(&mixed), "%", Some(AtLeast(90.0))),
    ]
}
