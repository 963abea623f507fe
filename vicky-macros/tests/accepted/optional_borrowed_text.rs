use vicky_core::{serde_json::json, *};

/// Greet someone.
#[tool]
fn greet(name: Option<&str>) -> String {
    format!("Hello, {}!", name.unwrap_or("you"))
}

fn main() {
    let schema = greet_tool().spec().parameters.clone();
    assert_eq!(schema["properties"]["name"]["type"], json!(["string", "null"]));
    assert_eq!(schema.get("required"), None);
}
