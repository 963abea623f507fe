//! The settings' schema as the console shows it, with a title for each key, in either language.
//!
//! `titles.json` has both titles for the end of a key's path, in which `*` stands for an item or an
//! entry. `descriptions.zh-CN.json` has the Chinese for each English description.

use std::collections::HashMap;

use serde_json::Value;
use vicky_core::Language;

struct Labels {
    titles: HashMap<String, (String, String)>,
    chinese: HashMap<String, String>,
    language: Language,
}

pub(crate) fn labelled_schema(language: Language) -> Value {
    let labels = Labels {
        titles: serde_json::from_str(include_str!("titles.json")).unwrap_or_default(),
        chinese: serde_json::from_str(include_str!("descriptions.zh-CN.json")).unwrap_or_default(),
        language,
    };
    let mut schema = super::schema();
    labels.add_to(&mut schema, &mut Vec::new());
    schema
}

impl Labels {
    fn add_to(&self, schema: &mut Value, path: &mut Vec<String>) {
        let Some(fields) = schema.as_object_mut() else { return };
        let mut endings = (0..path.len()).filter_map(|start| path.get(start..));
        if let Some((english, chinese)) = endings.find_map(|it| self.titles.get(&it.join("."))) {
            fields.insert(
                "title".to_owned(),
                self.language.pick(english.as_str(), chinese.as_str()).into(),
            );
        }
        if let Some(Value::String(text)) = fields.get_mut("description")
            && let Some(chinese) =
                self.chinese.get(text).filter(|_| self.language == Language::Chinese)
        {
            text.clone_from(chinese);
        }
        for (keyword, part) in fields {
            let children = match (keyword.as_str(), part) {
                ("properties", Value::Object(keys)) => {
                    keys.iter_mut().map(|(key, it)| (key.clone(), it)).collect()
                }
                ("items" | "additionalProperties", part) => vec![("*".to_owned(), part)],
                _ => Vec::new(),
            };
            for (key, child) in children {
                path.push(key);
                self.add_to(child, path);
                path.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unlabelled(schema: &Value, path: &str, found: &mut Vec<String>) {
        for (key, child) in schema["properties"].as_object().into_iter().flatten() {
            let is_english = child["description"].as_str().is_none_or(str::is_ascii);
            if child["title"].is_null() || is_english {
                found.push(format!("{path}{key}"));
            }
            unlabelled(child, &format!("{path}{key}."), found);
        }
        for child in ["items", "additionalProperties"].iter().filter_map(|it| schema.get(it)) {
            unlabelled(child, &format!("{path}*."), found);
        }
    }

    #[test]
    fn each_key_has_a_title_and_a_chinese_description() {
        let mut found = Vec::new();
        unlabelled(&labelled_schema(Language::Chinese), "", &mut found);
        assert_eq!(found, [""; 0]);
    }
}
