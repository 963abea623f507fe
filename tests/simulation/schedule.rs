//! What is to happen in one run.

use std::{fmt, time::Duration};

use vicky_core::{ConversationId, Inbound, Pace, Speaker};

/// The person with this number is an admin, whose `/stop` stops everyone.
pub(crate) const ADMIN: usize = 0;
/// The hook removes this word from a question, so the model must never see it.
pub(crate) const SECRET: &str = "secret";

/// A message's index in [`Schedule::messages`].
pub(crate) type Number = usize;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Question,
    /// A question for which the model calls a tool first.
    Work,
    /// A question that the `message` hook rewords.
    Reworded,
    /// A question that the `message` hook answers itself, and vetoes.
    Vetoed,
    Chatter,
    Command,
    /// A command that hands a question to the model.
    AskingCommand,
    Stop,
    /// A reminder that comes due, and starts a turn.
    Task,
}

impl Kind {
    /// Whether it goes straight to the model.
    pub(crate) fn is_question(self) -> bool {
        matches!(self, Self::Question | Self::Work | Self::Reworded)
    }

    pub(crate) fn is_command(self) -> bool {
        matches!(self, Self::Command | Self::AskingCommand)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Message {
    pub(crate) kind: Kind,
    pub(crate) chat: usize,
    pub(crate) person: usize,
    /// Whether its hook takes so long that later messages may pass it.
    pub(crate) has_slow_hook: bool,
}

impl Message {
    pub(crate) fn conversation(&self) -> ConversationId {
        ConversationId::group(self.chat.to_string())
    }

    /// The text has the word `#NUMBER`, by which the message is known wherever it turns up.
    pub(crate) fn inbound(&self, number: Number) -> Inbound {
        let text = match self.kind {
            Kind::Reworded => format!("{SECRET} #{number}"),
            Kind::Command => format!("/run #{number}"),
            Kind::AskingCommand => format!("/ask #{number}"),
            Kind::Stop => "/stop".to_owned(),
            _ => format!("#{number}"),
        };
        let id = self.person.to_string();
        let speaker = if self.person == ADMIN { Speaker::admin(id) } else { Speaker::member(id) };
        let is_addressed = self.kind.is_question() || self.kind == Kind::Vetoed;
        let mut inbound = Inbound::new(self.conversation(), speaker, text).addressed(is_addressed);
        inbound.id = Some(number.to_string());
        inbound
    }
}

/// The messages that a text names.
pub(crate) fn numbers_in(text: &str) -> Vec<Number> {
    text.split_whitespace().filter_map(|word| word.strip_prefix('#')?.parse().ok()).collect()
}

/// The message that has this key in the inbox. A reminder's key has its id as the last part but one.
pub(crate) fn number_in_key(key: &str) -> Number {
    key.rsplit(':').nth(1).unwrap_or(key).parse().unwrap()
}

/// What the platform or the clock does.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Action {
    Deliver(Number),
    Recall(Number),
    /// The reminder is added to the store, and is due.
    Remind(Number),
}

/// How one life of the process ends.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Ending {
    KillAfter(Duration),
    /// The kill comes just before or just after the write with this number, counted from the start.
    KillAtWrite(u32),
    ShutdownAfter {
        time: Duration,
        grace: Duration,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Schedule {
    pub(crate) is_silent: bool,
    pub(crate) settle: Duration,
    pub(crate) steering: Option<Pace>,
    pub(crate) follow_up: Pace,
    pub(crate) has_message_hook: bool,
    /// Whether there are hooks before each send and after each turn.
    pub(crate) has_output_hooks: bool,
    /// The longest times that a store, a hook, and the model or a call take, in milliseconds.
    pub(crate) store_ms: u64,
    pub(crate) hook_ms: u64,
    pub(crate) work_ms: u64,
    /// The most reads and writes that fail.
    pub(crate) faults: u32,
    pub(crate) messages: Vec<Message>,
    /// Each action, with the pause before it.
    pub(crate) actions: Vec<(Duration, Action)>,
    /// One more life follows these, and runs until all is done.
    pub(crate) endings: Vec<Ending>,
}

fn one_of<T: Copy>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())]
}

pub(crate) fn up_to(millis: u64) -> Duration {
    Duration::from_millis(fastrand::u64(..=millis))
}

impl Schedule {
    pub(crate) fn random() -> Self {
        let mut schedule = Self {
            is_silent: fastrand::bool(),
            settle: Duration::from_millis(one_of(&[0, 0, 300])),
            steering: one_of(&[None, Some(Pace::OneAtATime), Some(Pace::AllAtOnce)]),
            follow_up: one_of(&[Pace::OneAtATime, Pace::OneAtATime, Pace::AllAtOnce]),
            has_message_hook: fastrand::u8(..3) > 0,
            has_output_hooks: fastrand::bool(),
            store_ms: one_of(&[0, 5, 60]),
            hook_ms: one_of(&[0, 30, 600]),
            work_ms: one_of(&[10, 300, 1500]),
            faults: one_of(&[0, 1, 3, 6]),
            messages: Vec::new(),
            actions: Vec::new(),
            endings: Vec::from_iter((0..fastrand::u8(..4)).map(|_| Ending::random())),
        };
        let (chats, people) = (one_of(&[1, 1, 2]), fastrand::usize(1..=3));
        for _ in 0..fastrand::u8(3..=12) {
            schedule.add_message(fastrand::usize(..chats), fastrand::usize(..people));
        }
        schedule
    }

    fn add_message(&mut self, chat: usize, person: usize) {
        use Kind::*;
        let kinds = [
            Question,
            Question,
            Question,
            Work,
            Work,
            Reworded,
            Vetoed,
            Chatter,
            Command,
            AskingCommand,
            Stop,
            Task,
            Task,
        ];
        let kind = match one_of(&kinds) {
            Reworded | Vetoed if !self.has_message_hook => Question,
            kind => kind,
        };
        let has_slow_hook = self.has_message_hook && fastrand::u8(..30) == 0;
        let number = self.messages.len();
        self.messages.push(Message { kind, chat, person, has_slow_hook });
        let pause = || up_to(one_of(&[0, 0, 20, 200, 1000]));
        let action = if kind == Task { Action::Remind(number) } else { Action::Deliver(number) };
        self.actions.push((pause(), action));
        let recent = fastrand::usize(number.saturating_sub(2)..=number);
        match fastrand::u8(..10) {
            0 if self.messages[recent].kind != Task => {
                self.actions.push((pause(), Action::Deliver(recent)));
            }
            1 if self.messages[recent].kind.is_question() => {
                self.actions.push((pause(), Action::Recall(recent)));
            }
            _ => {}
        }
    }
}

impl Ending {
    fn random() -> Self {
        match fastrand::u8(..5) {
            0 => Self::KillAfter(up_to(2500)),
            1 => Self::ShutdownAfter { time: up_to(2500), grace: up_to(500) },
            _ => Self::KillAtWrite(fastrand::u32(..25)),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", Self { messages: Vec::new(), actions: Vec::new(), ..self.clone() })?;
        for (number, message) in self.messages.iter().enumerate() {
            writeln!(f, "#{number}: {message:?}")?;
        }
        Ok(())
    }
}
