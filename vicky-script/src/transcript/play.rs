//! Plays one case, on a runtime whose clock is paused: time passes only when all else waits.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use chrono::{NaiveDate, NaiveTime};
use serde_json::{Value, json};
use vicky_core::{
    Agent, Answer, ConversationId, Event, Inbound, Messenger, Mode, Role, Settings, Speaker, Zone,
    forgetting::{Eraser, Forgetting},
};

use super::{
    Cast,
    chats::StagedChats,
    comparing::{by_lines, difference},
    parse::{Case, DEFAULT_GROUP, Fault, Person, Step},
    pictures::Pictures,
    stage::{Props, Question, Understudy},
    traffic::Traffic,
};
use crate::{
    ScriptError, Scripts, Source, StorageEraser,
    apart::Said,
    host::{
        Host,
        services::Services,
        simulation::{Simulation, fits},
    },
};

const MENTION: &str = "@bot";
/// The errors that no input and no server can be blamed for, in JS and in Lua.
const MISTAKES: [&str; 3] = ["ReferenceError", "TypeError", "attempt to "];
/// Long enough for a task that was just launched to start.
const MOMENT: Duration = Duration::from_millis(2);

struct Play {
    agent: Agent,
    scripts: Scripts,
    sources: Vec<Source>,
    simulation: Arc<Simulation>,
    zone: Zone,
    said: Said,
    model: Understudy,
    chats: Arc<StagedChats>,
    traffic: Traffic,
    props: Props,
    people: HashMap<String, Person>,
    chat: ConversationId,
}

pub(super) async fn play(case: &Case, cast: &Cast, files: &Path) -> Result<(), Fault> {
    let at_start = |fault| (case.line, fault);
    let mut play = Play::new(case, cast, files).map_err(at_start)?;
    let outcome = if case.only_tries { play.try_all(case).await } else { play.all(case).await };
    let log =
        play.simulation.log.lock().iter().map(|line| format!("\nlog: {line}")).collect::<String>();
    play.scripts.shutdown().await;
    outcome.map_err(|(line, fault)| (line, if case.only_tries { fault } else { fault + &log }))
}

impl Play {
    fn new(case: &Case, cast: &Cast, files: &Path) -> Result<Self, String> {
        let zone = (cast.settings)(&cast.subject).zone;
        // A Monday.
        let usual = NaiveDate::from_ymd_opt(2026, 1, 5)
            .zip(NaiveTime::from_hms_opt(9, 0, 0))
            .map(|(day, time)| day.and_time(time));
        let start = case
            .time
            .or(usual)
            .and_then(|time| zone.when_clocks_show(time))
            .ok_or("the clocks skip that time")?;
        let (simulation, said, model) =
            (Arc::new(Simulation::starting_at(start)), Said::default(), Understudy::default());
        let (pictures, platform) = (
            Pictures::new(&cast.directory, &cast.subject),
            case.platform.as_deref().unwrap_or("qq"),
        );
        let chats = Arc::new(StagedChats::new(
            platform,
            said.clone(),
            Arc::clone(&simulation),
            pictures.clone(),
        ));
        let traffic = Traffic::new(Arc::clone(&simulation), pictures.clone());
        let services = Services {
            messenger: Some(Arc::clone(&chats) as _),
            chats: Some(Arc::clone(&chats) as _),
            files: Some(files.to_owned()),
            child: cast.child.clone(),
            simulation: Some(Arc::clone(&simulation)),
            render: Some(pictures.renderer(cast.render.clone(), cast.runtime.clone())),
            onebot: Some(traffic.platform("onebot")),
            telegram: Some(traffic.platform("telegram")),
            functions: traffic.host_functions(&cast.host_functions),
            ..Services::default()
        };
        // The operator's own settings would make the result depend on the machine.
        let (settings, config, subject) =
            (Arc::clone(&cast.settings), case.config.clone(), cast.subject.clone());
        let (has_subject, can_isolate) = (cast.found.contains_key(&subject), cast.child.is_some());
        let language = case.language;
        let settings = move |name: &str| {
            let mut settings = settings(name);
            settings.language = language;
            settings.config =
                config.clone().filter(|_| name == subject || !has_subject).unwrap_or(json!({}));
            // A script that runs away must not take a thread of the live bot with it.
            settings.isolate |= can_isolate;
            settings
        };
        let agent = Agent::builder(model.clone()).build().map_err(|error| error.to_string())?;
        let scripts = Scripts::new(Host::start(agent.clone(), services, Arc::new(settings)));
        let chat = ConversationId::group(DEFAULT_GROUP);
        Ok(Self {
            agent,
            scripts,
            sources: cast.sources(&case.uses)?,
            simulation,
            zone,
            said,
            model,
            chats,
            traffic,
            props: Props::default(),
            people: HashMap::new(),
            chat,
        })
    }

    async fn all(&mut self, case: &Case) -> Result<(), Fault> {
        let mut is_loaded = false;
        for (line, step) in &case.steps {
            if !step.is_preparation() && !std::mem::replace(&mut is_loaded, true) {
                self.begin(case).await.map_err(|fault| (case.line, fault))?;
            }
            self.step(step).await.map_err(|fault| (*line, fault))?;
            tokio::time::sleep(MOMENT).await;
            self.simulation.uncaught.lock().take().map_or(Ok(()), |error| Err((*line, error)))?;
        }
        self.expect_quiet("at the end")
            .map_err(|fault| (case.steps.last().map_or(case.line, |(line, _)| *line), fault))
    }

    /// Takes the steps with no expectations, and fails only on a plain mistake in the code.
    async fn try_all(&mut self, case: &Case) -> Result<(), Fault> {
        let is_mistake =
            |error: &ScriptError| MISTAKES.iter().any(|start| error.message().starts_with(start));
        // Loading may also fail for want of the web, which is not here.
        if let Err(error) = self.load_all().await {
            return if is_mistake(&error) { Err((case.line, error.detailed())) } else { Ok(()) };
        }
        for (line, step) in &case.steps {
            while self.said.next().is_some() {}
            self.take(step).await.ok();
            tokio::time::sleep(MOMENT).await;
            let mut failures = self.scripts.list().into_iter().filter_map(|it| it.last_failure);
            if let Some(mistake) = failures.find(is_mistake) {
                return Err((*line, mistake.detailed()));
            }
        }
        Ok(())
    }

    async fn restart(&mut self, downtime: Duration) -> Result<(), String> {
        let host = Arc::clone(self.scripts.host());
        self.scripts.shutdown().await;
        tokio::time::sleep(downtime).await;
        let settings = Arc::clone(&host.settings.read());
        self.scripts =
            Scripts::new(Host::start(self.agent.clone(), host.services.clone(), settings));
        self.load().await
    }

    async fn begin(&self, case: &Case) -> Result<(), String> {
        self.load().await?;
        for script in self.scripts.list().iter().filter(|script| script.offers.is_empty()) {
            self.simulation.note(&script.name, "it offers no tool, command or hook");
        }
        if let Some(name) = &case.mode {
            let mut settings = Settings::new(self.model.clone());
            settings.mode = Mode::built_in(name)
                .or(self.scripts.mode(name))
                .ok_or_else(|| format!("there is no mode `{name}`"))?;
            self.agent.configure(settings);
        }
        tokio::time::sleep(MOMENT).await;
        Ok(())
    }

    async fn load(&self) -> Result<(), String> {
        self.load_all().await.map_err(|error| error.detailed())
    }

    async fn load_all(&self) -> Result<(), ScriptError> {
        let loads: Vec<_> =
            self.sources.iter().map(|source| self.scripts.load(source.clone())).collect();
        futures_util::future::try_join_all(loads).await.map(drop)
    }

    async fn step(&mut self, step: &Step) -> Result<(), String> {
        if matches!(
            step,
            Step::Says { .. }
                | Step::Notice(_)
                | Step::Request(_)
                | Step::Webhook(..)
                | Step::Reload
                | Step::Restart(_)
        ) {
            self.expect_quiet("before this line")?;
        }
        self.take(step).await
    }

    async fn take(&mut self, step: &Step) -> Result<(), String> {
        match step {
            Step::Says { who, chat, text, quoting } => {
                self.say(who, chat, text, quoting.as_deref())?
            }
            Step::Hears { chat, pattern } => {
                self.hear(chat.as_ref().unwrap_or(&self.chat), pattern)?
            }
            Step::Silence => self.expect_quiet("here")?,
            Step::ModelSays(text) => drop(self.question()?.answer.send(Answer::text(text))),
            Step::ModelCalls(calls) => {
                let add = |answer: Answer, (tool, given): &(String, Value)| {
                    answer.with_call(tool, given.clone())
                };
                self.question()?.answer.send(calls.iter().fold(Answer::default(), add)).ok();
            }
            Step::ModelFails => drop(self.question()?),
            Step::Tool(name, result) => {
                self.props.add(self.agent.registry(), name, result.clone())?
            }
            Step::Person(id, person) => drop(self.people.insert(id.clone(), person.clone())),
            Step::ModelSees(pattern) => {
                let question = self.question()?;
                if !fits(pattern, &by_lines(&question.about)) {
                    return Err(difference(
                        &format!("model sees: {pattern}"),
                        &format!("model sees: {}", question.about),
                    ));
                }
                self.model.0.lock().push_front(question);
            }
            Step::Notice(event) => self.scripts.clone().notice(self.about(event), event.clone()),
            Step::Request(event) => self.scripts.clone().request(self.about(event), event.clone()),
            Step::Forget(who) => {
                let mut forgetting = Forgetting::default();
                forgetting.people.insert(who.as_str().into());
                let eraser = StorageEraser(Arc::clone(&self.scripts.host().services.store));
                let erased = eraser.erase(&self.agent, &self.chat, &Arc::new(forgetting)).await;
                erased.map_err(|error| error.to_string())?;
            }
            Step::Wait(span) => {
                self.expect_no_message("before this line")?;
                tokio::time::sleep(*span).await;
            }
            Step::Reload => self.load().await?,
            Step::Random(number) => *self.simulation.random.lock() = Some(*number),
            Step::Restart(downtime) => self.restart(*downtime).await?,
            Step::Http(response) => self.traffic.add_page(response)?,
            Step::Header(name, value) => self.traffic.add_header(name, value),
            Step::Sent(request) => self.traffic.expect_request(request)?,
            Step::SentHeader(name, pattern) => self.traffic.expect_header(name, pattern)?,
            Step::Webhook(route, body) => {
                self.traffic.call_route(&self.scripts, route, body).await?
            }
            Step::Answered(status, body) => self.traffic.expect_answer(*status, body)?,
            Step::Platform { platform, name, result } => {
                self.traffic.add_result(platform, name, result.clone())
            }
        }
        Ok(())
    }

    fn inbound(&mut self, who: &str, chat: ConversationId, text: &str) -> Inbound {
        self.chat = chat.clone();
        let Person { name, admin, role } = self.people.get(who).cloned().unwrap_or_default();
        let role = role.unwrap_or(match who {
            _ if admin => Role::Admin,
            "admin" => Role::Admin,
            "moderator" => Role::Moderator,
            _ => Role::Member,
        });
        let speaker = Speaker::new(who, role).named(name.as_deref().unwrap_or(who));
        Inbound::new(chat, speaker, text).at(self.zone.at(self.simulation.now()))
    }

    fn about(&mut self, event: &Value) -> Inbound {
        let id = |key| {
            event.get(key).map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned))
        };
        let user = id("user_id").unwrap_or_default();
        self.inbound(
            &user,
            id("group_id").map_or_else(|| ConversationId::private(&user), ConversationId::group),
            "",
        )
    }

    fn say(
        &mut self,
        who: &str,
        chat: &ConversationId,
        text: &str,
        quoting: Option<&str>,
    ) -> Result<(), String> {
        let addressed = text.contains(MENTION) || chat.group_id().is_none();
        let mut inbound =
            self.inbound(who, chat.clone(), text.replace(MENTION, "").trim()).addressed(addressed);
        self.chats.post(&mut inbound, quoting)?;
        let (chats, chat, simulation) =
            (Arc::clone(&self.chats), chat.clone(), Arc::clone(&self.simulation));
        let turn = self.agent.receive(inbound, move |event| match event {
            Event::ToolEnd { tool, output, is_error: true, .. } => simulation.note(&tool, &output),
            other => drop(other.into_chat_content().map(|content| chats.send(&chat, content))),
        });
        let simulation = Arc::clone(&self.simulation);
        tokio::spawn(async move {
            turn.await.inspect_err(|error| simulation.note("error", &error.to_string()))
        });
        Ok(())
    }

    fn hear(&self, chat: &ConversationId, pattern: &str) -> Result<(), String> {
        let expected = self.line(chat, pattern);
        match self.said.next() {
            Some((to, text)) if to == *chat && fits(pattern, &by_lines(&text)) => Ok(()),
            Some((to, text)) => Err(difference(&expected, &self.line(&to, &text))),
            None if self.model.0.lock().is_empty() => {
                let refusal = self.traffic.refusal().map(|it| format!(", and the route has {it}"));
                Err(difference(&expected, &format!("silence{}", refusal.unwrap_or_default())))
            }
            None => Err(difference(
                &expected,
                "a request to the model; add a `model:` line before this one",
            )),
        }
    }

    fn question(&self) -> Result<Question, String> {
        self.model.0.lock().pop_front().ok_or_else(|| {
            difference("a request to the model", "none; a message needs `@bot` in a group")
        })
    }

    fn expect_no_message(&self, when: &str) -> Result<(), String> {
        self.said.next().map_or(Ok(()), |(to, text)| {
            Err(difference(&format!("silence {when}"), &self.line(&to, &text)))
        })
    }

    fn expect_quiet(&self, when: &str) -> Result<(), String> {
        self.expect_no_message(when)?;
        let question = self.question().ok();
        question.map_or(Ok(()), |it| {
            Err(difference(&format!("silence {when}"), &format!("model sees: {}", it.about)))
        })
    }

    /// A message as the transcript would have to write it.
    fn line(&self, chat: &ConversationId, text: &str) -> String {
        match chat.group_id() {
            _ if *chat == self.chat => format!("bot: {text}"),
            Some(group) => format!("bot in group {group}: {text}"),
            None => format!("bot to {}: {text}", chat.key()),
        }
    }
}
