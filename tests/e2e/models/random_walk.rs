//! Whatever happens to a conversation, each API accepts its next request.

use std::sync::Arc;

use fastrand::Rng;

use crate::{
    models::apis::{ADD, every_model},
    prelude::*,
};

const TOOLS: (&str, &str) = (
    "scripts/tools.js",
    "vicky.tool({ name: 'hang', execute(ctx) { ctx.reply('working'); return new Promise(() => {}) } });
     vicky.tool({ name: 'long', execute: () => '长'.repeat(1500) });
     vicky.tool({ name: 'secret', role: 'admin', execute: () => 'for admins' });
     vicky.tool({ name: 'last', execute: () => ({ toAgent: '', userReply: 'the end', endTurn: true }) });",
);
const MODELS: [&str; 7] =
    ["default", "gpt-new", "gpt-old", "claude-new", "claude-old", "gemini-new", "gemini-old"];

struct Walk {
    world: World,
    dice: Rng,
    picture: String,
}

impl Walk {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())]
    }

    fn step(&mut self) -> Move {
        let first = says(self.pick(&["", "", "one moment"]));
        (0..self.dice.usize(1..4)).fold(first, |step, _| {
            let tool = self.pick(&[
                "2add",
                "long",
                "secret",
                "no.such tool",
                "open_tools",
                "current_time",
            ]);
            step.and_calls(tool, json!({ "a": 1, "name": "qq_admin" }))
        })
    }

    /// Queues up to two steps and then `ending`, and has someone ask.
    fn ask(&mut self, ending: impl IntoIterator<Item = Move>) -> i64 {
        let steps: Vec<_> = (0..self.dice.usize(..3)).map(|_| self.step()).collect();
        self.world.model.will(steps.into_iter().chain(ending));
        let (user, mut message) =
            (self.pick(&[MEMBER, STRANGER, ADMIN]), vec![at(BOT), text("go on")]);
        message.extend((self.dice.u8(..5) == 0).then(|| image(&self.picture)));
        self.world.person(user, GROUP).posts(message.into());
        user
    }

    async fn command(&self, text: String) -> String {
        let answer = self.world.admin().says(&text).answer().await;
        assert!(!answer.contains("(error "), "{text}: {}", self.world.log().text());
        answer
    }

    /// The second word of some line of a command's answer.
    async fn some_id(&mut self, listing: &str) -> String {
        let answer = self.command(listing.to_owned()).await;
        let ids: Vec<_> = answer.lines().filter_map(|line| line.split(' ').nth(1)).collect();
        self.pick(&ids).to_owned()
    }

    async fn interrupt(&mut self) {
        let (model, in_a_tool) = (self.world.model.clone(), self.dice.bool());
        let ending = if in_a_tool {
            self.step().and_calls("hang", json!({}))
        } else {
            self.step().held_until(&Arc::default())
        };
        let user = self.ask([ending]);
        eventually(
            || format!("the last move: {:?}", model.complaints()),
            || model.moves_left() == 0,
        )
        .await;
        if in_a_tool {
            self.world.member().hears("working").await;
        }
        match self.dice.u8(..3) {
            0 => {
                model.will([says("resumed")]);
                self.world.restart(Signal::KILL).await;
                self.world.member().hears("resumed").await;
            }
            _ => _ = self.world.person(user, GROUP).says("/stop").hears("Stopped.").await,
        }
    }

    async fn act(&mut self) {
        let command = match self.dice.u8(..24) {
            0..6 => {
                self.ask([says("done")]);
                self.world.member().hears("done").await;
                return;
            }
            6 => {
                self.ask([calls("last", json!({}))]);
                self.world.member().hears("the end").await;
                // It takes its place in line, so the turn is over when it has answered.
                "/session name walked".to_owned()
            }
            7 => {
                self.ask([says(""), says("at last")]);
                self.world.member().hears("at last").await;
                return;
            }
            8..11 => return self.interrupt().await,
            11..15 => format!("/model {}", self.pick(&MODELS)),
            15 | 16 => format!("/think {}", self.pick(&["off", "low", "high", "default"])),
            17 => "/ctx compact".to_owned(),
            18 | 19 => format!("/session fork {}", self.some_id("/session tree").await),
            20 => format!("/session goto {}", self.some_id("/session tree").await),
            21 => format!("/session resume {}", self.some_id("/session list").await),
            22 => format!("/ctx drop {}", self.some_id("/session tree").await),
            _ => format!("/group tools.long {}", self.pick(&["on", "off"])),
        };
        self.command(command).await;
    }
}

/// `SEEDS=100` walks further.
#[tokio::test]
async fn every_request_of_a_random_history_is_accepted() {
    let web = Web::start().await;
    let picture = web.put("p", picture(image::ImageFormat::Png, 4, 4));
    let (mut kinds, seeds) = (
        std::collections::BTreeSet::new(),
        std::env::var("SEEDS").map_or(12, |it| it.parse().unwrap()),
    );
    for seed in 0..seeds {
        let world = World::start(json!({}), &[ADD, TOOLS]).await;
        let settings = json!({
            "models": every_model(&world.model), "limits": { "enabled": false },
            "maxMemoryRounds": 6, "maxContextLength": 5000, "noProgressLimit": 0,
        });
        world.configure(settings).await;
        world.model.summarises_as("They went on.");
        let mut walk = Walk { world, dice: Rng::with_seed(seed), picture: picture.clone() };
        for step in 0..100 {
            walk.act().await;
            assert_eq!(walk.world.model.complaints(), [""; 0], "seed {seed}, step {step}");
        }
        for request in walk.world.model.requests() {
            let api = ["input", "contents", "system", "messages"]
                .into_iter()
                .find(|it| !request[it].is_null());
            let text = request.to_string();
            let marks = [
                "They went on.",
                "outcome unknown",
                "characters cut",
                "image/png",
                "hidden: only admins",
            ];
            kinds.extend(marks.into_iter().filter(|it| text.contains(it)).map(|mark| (api, mark)));
        }
    }
    assert_eq!(kinds.len(), 20, "each API must have met each kind of history: {kinds:?}");
}
