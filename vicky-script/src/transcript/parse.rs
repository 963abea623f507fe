//! Reads a transcript.

use std::time::Duration;

use chrono::NaiveDateTime;
use serde::Deserialize;
use serde_json::Value;
use vicky_core::{ConversationId, Language, Role};

pub(super) const DEFAULT_GROUP: &str = "300";
const MAX_WAIT: Duration = Duration::from_secs(400 * 24 * 3600);

/// A line's number, and what is wrong there.
pub(super) type Fault = (u32, String);

#[derive(Clone, Default)]
pub(super) struct Case {
    pub(super) title: String,
    pub(super) line: u32,
    pub(super) uses: Vec<String>,
    pub(super) config: Option<Value>,
    pub(super) mode: Option<String>,
    pub(super) language: Language,
    pub(super) platform: Option<String>,
    pub(super) time: Option<NaiveDateTime>,
    /// Whether it has no expectations, and only looks for mistakes in the code.
    pub(super) only_tries: bool,
    pub(super) steps: Vec<(u32, Step)>,
}

#[derive(Clone)]
pub(super) enum Step {
    Says {
        who: String,
        chat: ConversationId,
        text: String,
        /// Whose latest message it replies to.
        quoting: Option<String>,
    },
    /// With no chat, in the one that was last spoken in.
    Hears {
        chat: Option<ConversationId>,
        pattern: String,
    },
    Silence,
    ModelSays(String),
    ModelCalls(Vec<(String, Value)>),
    ModelFails,
    ModelSees(String),
    Notice(Value),
    Request(Value),
    Forget(String),
    Wait(Duration),
    Reload,
    Random(f64),
    /// With the time for which the bot is down.
    Restart(Duration),
    Http(Response),
    Header(String, String),
    Sent(Sent),
    SentHeader(String, String),
    /// A route, and a body.
    Webhook(String, String),
    Answered(u16, String),
    /// What a call of `vicky.onebot`, `vicky.telegram` or a function under `vicky.host` gives.
    Platform {
        platform: String,
        name: String,
        result: Value,
    },
    /// What a tool that no script offers gives on its next call.
    Tool(String, Value),
    Person(String, Person),
}

/// What the web answers to a request.
#[derive(Clone)]
pub(super) struct Response {
    pub(super) method: String,
    pub(super) url: String,
    pub(super) status: u16,
    pub(super) body: String,
}

/// A request that a script must have made. `*` stands for any text.
#[derive(Clone)]
pub(super) struct Sent {
    pub(super) method: String,
    pub(super) url: String,
    pub(super) body: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Person {
    pub(super) name: Option<String>,
    pub(super) admin: bool,
    pub(super) role: Option<Role>,
}

impl Step {
    /// Whether it only prepares an answer of the pretended world.
    pub(super) fn is_preparation(&self) -> bool {
        matches!(
            self,
            Self::Random(_)
                | Self::Http(_)
                | Self::Header(..)
                | Self::Platform { .. }
                | Self::Person(..)
        )
    }
}

/// What stands before the first `==` begins every case.
pub(super) fn parse(text: &str) -> Result<Vec<Case>, Fault> {
    let (mut common, mut cases) = (Case { line: 1, ..Case::default() }, Vec::new());
    for (number, line) in logical_lines(text) {
        match line.strip_prefix("==") {
            Some(title) => cases.push(Case {
                title: title.trim_matches([' ', '=']).to_owned(),
                line: number,
                ..common.clone()
            }),
            None => read_line(cases.last_mut().unwrap_or(&mut common), number, &line)
                .map_err(|fault| (number, fault))?,
        }
    }
    cases.extend(cases.is_empty().then_some(common));
    match cases.iter().find(|case| case.steps.iter().all(|(_, step)| step.is_preparation())) {
        Some(empty) => Err((empty.line, "nothing happens in this case".to_owned())),
        None => Ok(cases),
    }
}

/// An indented line continues the one before.
fn logical_lines(text: &str) -> Vec<(u32, String)> {
    let mut lines: Vec<(u32, String)> = Vec::new();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    for (number, line) in (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'))
    {
        match lines.last_mut().filter(|_| line.starts_with(char::is_whitespace)) {
            Some((_, before)) => before.extend(["\n", line.trim()]),
            None => lines.push((number, line.trim().to_owned())),
        }
    }
    lines
}

fn word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

fn json(text: &str) -> Result<Value, String> {
    serde_json::from_str(if text.is_empty() { "{}" } else { text })
        .map_err(|error| format!("this is not JSON: {error}"))
}

fn read_line(case: &mut Case, number: u32, line: &str) -> Result<(), String> {
    let (keyword, rest) = word(line);
    if ["use", "config", "mode", "time", "language", "platform"].contains(&keyword)
        && !case.steps.iter().all(|(_, step)| step.is_preparation())
    {
        return Err(format!("`{keyword}` must come before anything happens"));
    }
    match keyword {
        "use" => case.uses.push(rest.to_owned()),
        "config" => case.config = Some(json(rest)?),
        "mode" => case.mode = Some(rest.to_owned()),
        "language" => {
            case.language = match rest {
                "en" => Language::English,
                "zh-CN" => Language::Chinese,
                _ => return Err("the languages are `en` and `zh-CN`".to_owned()),
            }
        }
        "platform" => case.platform = Some(rest.to_owned()),
        "time" => {
            let time = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"]
                .iter()
                .find_map(|form| NaiveDateTime::parse_from_str(rest, form).ok());
            case.time = Some(time.ok_or("write it as `time 2026-01-31 08:30`")?);
        }
        _ => case.steps.push((number, read_step(line)?)),
    }
    Ok(())
}

fn read_step(line: &str) -> Result<Step, String> {
    Ok(match word(line) {
        ("silence", "") => Step::Silence,
        ("reload", "") => Step::Reload,
        ("notice", event) => Step::Notice(json(event)?),
        ("request", event) => Step::Request(json(event)?),
        ("forget", who) if !who.is_empty() => Step::Forget(who.to_owned()),
        ("wait", span) => Step::Wait(read_span(span)?),
        ("restart", "") => Step::Restart(Duration::ZERO),
        ("restart", span) => Step::Restart(read_span(span)?),
        ("random", number) => Step::Random(
            number
                .parse()
                .ok()
                .filter(|it| (0.0..1.0).contains(it))
                .ok_or("a random number is from 0 to below 1")?,
        ),
        ("http", page) => Step::Http(
            read_page(page).ok_or("write it as `http GET https://example.com/* -> 200 BODY`")?,
        ),
        (platform @ ("onebot" | "telegram" | "host"), canned) => {
            let (name, result) =
                canned.split_once("->").ok_or(format!("write it as `{platform} NAME -> JSON`"))?;
            let (platform, name) = (platform.to_owned(), name.trim().to_owned());
            Step::Platform { platform, name, result: json(result.trim())? }
        }
        ("header", header) => read_header(header, Step::Header)?,
        ("sent", sent) => match word(sent) {
            ("header", header) => read_header(header, Step::SentHeader)?,
            (_, "") => return Err("write it as `sent POST https://example.com/* BODY`".to_owned()),
            (method, rest) => {
                let (url, body) = word(rest);
                Step::Sent(Sent { method: method.into(), url: url.into(), body: body.into() })
            }
        },
        ("webhook", call) => Step::Webhook(word(call).0.to_owned(), word(call).1.to_owned()),
        ("answered", answer) => {
            let status = word(answer).0.parse().map_err(|_| "write it as `answered 200 BODY`")?;
            Step::Answered(status, word(answer).1.to_owned())
        }
        ("tool", canned) if let Some((tool, result)) = canned.split_once("->") => {
            Step::Tool(tool.trim().to_owned(), json(result.trim())?)
        }
        ("person", person)
            if let (id, details) = word(person)
                && details.starts_with('{') =>
        {
            let person = serde_json::from_str(details)
                .map_err(|error| format!("this is no person: {error}"));
            Step::Person(id.to_owned(), person?)
        }
        ("model", "fails") => Step::ModelFails,
        ("model", calls) if let ("calls", calls) = word(calls) => {
            let call = |call: &str| Ok::<_, String>((word(call).0.to_owned(), json(word(call).1)?));
            Step::ModelCalls(calls.split("\ncalls ").map(call).collect::<Result<_, _>>()?)
        }
        _ => read_speech(line)?,
    })
}

fn read_span(text: &str) -> Result<Duration, &'static str> {
    let span = humantime::parse_duration(text).ok().filter(|span| *span <= MAX_WAIT);
    span.ok_or("write it as `wait 90s`, `wait 5m` or `wait 1d 2h`, up to 400 days")
}

fn read_header(text: &str, step: fn(String, String) -> Step) -> Result<Step, &'static str> {
    let (name, value) = text.split_once(':').ok_or("write it as `header NAME: VALUE`")?;
    Ok(step(name.trim().to_owned(), value.trim().to_owned()))
}

fn read_page(text: &str) -> Option<Response> {
    let (request, response) = text.split_once(" -> ")?;
    let ((method, url), (status, body)) = (word(request.trim()), word(response.trim()));
    let page = Response {
        method: method.to_owned(),
        url: url.to_owned(),
        status: status.parse().ok()?,
        body: body.to_owned(),
    };
    (url.contains("://") || url.starts_with('*')).then_some(page)
}

fn read_speech(line: &str) -> Result<Step, String> {
    let unknown = || {
        "expected `NAME: text`, `bot: text`, `model: text`, or a keyword such as `wait`".to_owned()
    };
    let (head, text) = line.split_once([':', '：']).ok_or_else(unknown)?;
    let text = text.trim().to_owned();
    let words = Vec::from_iter(head.split_whitespace());
    let (words, quoting) = match &words[..] {
        [speaker @ .., "quoting", whom] => (speaker, Some((*whom).to_owned())),
        all => (all, None),
    };
    let says =
        |who: &str, chat| Step::Says { who: who.to_owned(), chat, text: text.clone(), quoting };
    Ok(match *words {
        ["model"] => Step::ModelSays(text),
        ["model", "sees"] => Step::ModelSees(text),
        ["bot"] => Step::Hears { chat: None, pattern: text },
        ["bot", "in", "group", id] => {
            Step::Hears { chat: Some(ConversationId::group(id)), pattern: text }
        }
        ["bot", "to", who] => {
            Step::Hears { chat: Some(ConversationId::private(who)), pattern: text }
        }
        ["bot" | "Bot" | "BOT" | "model" | "Model", ..] => return Err(unknown()),
        [who] => says(who, ConversationId::group(DEFAULT_GROUP)),
        [who, "in", "group", id] => says(who, ConversationId::group(id)),
        [who, "in", "private"] => says(who, ConversationId::private(who)),
        _ => return Err(unknown()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_transcript_is_read_or_refused_at_one_of_its_lines() {
        let samples = [
            "# a case\nalice: /poll 午饭？\nbot: one\n  two\ncarol in group 301: @bot hi\nwait 1h 5s\n",
            "## another\nadmin in private: hi\nmodel calls dice {\"sides\": 6}\nmodel: ok\nbot: *\nconfig {\"a\": 1}\n",
        ];
        for text in crate::mangled::mangled(&samples, 20_000) {
            if let Err((line, reason)) = parse(&text) {
                assert!(
                    line as usize <= text.split(['\n', '\r']).count() && !reason.is_empty(),
                    "{text:?}"
                );
            }
        }
    }
}
