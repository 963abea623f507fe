//! A prompt that a slash command fills in.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    identity::Role,
    tool::{Tool, ToolResult, ToolSpec, tool_fn},
};

/// A prompt in which `$ARGUMENTS` or `$@` stands for what follows the command, and `$1` to `$9`
/// for its words.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Template {
    /// The command's name.
    pub name: String,
    /// What `/help` says of it.
    pub description: String,
    /// The prompt.
    pub body: String,
    /// The least role that may use it.
    pub role: Role,
}

impl Template {
    /// One pass, so that what a person types is never taken for a placeholder. Text for which the
    /// prompt has no place goes at its end.
    fn fill(&self, text: &str) -> String {
        let mut pieces = self.body.split('$');
        let (mut prompt, mut has_place) = (pieces.next().unwrap_or_default().to_owned(), false);
        for piece in pieces {
            let all = piece
                .strip_prefix("ARGUMENTS")
                .or(piece.strip_prefix('@'))
                .map(|rest| (text, rest));
            let word = || {
                let mut rest = piece.chars();
                let number = rest.next()?.to_digit(10)?.checked_sub(1)?;
                let is_price = rest
                    .as_str()
                    .trim_start_matches(['.', ','])
                    .starts_with(|c: char| c.is_ascii_digit());
                (!is_price).then(|| {
                    (
                        text.split_whitespace().nth(number as usize).unwrap_or_default(),
                        rest.as_str(),
                    )
                })
            };
            let filled = all.or_else(word);
            has_place |= filled.is_some();
            prompt.extend(<[&str; 2]>::from(filled.unwrap_or(("$", piece))));
        }
        if has_place || text.is_empty() { prompt } else { format!("{prompt}\n\n{text}") }
    }

    /// The command, which starts a turn as if its user had typed the whole prompt.
    pub fn command(&self) -> Arc<dyn Tool> {
        let (spec, template) = (ToolSpec::command(&self.name, &self.description), self.clone());
        tool_fn(spec.with_role(self.role), move |_, arguments| {
            let text = arguments.get("text").and_then(Value::as_str).unwrap_or_default();
            std::future::ready(Ok(ToolResult::default().asking(template.fill(text))))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_typed_stays_text() {
        for (body, text, filled) in [
            ("Into $1: $ARGUMENTS ($3)", "法语 $2$@", "Into 法语: 法语 $2$@ ()"),
            ("It costs $10, $1.50 or $x$", "why?", "It costs $10, $1.50 or $x$\n\nwhy?"),
            ("$@.", "", "."),
        ] {
            let template = Template {
                name: "t".into(),
                description: "".into(),
                body: body.into(),
                role: Role::Member,
            };
            assert_eq!(template.fill(text), filled);
        }
    }
}
