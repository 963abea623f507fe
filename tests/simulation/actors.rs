//! The model, the hooks, the tool and the commands. Each takes its time, and notes what it sees.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::sleep;
use vicky_core::{
    Answer, Content, Decision, Ending, HookPoint, Hooks, Message, OnDelta, Provider, ProviderError,
    Request, Rewrite, Tool, ToolContext, ToolResult, ToolSpec, TurnError, async_trait, tool_fn,
};

use crate::{
    journal::Fact,
    schedule::{Kind, Number, SECRET, numbers_in},
    world::{World, pause},
};

/// The first words of the model's answers and of the tool's replies, and the text of other answers.
pub(crate) const ANSWER: &str = "answering";
pub(crate) const WORKED: &str = "worked on";
pub(crate) const DONE: &str = "done";

/// After five seconds, the agent lets later messages pass.
const SLOW_HOOK: Duration = Duration::from_secs(6);

/// Calls the tool once for each message that needs it, and then answers all messages of its turn.
pub(crate) struct Model(pub(crate) Arc<World>);

#[async_trait]
impl Provider for Model {
    async fn complete(&self, request: &Request, _: OnDelta<'_>) -> Result<Answer, ProviderError> {
        let world = &self.0;
        let (mut asked, mut called, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for message in &request.messages {
            match &**message {
                Message::User(user) => {
                    if user.text.contains(SECRET) {
                        world.note(Fact::SawSecret);
                    }
                    if !user.joins_turn {
                        (asked, called) = (Vec::new(), Vec::new());
                    }
                    for number in numbers_in(&user.text) {
                        asked.push(number);
                        if !seen.insert(number) {
                            world.note(Fact::SawTwice(number));
                        }
                    }
                }
                Message::Assistant(step) => called.extend(step.calls.iter().filter_map(|it| {
                    Some((it.call.arguments["number"].as_u64()? as Number, it.outcome.is_error))
                })),
                _ => {}
            }
        }
        world.note(Fact::Asked(asked.clone()));
        for (number, _) in called.iter().filter(|(_, is_unknown)| !is_unknown) {
            world.note(Fact::SawResult(*number));
        }
        pause(world.schedule.work_ms).await;
        let needs_call = |number: &&Number| {
            world.schedule.messages[**number].kind == Kind::Work
                && called.iter().all(|(done, _)| done != *number)
        };
        let calls = asked.iter().filter(needs_call).fold(Answer::default(), |answer, number| {
            answer.with_call("work", json!({ "number": number }))
        });
        let text = asked.iter().fold(ANSWER.to_owned(), |text, it| format!("{text} #{it}"));
        Ok(match calls {
            calls if !calls.calls.is_empty() => calls,
            _ if world.schedule.is_silent => {
                Answer::default().with_call("reply", json!({ "text": text }))
            }
            _ => Answer::text(text),
        })
    }
}

pub(crate) fn tools(world: &Arc<World>) -> [Arc<dyn Tool>; 3] {
    let parameters = json!({ "type": "object", "properties": { "number": { "type": "integer" } } });
    let work = ToolSpec::new("work", "Works.").with_parameters(parameters);
    [
        tool(world, work, |number| ToolResult::new("ok").with_reply(format!("{WORKED} #{number}"))),
        tool(world, ToolSpec::command("run", "Runs."), |_| ToolResult::new(DONE)),
        tool(world, ToolSpec::command("ask", "Asks."), |number| {
            ToolResult::new("").asking(format!("#{number}"))
        }),
    ]
}

fn tool(world: &Arc<World>, spec: ToolSpec, result: fn(Number) -> ToolResult) -> Arc<dyn Tool> {
    let world = Arc::clone(world);
    tool_fn(spec, move |context, arguments| {
        let world = Arc::clone(&world);
        async move {
            let given = arguments["number"].as_u64().map(|number| number as Number);
            let number = given.unwrap_or_else(|| number_of(&context));
            world.note(Fact::CallBegan(number));
            pause(world.schedule.work_ms * u64::from(fastrand::bool())).await;
            Ok(result(number))
        }
    })
}

fn number_of(context: &ToolContext) -> Number {
    numbers_in(&context.inbound().text)[0]
}

pub(crate) struct SlowHooks(pub(crate) Arc<World>);

#[async_trait]
impl Hooks for SlowHooks {
    fn wants(&self, point: HookPoint) -> bool {
        match point {
            HookPoint::Message => self.0.schedule.has_message_hook,
            HookPoint::BeforeTurn => true,
            HookPoint::BeforeSend | HookPoint::AfterTurn => self.0.schedule.has_output_hooks,
            _ => false,
        }
    }

    async fn message(&self, context: &ToolContext) -> Decision<Rewrite> {
        let number = number_of(context);
        let message = &self.0.schedule.messages[number];
        self.0.note(Fact::HookBegan(number));
        if message.has_slow_hook {
            sleep(SLOW_HOOK).await;
        }
        pause(self.0.schedule.hook_ms).await;
        match message.kind {
            Kind::Reworded => Decision::Change(Rewrite::new(format!("#{number}"), true)),
            Kind::Vetoed => {
                context.reply(DONE);
                Decision::Veto(String::new())
            }
            _ => Decision::Keep,
        }
    }

    async fn before_turn(&self, context: &ToolContext) -> Decision<String> {
        self.0.note(Fact::Screened(numbers_in(&context.inbound().text)));
        pause(self.0.schedule.hook_ms / 10).await;
        Decision::Keep
    }

    async fn before_send(&self, _: &ToolContext, _: &Content) -> Decision<Content> {
        pause(self.0.schedule.hook_ms).await;
        Decision::Keep
    }

    async fn after_turn(&self, _: &ToolContext, _: &Result<Ending, TurnError>) {
        pause(self.0.schedule.hook_ms).await;
    }
}
