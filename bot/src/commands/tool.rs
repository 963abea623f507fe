//! `/tool NAME ARGS`: an admin calls a tool with no model.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use vicky_core::{
    CallError, Language, Role, Texts, Tool, ToolContext, ToolError, ToolKind, ToolSpec,
};

pub(super) fn command() -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command("tool", Texts::help_tool);
    super::command(
        spec.with_role(Role::Admin).with_timeout(super::UNHURRIED),
        |context, text| async move {
            let (name, given) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
            let Some(spec) = context.registry().get(ToolKind::Tool, name) else {
                return Err(ToolError::public(usage(&context, name)));
            };
            let arguments = arguments(given.trim(), &spec.parameters, context.language())
                .map_err(ToolError::public)?;
            match context.call_tool(name, arguments).await {
                Ok(result) if result.user_reply.as_ref() == Some(&result.to_agent) => {
                    Ok(String::new())
                }
                Ok(result) if result.user_reply.is_none() && result.to_agent.trim().is_empty() => {
                    Ok(context.texts().tool_no_output().to_owned())
                }
                Ok(result) => Ok(result.to_agent),
                Err(CallError::AwaitingApproval) => Ok(String::new()),
                // An admin has every role, so only a switch can forbid it.
                Err(CallError::Forbidden(_)) => {
                    Err(ToolError::public(context.texts().tool_switched_off(name)))
                }
                Err(error @ CallError::Arguments(_)) => Err(ToolError::public(format!(
                    "{name}: {error}\n/tool {name} {}",
                    example(&spec.parameters)
                ))),
                Err(error) => Err(ToolError::public(format!("{name}: {error}"))),
            }
        },
    )
}

fn usage(context: &ToolContext, name: &str) -> String {
    let unknown = context.texts().tool_unknown(name);
    let unknown = if name.is_empty() { "" } else { &unknown };
    let tools = context.agent().permitted(context.inbound(), ToolKind::Tool);
    let names = tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
    context.texts().tool_usage(names, unknown)
}

fn example(schema: &Value) -> Value {
    let kind = schema.pointer("/type/0").or(schema.get("type")).and_then(Value::as_str);
    let part = |key| schema.get(key).unwrap_or(&Value::Null);
    match kind {
        Some("object") => part("properties")
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, it)| (key, example(it)))
            .collect(),
        Some("array") => json!([example(part("items"))]),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(true),
        _ => json!("…"),
    }
}

/// A JSON object, `key=value` pairs, or the bare value of the main parameter.
fn arguments(given: &str, schema: &Value, language: Language) -> Result<Value, String> {
    if given.is_empty() {
        return Ok(json!({}));
    }
    if given.starts_with('{') {
        return serde_json::from_str(given)
            .map_err(|error| format!("{}{error}", language.texts().tool_not_json()));
    }
    let no_fields = Map::new();
    let fields = schema.get("properties").and_then(Value::as_object).unwrap_or(&no_fields);
    let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphabetic() || c == '_');
    if !given.split_once('=').is_some_and(|(key, _)| fields.contains_key(key) || is_word(key)) {
        let required = schema.pointer("/required/0").and_then(Value::as_str);
        let main = required
            .or(fields.keys().next().map(String::as_str))
            .ok_or(language.texts().tool_takes_no_arguments())?;
        return Ok(json!({ main: given }));
    }
    let pairs = shlex::split(given).ok_or(language.texts().tool_open_quotation())?;
    let pair = |pair: String| match pair.split_once('=') {
        Some((key, value)) if fields.is_empty() || fields.contains_key(key) => {
            Ok((key.to_owned(), Value::from(value)))
        }
        Some((key, _)) => {
            let known = Vec::from_iter(fields.keys());
            Err(language.texts().tool_no_such_parameter(key, format!("{known:?}")))
        }
        None => Err(language.texts().tool_not_a_pair(pair)),
    };
    pairs.into_iter().map(pair).collect::<Result<Map<_, _>, _>>().map(Value::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_read_in_three_forms() {
        let schema = json!({ "properties": { "n": {}, "text": {} }, "required": ["text"] });
        let read = |given| arguments(given, &schema, Language::English);
        assert_eq!(read(r#"{"n": 1}"#), Ok(json!({ "n": 1 })));
        assert_eq!(read("n=1 text='a b=c'"), Ok(json!({ "n": "1", "text": "a b=c" })));
        assert_eq!(read("it's 1+1=2"), Ok(json!({ "text": "it's 1+1=2" })));
        assert!(read("txt=a").unwrap_err().contains("no parameter `txt`"));
        assert!(read("text=a b").unwrap_err().contains("quotes"));
    }
}
