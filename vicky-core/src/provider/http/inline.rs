//! Recovers tool calls that a model wrote as text, because its server did not parse them.

use serde_json::{Map, Value};

use crate::provider::{Answer, Request, ToolCall};

const DSML: [&str; 2] = ["｜DSML｜", "|DSML|"];

/// Only calls of offered tools count, and none marked as code: the model may be quoting.
pub(super) fn recover(answer: &mut Answer, request: &Request) {
    if !answer.calls.is_empty() {
        return;
    }
    let is_offered = |call: &ToolCall| request.tools.iter().any(|tool| tool.name == call.name);
    let mut text = DSML.iter().fold(answer.text.clone(), |text, mark| text.replace(mark, ""));
    if let Some(call) = from_json(&text).filter(is_offered) {
        (answer.text, answer.calls) = (String::new(), vec![call]);
        return;
    }
    for (opening, closing) in
        [("<tool_call>", "</tool_call>"), ("<invoke ", "</invoke>"), ("<function=", "</function>")]
    {
        let (mut kept, mut rest) = (String::new(), text.as_str());
        while let Some((before, inside, after)) = between(rest, opening, closing) {
            kept.push_str(before);
            let whole = [opening, inside, closing].concat();
            let call = from_json(inside).or_else(|| from_tags(&whole)).filter(is_offered);
            match call.filter(|_| kept.matches('`').count() % 2 == 0) {
                Some(call) if answer.calls.len() < super::dialect::MAX_CALLS => {
                    answer.calls.push(call)
                }
                _ => kept.push_str(&whole),
            }
            rest = after;
        }
        text = kept + rest;
    }
    if !answer.calls.is_empty() {
        let wrappers = ["<function_calls>", "</function_calls>", "<tool_calls>", "</tool_calls>"];
        answer.text = wrappers.iter().fold(text, |text, it| text.replace(it, "")).trim().to_owned();
    }
}

fn between<'a>(text: &'a str, opening: &str, closing: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (before, rest) = text.split_once(opening)?;
    rest.split_once(closing).map(|(inside, after)| (before, inside, after))
}

/// Hermes and Qwen: `{"name": …, "arguments": {…}}`.
fn from_json(text: &str) -> Option<ToolCall> {
    let call: Value = serde_json::from_str(text).ok()?;
    let arguments = call.get("arguments").or(call.get("parameters"))?;
    let arguments = super::openai::parse_arguments(&arguments.to_string()).ok()?;
    Some(ToolCall::new(ToolCall::fresh_id(), call["name"].as_str()?, arguments))
}

/// The values stay text. The gate converts them by the tool's schema.
fn from_tags(text: &str) -> Option<ToolCall> {
    // Where the name stands, where each key does, and where its value: Qwen-Coder, DeepSeek, GLM.
    let shapes = [
        (("<function=", ">"), ("<parameter=", ">"), ("", "</parameter>")),
        (("<invoke name=\"", "\""), ("<parameter name=\"", "\""), (">", "</parameter>")),
        (("<tool_call>", "<"), ("<arg_key>", "</arg_key>"), ("<arg_value>", "</arg_value>")),
    ];
    shapes.into_iter().find_map(|(name, key, value)| {
        let (mut rest, mut arguments) = (text, Map::new());
        while let Some((_, key, after)) = between(rest, key.0, key.1) {
            let (_, value, after) = between(after, value.0, value.1)?;
            arguments.insert(key.trim().to_owned(), value.trim_matches('\n').into());
            rest = after;
        }
        let (_, name, _) = between(text, name.0, name.1)?;
        Some(ToolCall::new(ToolCall::fresh_id(), name.trim(), arguments.into()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tool::ToolSpec;

    fn recovered(text: &str) -> (String, Vec<Value>) {
        let request =
            Request { tools: vec![ToolSpec::new("roll", "").into()], ..Request::default() };
        let mut answer = Answer::text(text);
        recover(&mut answer, &request);
        (answer.text, answer.calls.into_iter().map(|it| it.arguments).collect())
    }

    #[test]
    fn each_vendors_markup_becomes_a_call() {
        for (text, said) in [
            (r#"{"name": "roll", "arguments": {"dice": "两个"}}"#, ""),
            (
                r#"Wait. <tool_call>{"name":"roll","arguments":"{\"dice\":\"两个\"}"}</tool_call>"#,
                "Wait.",
            ),
            (
                "<tool_call>\n<function=roll>\n<parameter=dice>\n两个\n</parameter>\n</function>\n</tool_call>",
                "",
            ),
            ("<function=roll><parameter=dice>两个</parameter></function>", ""),
            (
                "<tool_call>roll\n<arg_key>dice</arg_key>\n<arg_value>两个</arg_value>\n</tool_call>",
                "",
            ),
            (
                "OK<｜DSML｜function_calls><｜DSML｜invoke name=\"roll\"><｜DSML｜parameter name=\"dice\" \
                 string=\"true\">两个</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜function_calls>",
                "OK",
            ),
        ] {
            assert_eq!(
                recovered(text),
                (said.to_owned(), vec![json!({ "dice": "两个" })]),
                "{text}"
            );
        }
    }

    #[test]
    fn a_quotation_or_an_unknown_tool_stays_text() {
        for text in [
            "```\n<tool_call>{\"name\":\"roll\",\"arguments\":{}}</tool_call>\n```",
            "<tool_call>{\"name\":\"kick\",\"arguments\":{}}</tool_call>",
            "<tool_call>roll",
            "{\"name\": \"roll\"}",
        ] {
            assert_eq!(recovered(text), (text.to_owned(), Vec::new()));
        }
    }
}
