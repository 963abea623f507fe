//! The rules that every run must keep.

use vicky_core::Ending;

use crate::{
    journal::{Fact, Journal, Said},
    schedule::{ADMIN, Kind, Message, Number, Schedule},
};

/// A turn is started again this often before a failure of the store is told to the chat.
const QUIET_RESTARTS: usize = 3;

/// Gives a sentence for each rule that a run has broken.
pub(crate) fn violations(schedule: &Schedule, journal: &Journal) -> Vec<String> {
    let mut run = Run { schedule, journal, violations: Vec::new() };
    for number in 0..schedule.messages.len() {
        run.check_row(number);
        run.check_answers(number);
        run.check_call(number);
        run.check_stop(number);
        run.check_recall(number);
    }
    run.check_order();
    run.check_the_rest();
    run.violations
}

/// Counts the situations that the rules are about, to show that the schedules reach them.
pub(crate) fn situations(journal: &Journal) -> [(&'static str, usize); 11] {
    let count = |fits: fn(&Fact) -> bool| journal.count(fits);
    [
        ("stored messages", count(|it| matches!(it, Fact::Stored(_)))),
        ("restarts", count(|it| *it == Fact::Started) - 1),
        ("faults before", count(|it| matches!(it, Fact::Fault { has_effect: false, .. }))),
        ("faults after", count(|it| matches!(it, Fact::Fault { has_effect: true, .. }))),
        ("answers of the model", count(|it| matches!(it, Fact::Sent(_, Said::Answer(_))))),
        ("calls", count(|it| matches!(it, Fact::CallBegan(_)))),
        ("unknown outcomes", count(|it| matches!(it, Fact::Sent(_, Said::OutcomeUnknown)))),
        ("stops", count(|it| matches!(it, Fact::Sent(_, Said::StopConfirmed)))),
        ("recalls", count(|it| matches!(it, Fact::Recalled(_)))),
        ("aborted", count(|it| matches!(it, Fact::Concluded(_, Some(Ending::Aborted))))),
        ("merged", count(|it| matches!(it, Fact::Concluded(_, Some(Ending::Merged))))),
    ]
}

struct Run<'a> {
    schedule: &'a Schedule,
    journal: &'a Journal,
    violations: Vec<String>,
}

impl<'a> Run<'a> {
    fn require(&mut self, holds: bool, number: Number, violation: &str) {
        if !holds {
            self.violations
                .push(format!("#{number} ({:?}) {violation}", self.message(number).kind));
        }
    }

    fn message(&self, number: Number) -> &'a Message {
        &self.schedule.messages[number]
    }

    /// Where a message stands in the inbox's order.
    fn place(&self, number: Number) -> Option<usize> {
        self.journal.position(&Fact::Stored(number))
    }

    fn is_stored_before(&self, first: Number, second: Number) -> bool {
        self.place(first).zip(self.place(second)).is_some_and(|(first, second)| first < second)
    }

    /// The stored `/stop`s that are meant for a message.
    fn stops_of(&self, number: Number) -> Vec<Number> {
        let Message { chat, person, .. } = *self.message(number);
        let is_meant = |(stop, message): &(Number, &Message)| {
            (message.kind, message.chat) == (Kind::Stop, chat)
                && [person, ADMIN].contains(&message.person)
                && self.is_stored_before(number, *stop)
        };
        self.schedule.messages.iter().enumerate().filter(is_meant).map(|(stop, _)| stop).collect()
    }

    /// Whether the model or a tool works for a message after that position in the journal.
    fn is_worked_on_after(&self, number: Number, position: usize) -> bool {
        self.journal.facts[position..].iter().any(|fact| match fact {
            Fact::Asked(numbers) => numbers.contains(&number),
            fact => *fact == Fact::CallBegan(number) && self.message(number).kind == Kind::Work,
        })
    }

    fn check_row(&mut self, number: Number) {
        let has = |fact: fn(Number) -> Fact| self.journal.has(&fact(number));
        let (is_stored, is_finished) = (has(Fact::Stored), has(Fact::Finished));
        self.require(
            is_stored || !has(Fact::Acknowledged),
            number,
            "is acknowledged and has no row",
        );
        self.require(is_finished || !is_stored, number, "has a row that stays open");
    }

    fn check_answers(&mut self, number: Number) {
        let kind = self.message(number).kind;
        if kind == Kind::Chatter {
            return;
        }
        let answers = self.journal.facts.iter().map(|fact| match fact {
            Fact::Sent(_, Said::Answer(numbers)) => {
                numbers.iter().filter(|answered| **answered == number).count()
            }
            Fact::Sent(to, Said::Done | Said::StopConfirmed | Said::OutcomeUnknown) => {
                usize::from(*to == number)
            }
            _ => 0,
        });
        let answers: usize = answers.sum();
        self.require(answers <= 1, number, "is answered more than once");
        if self.place(number).is_none() {
            return self.require(answers == 0, number, "has no row");
        }
        let is_for_model = kind.is_question() || matches!(kind, Kind::AskingCommand | Kind::Task);
        let is_excused = self.journal.has(&Fact::Recalled(number))
            || (is_for_model
                && (!self.stops_of(number).is_empty() || self.is_told_failure(number)));
        self.require(answers > 0 || is_excused, number, "is never answered");
    }

    /// Whether the chat has been told of the failure of a turn that the message was to be a part of.
    fn is_told_failure(&self, number: Number) -> bool {
        let is_merged = self.journal.has(&Fact::Concluded(number, Some(Ending::Merged)));
        let may_share_turn = |first: Number| {
            let (earlier, later) = (self.message(first), self.message(number));
            is_merged && (earlier.chat, earlier.person) == (later.chat, later.person)
        };
        self.journal.facts.iter().any(|fact| {
            matches!(fact, Fact::Sent(to, Said::Failure) if *to == number || may_share_turn(*to))
        })
    }

    fn check_call(&mut self, number: Number) {
        let runs = self.journal.count(|fact| *fact == Fact::CallBegan(number));
        self.require(runs <= 1, number, "has its command or its tool run twice");
        let replies =
            self.journal.count(|it| matches!(it, Fact::Sent(_, Said::Worked(of)) if *of == number));
        self.require(replies <= 1, number, "gets its tool's reply twice");
        let is_done = self.journal.has(&Fact::SawResult(number));
        self.require(replies > 0 || !is_done, number, "has its tool's reply lost");
        if self.message(number).kind == Kind::Vetoed {
            self.require(!self.is_worked_on_after(number, 0), number, "passes a veto");
        }
    }

    /// Once a `/stop` is confirmed, nothing more begins for the questions before it, whatever crashes.
    fn check_stop(&mut self, number: Number) {
        if self.message(number).kind == Kind::Chatter {
            return;
        }
        for stop in self.stops_of(number) {
            let confirmed = self.journal.position(&Fact::Emitted(stop, Said::StopConfirmed));
            let goes_on = confirmed.is_some_and(|at| self.is_worked_on_after(number, at));
            self.require(!goes_on, number, &format!("goes on after the /stop #{stop}"));
        }
    }

    /// A question that is recalled before its time has come never reaches the model. A recall is not
    /// stored, so this holds only if the process has the message and lives to finish its row.
    fn check_recall(&mut self, number: Number) {
        let Journal { facts, times } = self.journal;
        let Some(recall) = self.journal.position(&Fact::Recalled(number)) else { return };
        let is_start = |fact: &Fact| *fact == Fact::Started;
        let start = facts[..recall].iter().rposition(is_start).unwrap();
        let end = recall + facts[recall..].iter().take_while(|fact| !is_start(fact)).count();
        let is_in_this_life = |fact: fn(Number) -> Fact| {
            self.journal.position(&fact(number)).is_some_and(|at| (start..end).contains(&at))
        };
        let is_too_late = (start..end).any(|at| {
            matches!(&facts[at], Fact::Screened(numbers) if numbers.contains(&number))
                && times[at] <= times[recall]
        });
        let is_binding = is_in_this_life(Fact::Delivered)
            && is_in_this_life(Fact::Finished)
            && !self.journal.has(&Fact::Refused(number))
            && !is_too_late;
        let goes_on = self.is_worked_on_after(number, recall);
        self.require(!(is_binding && goes_on), number, "goes on after its recall");
    }

    fn check_order(&mut self) {
        let facts = &self.journal.facts;
        for life in facts.split(|fact| *fact == Fact::Started) {
            // Chatter is not recognised when it comes again, unless it has a row.
            let hooks = life.iter().filter_map(|fact| match fact {
                Fact::HookBegan(number) if self.message(*number).kind != Kind::Chatter => {
                    Some(*number)
                }
                _ => None,
            });
            self.require_order(hooks.collect(), "has its hook begun", |_, _| true);
        }
        // A command's question joins the queue only when the command is over, and an open burst
        // holds up only its own speaker's questions.
        let settles = !self.schedule.settle.is_zero();
        let must_wait = |passed: &Message, passing: &Message| {
            passed.kind.is_question()
                && !passed.has_slow_hook
                && (!settles || (passed.person == passing.person && passing.kind.is_question()))
        };
        let (mut commands, mut turns) = (Vec::new(), Vec::new());
        for fact in facts {
            match fact {
                Fact::CallBegan(number) if self.message(*number).kind.is_command() => {
                    commands.push(*number);
                }
                Fact::Sent(opening, Said::Answer(numbers)) => {
                    turns.push(*opening);
                    self.require_order(numbers.clone(), "enters its turn", must_wait);
                }
                _ => {}
            }
        }
        self.require_order(commands, "is run", |passed, _| !passed.has_slow_hook);
        self.require_order(turns, "is answered", must_wait);
        self.check_inbox_order();
    }

    /// Requires that `numbers` are in the inbox's order, for the pairs of one chat that `must_wait`.
    /// A crash may bring a recalled message back, which then comes late.
    fn require_order(
        &mut self,
        numbers: Vec<Number>,
        event: &str,
        must_wait: impl Fn(&Message, &Message) -> bool,
    ) {
        for (index, first) in numbers.iter().enumerate() {
            for second in &numbers[index..] {
                let (passing, passed) = (self.message(*first), self.message(*second));
                let has_passed = passing.chat == passed.chat
                    && self.is_stored_before(*second, *first)
                    && !self.journal.has(&Fact::Recalled(*second))
                    && must_wait(passed, passing);
                self.require(!has_passed, *first, &format!("{event} before #{second}"));
            }
        }
    }

    /// The inbox's order is that of the platform, except for a message that had to be delivered again.
    fn check_inbox_order(&mut self) {
        let is_delivered_once =
            |number: &Number| self.journal.count(|fact| *fact == Fact::Delivered(*number)) == 1;
        let numbers = (0..self.schedule.messages.len()).filter(is_delivered_once).collect();
        self.require_order(numbers, "is stored late, though it came", |_, _| true);
    }

    fn check_the_rest(&mut self) {
        let mishaps = self.journal.count(|it| matches!(it, Fact::Fault { .. } | Fact::Started)) - 1;
        for fact in &self.journal.facts {
            match fact {
                Fact::SawSecret => self.violations.push("the model sees a removed word".to_owned()),
                Fact::SawTwice(number) => self.require(false, *number, "is in the history twice"),
                Fact::Sent(to, Said::Other(text)) => {
                    self.require(false, *to, &format!("gets {text:?}"))
                }
                Fact::Sent(to, Said::Failure) => {
                    self.require(mishaps > QUIET_RESTARTS, *to, "fails without being tried again");
                }
                _ => {}
            }
        }
    }
}
