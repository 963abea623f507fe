//! Finds QQ's refusal inside a response that says `ok`. NapCat passes QQ's own results on unchecked.

use serde_json::Value;
use vicky_core::ToolError;

/// Where a result keeps a code that is 0 for success, and where it explains that code. The inner
/// results come first, because the outer one only says whether the call reached QQ.
const CODES: [(&str, &str); 4] = [
    ("/transGroupFileResult/result/retCode", "/transGroupFileResult/result/clientWording"),
    ("/result/errorCode", "/result/wording"),
    ("/result", "/errMsg"),
    ("/errCode", "/errMsg"),
];
/// Where a result keeps a flag that is true for success.
const FLAGS: [&str; 2] = ["ok", "valid"];
const MAX_REASON_CHARS: usize = 200;

/// Fails if the `data` of an action that changes something says that QQ has refused.
pub(super) fn accepted(data: &Value) -> Result<(), ToolError> {
    let refusal = |lead: String, place: &str| {
        let reason = data.pointer(place).and_then(Value::as_str).unwrap_or_default().trim();
        Err(ToolError::new(match reason {
            "" => lead,
            reason => format!("{lead}: {reason:.MAX_REASON_CHARS$}"),
        }))
    };
    for (code, reason) in CODES {
        if let Some(code) = data.pointer(code).and_then(Value::as_i64).filter(|code| *code != 0) {
            return refusal(format!("QQ refused, with the code {code}"), reason);
        }
    }
    if data.pointer("/transGroupFileResult/failFileIdList/0").is_some()
        || FLAGS.iter().any(|key| data.get(key) == Some(&Value::Bool(false)))
    {
        return refusal("QQ refused".to_owned(), "/message");
    }
    Ok(())
}
