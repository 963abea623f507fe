//! Messages of every kind that the bot must answer, and the count of what has become of them.
//!
//! Nothing here knows a platform. A test posts each [`Request`] through its stand-in, does its harm,
//! and gives [`Workload::tally`] what the chats have received. Each answer is a word with the number
//! of its request, so it is also found in a message that joins several answers.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    io::Write,
    path::PathBuf,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    PATIENCE,
    model::{Move, calls, says},
    postgres::Database,
};

/// How many chats get messages at any time.
const ACTIVE_CHATS: usize = 8;
/// After this many requests a new chat takes a chat's place, which keeps the contexts short.
const REQUESTS_PER_CHAT: usize = 12;
/// Each chat has people of its own, so that nobody reaches the limit of pending reminders.
const PEOPLE_PER_CHAT: usize = 3;
/// The answer that several requests share.
const SAME: &str = "same";
/// Begins an answer that counts for no request, whichever words it quotes.
const SURPRISE: &str = "The model did not expect";
/// Vicky gives up a turn at its eighth restart, so that a turn which causes crashes cannot go on for
/// ever. A turn with this many restarts may be about to begin its last attempt.
const RESTARTS_BEFORE_LAST_ATTEMPT: u64 = 6;

/// Each request of a chat has a command of its own, because the notice of an unknown outcome names
/// only the command. The pauses give a kill the time to land inside a call. Reminders are set one at
/// a time, because a script may have only 16 calls of tools running.
pub(crate) const SCRIPT: (&str, &str) = (
    "scripts/workload.js",
    "export const permissions = { tools: ['set_reminder'] };
     let reminders = Promise.resolve();
    async function run(number) { await vicky.kv.incr(`ran ${number}`); await vicky.sleep(10) }
     vicky.tool({
         name: 'mark',
         parameters: { type: 'object', properties: { number: { type: 'string' } } },
         async execute(ctx, { number }) {
             await run(number);
             return { toAgent: 'marked', userReply: `answer${number}`, endTurn: true };
         },
     });
     for (let place = 0; place < 16; place++) vicky.command({
         name: `command${place}x`,
         async execute(ctx, words) {
             const [kind, number] = words.split(' ');
             await run(number);
             const task = kind == 'Task', text = `${task ? 'say ' : ''}due${number}`;
             const remind = () => ctx.callTool('set_reminder', { text, task, inSeconds: 1 });
            if (kind != 'Command') await (reminders = reminders.then(remind, remind));
             return `answer${number}`;
         },
     });
     vicky.on('message', async (ctx, { text }) => {
         if (!text.startsWith('hook ')) return;
         await ctx.reply(`answer${text.slice(5)}`);
         await vicky.sleep(10);
         return false;
     });",
);

/// The last line that a person has written. The program may have added lines of its own after it.
pub(crate) fn question(request: &Value) -> &str {
    let last = request["messages"].as_array().unwrap().iter().rfind(|it| it["role"] == "user");
    let mut lines = last.unwrap()["content"].as_str().unwrap().lines();
    lines.rfind(|line| !line.starts_with("[The program]")).unwrap_or_default()
}

/// Says `text` in the way that reaches the chat in the request's mode.
pub(crate) fn answer_with(request: &Value, text: &str) -> Move {
    let mut tools = request["tools"].as_array().into_iter().flatten();
    if tools.any(|tool| tool["function"]["name"] == "reply") {
        calls("reply", json!({ "text": text }))
    } else {
        says(text)
    }
}

/// The model's part in the workload.
pub(crate) fn habit(request: &Value) -> Move {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let mut words = question(request).split(' ').skip_while(|it| !["say", "mark"].contains(it));
    let is_unknown = last["content"].as_str().is_some_and(|it| it.contains("outcome unknown"));
    match (last["role"].as_str(), words.next(), words.next()) {
        (Some("user"), Some("say"), Some(word)) => answer_with(request, word),
        (Some("user"), Some("mark"), Some(number)) => calls("mark", json!({ "number": number })),
        (Some("tool"), Some("mark"), Some(number)) if is_unknown => {
            answer_with(request, &format!("unknown{number}"))
        }
        _ => answer_with(request, &format!("{SURPRISE} {last}")),
    }
}

/// What gives a request its answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Model,
    /// The model gives the same text to two requests in a row.
    SameText,
    /// A tool answers with `userReply`, and ends the turn.
    Tool,
    Command,
    /// A command sets a plain reminder.
    Reminder,
    /// A command sets a reminder that starts a turn.
    Task,
    /// A `message` hook replies, and vetoes the message.
    Hook,
}

/// A message to post in a group. Chats and people are counted from 0.
pub(crate) struct Request {
    pub(crate) chat: usize,
    pub(crate) person: usize,
    pub(crate) text: String,
    /// A command needs no mention of the bot.
    pub(crate) mentions_bot: bool,
}

struct Posted {
    kind: Kind,
    chat: usize,
    /// The name of the command, if the request is one.
    command: Option<String>,
    message_id: String,
}

pub(crate) struct Workload {
    mode: &'static str,
    kinds: Vec<Kind>,
    /// The active chats, each with the number of its requests so far.
    active: [(usize, usize); ACTIVE_CHATS],
    chats: usize,
    /// A request's number is its index.
    posted: Vec<Posted>,
}

impl Workload {
    pub(crate) fn new(mode: &'static str) -> Self {
        use Kind::*;
        let mut kinds = vec![Model, SameText, Command, Reminder, Task, Hook];
        if mode != "CHAT" {
            kinds.push(Tool);
        }
        let active = std::array::from_fn(|chat| (chat, 0));
        Self { mode, kinds, active, chats: ACTIVE_CHATS, posted: Vec::new() }
    }

    /// The settings that the workload needs, without those of the platform.
    pub(crate) fn settings(&self) -> Value {
        json!({
            "mode": self.mode, "limits": { "enabled": false },
            "scripts": { "limits": { "*": { "requestsPerMinute": 10_000 } } },
        })
    }

    /// Makes the next request, or two with the same text. `post` posts one, and gives the message's
    /// id on the platform, which no message of another chat may have.
    pub(crate) fn post_next(&mut self, mut post: impl FnMut(Request) -> String) {
        let kind = self.kinds[fastrand::usize(..self.kinds.len())];
        let (chat, requests) = &mut self.active[fastrand::usize(..ACTIVE_CHATS)];
        if *requests >= REQUESTS_PER_CHAT {
            (*chat, *requests) = (self.chats, 0);
            self.chats += 1;
        }
        for _ in 0..if kind == Kind::SameText { 2 } else { 1 } {
            let (number, name) = (self.posted.len(), format!("command{requests}x"));
            let (text, command) = match kind {
                Kind::Model => (format!("say answer{number}"), None),
                Kind::SameText => (format!("say {SAME}"), None),
                Kind::Tool => (format!("mark {number}"), None),
                Kind::Hook => (format!("hook {number}"), None),
                _ => (format!("/{name} {kind:?} {number}"), Some(name)),
            };
            let (person, mentions_bot) =
                (*chat * PEOPLE_PER_CHAT + fastrand::usize(..PEOPLE_PER_CHAT), command.is_none());
            let message_id = post(Request { chat: *chat, person, text, mentions_bot });
            self.posted.push(Posted { kind, chat: *chat, command, message_id });
            *requests += 1;
        }
    }

    /// Compares the messages that the bot has stored with the texts that each chat has `received`.
    pub(crate) async fn tally(&self, tables: &Tables<'_>, received: &[(usize, String)]) -> Tally {
        let keys = tables.rows("SELECT key FROM inbox").await;
        let runs =
            tables.rows("SELECT key || ' ' || value FROM state WHERE key LIKE 'ran %'").await;
        let runs: HashMap<usize, usize> = HashMap::from_iter(runs.iter().map(|row| {
            let mut numbers = row.split(' ').skip(1).map(|it| it.parse().unwrap());
            (numbers.next().unwrap(), numbers.next().unwrap())
        }));
        let mut heard = count_words(received);
        let mut tally = Tally {
            posted: self.posted.len(),
            stored: self.kinds.iter().map(|kind| (*kind, 0)).collect(),
            ..Tally::default()
        };
        let turns = count_turns(tables).await;
        let mut same_texts = BTreeMap::<usize, usize>::new();
        for (number, Posted { kind, chat, command, message_id }) in self.posted.iter().enumerate() {
            let id_in_key = format!(" {message_id} ");
            if !keys.iter().any(|key| key.contains(&id_in_key)) {
                continue;
            }
            *tally.stored.entry(*kind).or_default() += 1;
            if *kind == Kind::SameText {
                *same_texts.entry(*chat).or_default() += 1;
                continue;
            }
            let name = format!("{kind:?} {number} (message {message_id} in chat {chat})");
            let mut take = |word: String| heard.remove(&(*chat, word)).unwrap_or(0);
            let answers = take(format!("answer{number}"));
            let notices = take(command.clone().unwrap_or_else(|| format!("unknown{number}")));
            tally.told_unknown += notices;
            // A kill between a call's answer and its end may give both the answer and the notice.
            tally.compare(*chat, &name, 1, answers.max(notices));
            if matches!(kind, Kind::Reminder | Kind::Task) {
                // A command that was cut short may or may not have set its reminder.
                let fired = take(format!("due{number}"));
                let expected = if answers > 0 { 1 } else { fired.min(1) };
                tally.compare(*chat, &format!("the reminder of {name}"), expected, fired);
            }
            let questions =
                ["say answer", "say due", "mark "].map(|words| format!("{words}{number}"));
            if questions.iter().any(|question| turns.get(question) > Some(&1)) {
                tally.ran_twice.push(format!("the turn of {name}"));
                tally.faulty_chats.insert(*chat);
            }
            match runs.get(&number) {
                Some(2..) => tally.ran_twice.push(name),
                None if answers > 0 && (command.is_some() || *kind == Kind::Tool) => {
                    tally.unexpected.push(format!("{name} was answered, and has no recorded run"));
                }
                _ => {}
            }
        }
        for (chat, expected) in same_texts {
            let answers = heard.remove(&(chat, SAME.to_owned())).unwrap_or(0);
            tally.compare(chat, &format!("{SAME:?} in chat {chat}"), expected, answers);
        }
        tally
            .unexpected
            .extend(heard.keys().map(|(chat, text)| format!("{text:?} in chat {chat}")));
        tally
    }
}

/// Counts how often the histories have each question. The outbox takes only one answer to a
/// question, so a second turn for it shows nowhere else.
async fn count_turns(tables: &Tables<'_>) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for body in tables.rows("SELECT body FROM entries").await {
        let record: Value = serde_json::from_str(&body).unwrap();
        if record["kind"] == "user" {
            *counts.entry(record["text"].as_str().unwrap().to_owned()).or_default() += 1;
        }
    }
    counts
}

/// Counts each chat's lines by the word that names their request. A line with none counts as itself.
fn count_words(received: &[(usize, String)]) -> BTreeMap<(usize, String), usize> {
    let mut counts = BTreeMap::new();
    for (chat, text) in received {
        for line in text.lines().filter(|line| !line.contains("Reminder set: ")) {
            let stems: &[_] = if line.contains("outcome is unknown") {
                &["command"]
            } else {
                &["answer", "unknown", "due"]
            };
            let is_numbered = |word: &str| {
                let mut rests = stems.iter().filter_map(|stem| word.strip_prefix(stem));
                rests.any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
            };
            let mut words = line.split(|it: char| !it.is_ascii_alphanumeric());
            let word = words.find(|word| is_numbered(word) || word.ends_with(SAME));
            let word = word.filter(|_| !line.starts_with(SURPRISE));
            let word = word.map(|word| if word.ends_with(SAME) { SAME } else { word });
            *counts.entry((*chat, word.unwrap_or(line).to_owned())).or_default() += 1;
        }
    }
    counts
}

/// Prints a line even if the test passes. The harness would capture what `eprintln!` prints.
fn print_uncaptured(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

#[derive(Default)]
pub(crate) struct Tally {
    posted: usize,
    stored: BTreeMap<Kind, usize>,
    told_unknown: usize,
    pub(crate) lost: Vec<String>,
    pub(crate) doubled: Vec<String>,
    /// The chats in which an answer was lost or doubled, or a question had two turns.
    pub(crate) faulty_chats: BTreeSet<usize>,
    pub(crate) ran_twice: Vec<String>,
    /// What no stored message accounts for, such as an error or an answer in the wrong chat.
    pub(crate) unexpected: Vec<String>,
}

impl Tally {
    fn compare(&mut self, chat: usize, name: &str, expected: usize, received: usize) {
        if expected != received {
            self.faulty_chats.insert(chat);
        }
        self.lost.extend((received..expected).map(|_| name.to_owned()));
        self.doubled.extend((expected..received).map(|_| name.to_owned()));
    }

    pub(crate) fn print(&self, title: &str) {
        print_uncaptured(&format!("{title}: {self}"));
    }

    pub(crate) fn has_stored_all(&self) -> bool {
        self.stored.values().sum::<usize>() == self.posted
    }

    /// Also fails if too few messages were stored for the counts to mean anything.
    pub(crate) fn assert_exactly_once(&self) {
        let Self { lost, doubled, ran_twice, unexpected, stored, posted, .. } = self;
        assert!(
            [lost, doubled, ran_twice, unexpected].iter().all(|it| it.is_empty()),
            "lost: {lost:#?}\ndoubled: {doubled:#?}\nrun twice: {ran_twice:#?}\nunexpected: {unexpected:#?}"
        );
        let is_enough = stored.values().sum::<usize>() * 2 >= *posted;
        assert!(is_enough && stored.values().all(|count| *count > 0), "too few are stored: {self}");
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { posted, stored, told_unknown, .. } = self;
        let total: usize = stored.values().sum();
        let [lost, doubled, ran_twice, unexpected] =
            [&self.lost, &self.doubled, &self.ran_twice, &self.unexpected].map(Vec::len);
        write!(
            f,
            "{posted} posted, {total} stored {stored:?}, {told_unknown} told as unknown, \
             {lost} lost, {doubled} doubled, {ran_twice} run twice, {unexpected} unexpected"
        )
    }
}

/// The bot's tables, in either database.
pub(crate) enum Tables<'a> {
    Sqlite(PathBuf),
    Postgres(&'a Database),
}

impl Tables<'_> {
    /// Runs a query for one column of text. Tables are named without a schema.
    pub(crate) async fn rows(&self, query: &str) -> Vec<String> {
        match self {
            Self::Sqlite(path) => {
                let connection = rusqlite::Connection::open(path).unwrap();
                let mut statement = connection.prepare(query).unwrap();
                statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
            }
            Self::Postgres(database) => {
                let rows = database.sql(&format!("SET search_path = vicky; {query}")).await;
                rows.lines().map(str::to_owned).collect()
            }
        }
    }

    /// Prints a conversation's rows, so that a fault which seldom occurs can be traced from one run.
    pub(crate) async fn print_rows_of(&self, conversation: &str) {
        for (table, columns, order) in [
            ("inbox", "key", "seq"),
            ("entries", "body", "id"),
            ("outbox", "key || ' ' || state || ' at ' || changed_ms", "seq"),
        ] {
            let query = format!(
                "SELECT created_ms || ' ' || {columns} FROM {table}
                 WHERE conversation = '{conversation}' ORDER BY {order}"
            );
            let rows = self.rows(&query).await.join("\n");
            print_uncaptured(&format!("{table} of {conversation}:\n{rows}"));
        }
    }

    /// Waits for the turns that one more kill could make the bot give up. On a slow machine, a turn
    /// can take longer than the time between two kills.
    pub(crate) async fn let_last_attempts_finish(&self) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let rows = self.rows("SELECT progress FROM inbox WHERE progress IS NOT NULL").await;
            let is_near_limit = |progress: &String| {
                let restarts = &serde_json::from_str::<Value>(progress).unwrap()["restarts"];
                restarts.as_u64().unwrap() >= RESTARTS_BEFORE_LAST_ATTEMPT
            };
            let Some(progress) = rows.into_iter().find(is_near_limit) else { return };
            assert!(Instant::now() < deadline, "a turn does not finish: {progress}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Waits until the bot has nothing left to do. If it makes no progress, gives what is left.
    pub(crate) async fn drain(&self) -> Vec<String> {
        const OPEN: &str = "SELECT 'inbox: ' || key FROM inbox WHERE finished_ms IS NULL
            UNION ALL SELECT 'outbox: ' || key FROM outbox WHERE state IN ('queued', 'sending')
            UNION ALL SELECT 'reminder: ' || key FROM state WHERE namespace = 'reminders'";
        let (mut fewest, mut last_progress) = (usize::MAX, Instant::now());
        loop {
            let open = self.rows(OPEN).await;
            if open.len() < fewest {
                (fewest, last_progress) = (open.len(), Instant::now());
            }
            if open.is_empty() || last_progress.elapsed() > PATIENCE {
                return open;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
