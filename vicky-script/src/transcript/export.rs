//! Writes a recorded turn as a transcript.

use serde_json::{Map, Value, json};
use vicky_core::{ConversationId, TraceRecord, TraceStep};

/// The transcript in which the speaker and the model do again what `record` says they did, and the
/// bot must say the same. Scripts run for real; the program's own tools give their recorded results.
///
/// [Unstable](crate#stability).
pub fn transcript_of(record: &TraceRecord) -> String {
    let TraceRecord { id, speaker, sent_at, text, steps, .. } = record;
    let group = record
        .conversation
        .parse()
        .ok()
        .and_then(|it: ConversationId| it.group_id().map(str::to_owned));
    let mut lines = vec![
        format!(
            "# Message {id}. If a script uses chance, the web or stored data, add lines for that."
        ),
        format!("time {}", sent_at.format("%Y-%m-%d %H:%M:%S")),
    ];
    lines.extend(steps.iter().find_map(|step| match step {
        TraceStep::Turn { mode, .. } => Some(format!("mode {mode}")),
        _ => None,
    }));
    lines.push(format!(
        "person {} {}",
        speaker.id,
        json!({ "name": speaker.name, "admin": speaker.is_admin() })
    ));
    lines.push(match group {
        Some(group) => format!(
            "{} in group {group}: {}{}",
            speaker.id,
            if record.addressed { "@bot " } else { "" },
            folded(text)
        ),
        None => format!("{} in private: {}", speaker.id, folded(text)),
    });
    let has_answer =
        |steps: &[TraceStep]| steps.iter().any(|it| matches!(it, TraceStep::Answer { .. }));
    for (position, step) in steps.iter().enumerate() {
        let later = steps.get(position + 1..).unwrap_or_default();
        match step {
            TraceStep::Answer { text, calls, .. } if calls.is_empty() => {
                lines.push(format!("model: {}", folded(text)))
            }
            TraceStep::Answer { calls, .. } => {
                let this_step = later
                    .split(|it| has_answer(std::slice::from_ref(it)))
                    .next()
                    .unwrap_or_default();
                lines.extend(stand_ins(this_step));
                let calls: Vec<_> =
                    calls.iter().map(|it| format!("calls {} {}", it.name, it.arguments)).collect();
                lines.push(format!("model {}", calls.join("\n  ")));
            }
            TraceStep::Said { text, .. } => lines.push(format!("bot: {}", folded(text))),
            // An approval depends on the rest of the chat, and a budget on the rest of the day.
            TraceStep::Notice { text, .. } => {
                lines.push(format!("# The bot also said: {}", text.replace(['\n', '\r'], " ")))
            }
            _ => {}
        }
    }
    if !steps.iter().any(|step| matches!(step, TraceStep::Ended { .. })) {
        lines.extend(["model fails".to_owned(), "bot: *".to_owned()]);
    }
    lines.join("\n") + "\n"
}

/// A `tool` line for each of the program's own tools that ran in a step.
fn stand_ins(step: &[TraceStep]) -> Vec<String> {
    let mut said: Vec<_> = step
        .iter()
        .filter_map(|it| match it {
            TraceStep::Said { tool: Some(tool), text, .. } => Some((tool, text)),
            _ => None,
        })
        .collect();
    let line = |step: &TraceStep| {
        let TraceStep::Outcome { tool, text, is_error, end_turn, is_the_programs: true, .. } = step
        else {
            return None;
        };
        let reply =
            said.iter().position(|(by, _)| ***by == **tool).map(|position| said.remove(position).1);
        let fields = [
            if *is_error {
                ("error", json!(text.trim_start_matches("Error: ")))
            } else {
                ("toAgent", json!(text))
            },
            ("userReply", json!(reply)),
            ("endTurn", json!(end_turn.then_some(true))),
        ];
        let known = fields.into_iter().filter(|(_, value)| !value.is_null());
        Some(format!(
            "tool {tool} -> {}",
            Value::from(known.map(|(key, it)| (key.to_owned(), it)).collect::<Map<_, _>>())
        ))
    };
    step.iter().filter_map(line).collect()
}

/// Further lines are indented, so that none of them can be read as a line of the transcript.
fn folded(text: &str) -> String {
    let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n  ")
}
