//! The reference page and the skills.

use super::VICKY_VALUES;
use crate::api::functions::{Function, Topic, Type};

fn signature(function: &Function) -> String {
    format!("{}({}): {}", function.path, function.parameters.join(", "), function.returns)
}

fn row(code: &str, meaning: &str) -> String {
    format!("| `{}` | {meaning} |\n", code.replace('|', "\\|"))
}

pub(super) fn topic(topic: &Topic) -> String {
    let mut text =
        format!("## {}\n\n{}\n\n| Name | Meaning |\n|---|---|\n", topic.name, topic.summary);
    for function in topic.functions {
        text += &row(&signature(function), function.meaning);
    }
    if topic.name == "outside" {
        text.extend(
            VICKY_VALUES.iter().map(|(value, meaning)| row(&format!("vicky.{value}"), meaning)),
        );
    }
    let mut short = String::new();
    for kind in topic.types {
        match kind {
            Type::Alias(name, meaning) => short += &format!("- `{name}` is `{meaning}`\n"),
            Type::Callback(name, parameters, returns) => {
                short += &format!("- `{name}` is `({}) => {returns}`\n", parameters.join(", "))
            }
            Type::Native(name, js, lua) => {
                short += &format!("- `{name}` is `{js}` in JS, and `{lua}` in Lua\n");
            }
            Type::Record(name, fields) | Type::Class(name, fields) => {
                text += &format!("\n| `{name}` | Meaning |\n|---|---|\n");
                text.extend(fields.iter().map(|(field, meaning)| row(field, meaning)));
            }
        }
    }
    if short.is_empty() { text } else { format!("{text}\n{short}") }
}

/// One line for each function.
#[cfg(feature = "manage")]
pub(super) fn index() -> String {
    crate::api::functions::TOPICS
        .iter()
        .flat_map(|topic| topic.functions)
        .map(|function| format!("- `{}`\n", signature(function)))
        .collect()
}
