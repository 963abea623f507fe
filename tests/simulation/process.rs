//! One life of the process: a runtime, an agent, and the platform's link to it.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::sleep;
use vicky_core::{
    Agent, Limits, Mode, Reminders, StateStore,
    coordination::{Accepted, InboxStore, Submission},
};

use crate::{
    actors::{Model, SlowHooks, tools},
    channel::{Chats, ROUTE},
    journal::Fact,
    schedule::{Action, Ending, Number},
    world::World,
};

/// Any schedule's work is over after this time, unless it hangs.
const LONGEST_LIFE: Duration = Duration::from_secs(300);

/// Runs the process until its `ending`. Dropping the runtime then ends each task wherever it is.
pub(crate) fn live(world: &Arc<World>, ending: Option<Ending>) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(async {
        let kill_at_write = match ending {
            Some(Ending::KillAtWrite(write)) => Some(write),
            _ => None,
        };
        let killed = world.begin_life(kill_at_write);
        let agent = build_agent(world);
        let end = async {
            match ending {
                Some(Ending::KillAfter(time)) => sleep(time).await,
                Some(Ending::ShutdownAfter { time, grace }) => {
                    sleep(time).await;
                    agent.shutdown(grace).await;
                }
                _ => sleep(LONGEST_LIFE).await,
            }
        };
        let server = agent.clone();
        let channel = Arc::new(Chats(Arc::clone(world)));
        tokio::spawn(async move { server.serve(channel).await });
        let reminders = Reminders::new(Arc::clone(world) as _);
        tokio::spawn(run_clock(Arc::clone(world), agent.clone(), reminders.clone()));
        tokio::spawn(run_platform(Arc::clone(world), agent.clone(), reminders));
        killed.run_until_cancelled(end).await;
    });
}

fn build_agent(world: &Arc<World>) -> Agent {
    let schedule = &world.schedule;
    let builder = Agent::builder(Model(Arc::clone(world)))
        .store(Arc::clone(world))
        .inbox(Arc::clone(world) as Arc<dyn InboxStore>)
        .tools(tools(world))
        .mode(if schedule.is_silent { Mode::silent() } else { Mode::verbose() });
    let builder = builder.settings(|settings| {
        settings.settle = schedule.settle;
        settings.steering = schedule.steering;
        settings.follow_up = schedule.follow_up;
        settings.limits = Limits::default();
        settings.max_steps = 100;
    });
    let agent = builder.build().unwrap();
    agent.add_hooks(Arc::new(SlowHooks(Arc::clone(world))));
    agent
}

async fn run_clock(world: Arc<World>, agent: Agent, reminders: Reminders) {
    reminders.run(&agent, &Chats(world)).await;
}

/// Delivers most of the messages again that were not acknowledged, and then goes on with the schedule.
async fn run_platform(world: Arc<World>, agent: Agent, reminders: Reminders) {
    let unacknowledged = std::mem::take(&mut *world.unacknowledged.lock());
    for number in unacknowledged.into_iter().filter(|_| fastrand::u8(..4) > 0) {
        deliver(&world, &agent, number);
    }
    let next = || world.actions.lock().front().copied();
    while let Some((pause, action)) = next() {
        if !pause.is_zero() {
            sleep(pause).await;
        }
        world.actions.lock().pop_front();
        match action {
            Action::Deliver(number) => deliver(&world, &agent, number),
            Action::Recall(number) => {
                world.note(Fact::Recalled(number));
                let conversation = world.schedule.messages[number].conversation();
                agent.take_back(&conversation, &number.to_string());
            }
            Action::Remind(number) => {
                store_due_task(&world, number).await;
                reminders.look_again();
            }
        }
    }
}

async fn store_due_task(world: &World, number: Number) {
    let task = world.schedule.messages[number].inbound(number);
    let reminder = json!({
        "id": number, "conversation": task.conversation.to_string(), "creator": task.speaker,
        "text": task.text, "is_task": true, "foreign": false, "due": "2020-01-01T00:00:00Z",
    });
    let (key, value) = (number.to_string(), reminder.to_string());
    world.reminders.put("reminders", &key, Some(&value)).await.unwrap();
    world.note(Fact::Acknowledged(number));
}

fn deliver(world: &Arc<World>, agent: &Agent, number: Number) {
    world.note(Fact::Delivered(number));
    world.unacknowledged.lock().insert(number);
    let inbound = world.schedule.messages[number].inbound(number);
    let receipt = agent.submit(Submission::new(inbound, number.to_string(), ROUTE.to_owned()));
    let world = Arc::clone(world);
    tokio::spawn(async move {
        match receipt.await {
            Ok(Accepted::Stored) => world.note(Fact::Acknowledged(number)),
            Ok(Accepted::Chatter) => {}
            Err(_) => return world.note(Fact::Refused(number)),
        }
        world.unacknowledged.lock().remove(&number);
    });
}
