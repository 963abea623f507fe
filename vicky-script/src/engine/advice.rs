//! Adds to an engine's error what to write instead.

use crate::api::functions;

/// Globals of browsers and of Node that are not here, and what takes their place.
const MISSING: [(&[&str], &str); 9] = [
    (&["require"], "give `require` a name in quotes, or use `import`"),
    (&["process"], "settings are in vicky.config, and vicky.status() tells of the machine"),
    (
        &["Intl"],
        "use vicky.formatTime, toLocaleString with `en-US` or `zh-CN`, or a package such as dayjs",
    ),
    (&["XMLHttpRequest", "axios"], "use fetch"),
    (
        &["WebSocket", "EventSource"],
        "read a stream with fetch and `response.readLine()`, or take a webhook with vicky.route",
    ),
    (
        &["document", "window", "DOMParser"],
        "read HTML with vicky.select, and draw it with vicky.render",
    ),
    (&["localStorage", "sessionStorage", "indexedDB"], "use vicky.kv"),
    (&["__dirname", "__filename"], "import a file that lies beside the script, or use vicky.fs"),
    (&["setImmediate", "requestAnimationFrame"], "use setTimeout"),
];
/// How the engines say that something was called or read which is not there.
const ABSENCES: [&str; 5] = [
    "not a function",
    "of undefined",
    "attempt to call a nil value",
    "attempt to call missing method",
    "attempt to index nil",
];
const MIN_SIMILARITY: f64 = 0.8;

/// `line` is the source's line at which the error was thrown. `host_functions` are the names under `vicky.host`.
pub(super) fn advise(message: &str, line: &str, host_functions: &[String]) -> Option<String> {
    let missing =
        message.strip_prefix("ReferenceError: ").and_then(|it| it.strip_suffix(" is not defined"));
    if let Some(name) = missing {
        return MISSING
            .iter()
            .find(|(names, _)| names.contains(&name))
            .map(|(_, advice)| (*advice).to_owned());
    }
    if !ABSENCES.iter().any(|absence| message.contains(absence)) {
        return None;
    }
    let mut own_calls =
        calls_in(line).filter_map(|call| Some(call.strip_prefix("vicky.host.")?.to_owned()));
    if let Some(name) = own_calls.find(|name| !host_functions.contains(name)) {
        let others =
            if host_functions.is_empty() { "none".to_owned() } else { host_functions.join(", ") };
        return Some(format!("this program has added no host function `{name}`; it has {others}"));
    }
    let unknown = calls_in(line).find(|call| is_unknown_host_call(call))?;
    if unknown.starts_with("crypto.") {
        return Some(format!("there is no {unknown}; use vicky.hash or vicky.hmac"));
    }
    let last_part = |path: &str| path.rsplit('.').next().unwrap_or_default().to_lowercase();
    let similarity = |path: &str| {
        let whole = strsim::normalized_damerau_levenshtein(path, &unknown);
        (strsim::jaro_winkler(&last_part(path), &last_part(&unknown)), whole)
    };
    let known = functions::all().map(|function| (similarity(function.path), function.path));
    let best = known.max_by(|a, b| (a.0.0 + a.0.1).total_cmp(&(b.0.0 + b.0.1)));
    Some(match best.filter(|((by_name, _), _)| *by_name >= MIN_SIMILARITY) {
        Some((_, path)) => format!("there is no {unknown}; did you mean {path}?"),
        None => format!("there is no {unknown}; docs/script-api.md lists all that there is"),
    })
}

/// The names before the opening brackets of a line, such as `vicky.kv.get`.
fn calls_in(line: &str) -> impl Iterator<Item = String> {
    let before_brackets =
        line.split_inclusive(['(', '{']).filter_map(|piece| piece.strip_suffix(['(', '{']));
    before_brackets.map(|text| callee_at_end(text.trim_end()).replace(':', "."))
}

fn callee_at_end(text: &str) -> &str {
    text.rsplit(|c: char| !(c.is_alphanumeric() || "_$.:".contains(c))).next().unwrap_or_default()
}

fn is_unknown_host_call(call: &str) -> bool {
    const VALUES: [&str; 16] = [
        "vicky.config.",
        "vicky.host.",
        "vicky.language.",
        "ctx.message.",
        "ctx.text.",
        "ctx.user",
        "ctx.groupId.",
        "ctx.conversationId.",
        "ctx.messageId.",
        "ctx.platform.",
        "ctx.role.",
        "ctx.segments.",
        "ctx.images.",
        "ctx.mentions.",
        "ctx.quote.",
        "crypto.getRandomValues",
    ];
    ["vicky.", "ctx.", "crypto.", "console."].iter().any(|root| call.starts_with(root))
        && !VALUES.iter().any(|value| call.starts_with(value))
        && functions::all().all(|function| function.path != call)
}

/// The name of what was called at this column of a line, counted from 1. QuickJS does not say it.
pub(super) fn callee_at(line: &str, column: usize) -> Option<String> {
    let start = line.char_indices().map(|(offset, _)| offset).nth(column.checked_sub(1)?)?;
    let (before, after) = line.split_at_checked(start)?;
    let rest = after.split_once('(')?.0;
    let name = format!("{}{rest}", callee_at_end(before));
    (!name.is_empty() && callee_at_end(&name) == name).then_some(name)
}
