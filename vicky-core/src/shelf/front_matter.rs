//! A Markdown file that may begin with YAML between two lines of `---`.

use serde_json::{Map, Value};

use crate::identity::Role;

pub(super) struct Document {
    fields: Map<String, Value>,
    /// Whether a line such as `role: admin` is there, in whatever case or indentation.
    speaks_of_admins: bool,
    pub(super) body: String,
}

impl Document {
    /// `text` has no BOM, and plain line ends.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut lines = text.trim_start().lines();
        if lines.next().is_none_or(|first| first.trim() != "---") {
            return Ok(Self {
                fields: Map::new(),
                speaks_of_admins: false,
                body: text.trim().to_owned(),
            });
        }
        let lines: Vec<_> = lines.collect();
        let mut parts = lines.splitn(2, |line| line.trim_end() == "---");
        let (head, body) =
            parts.next().zip(parts.next()).ok_or("its front matter has no closing `---`")?;
        let fields = from_yaml(&head.join("\n")).or_else(|_| entry_by_entry(head))?;
        let is_about_admins = |line: String| {
            line.trim_start_matches([' ', '\t', '"']).starts_with("role") && line.contains("admin")
        };
        let mut document =
            Self { fields, speaks_of_admins: false, body: body.join("\n").trim().to_owned() };
        let roles = ["role", "roles"]
            .map(|key| format!("role: {}", document.text(key).unwrap_or_default()));
        document.speaks_of_admins = head
            .iter()
            .map(|it| it.to_string())
            .chain(roles)
            .any(|it| is_about_admins(it.to_lowercase()));
        Ok(document)
    }

    /// The format keeps its own keys under `metadata`, and many files do not.
    fn get(&self, key: &str) -> Option<&Value> {
        let in_any_case =
            || self.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|it| it.1);
        self.fields.get(key).or_else(in_any_case).or_else(|| self.fields.get("metadata")?.get(key))
    }

    pub(super) fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(words).filter(|it| !it.is_empty())
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &String> {
        self.fields.keys()
    }

    /// Written as YAML, or as JSON in a string.
    pub(super) fn schema(&self, key: &str) -> Result<Option<Value>, String> {
        let schema = match self.get(key) {
            None => return Ok(None),
            Some(Value::String(json)) => serde_json::from_str(json)
                .map_err(|error| format!("its `{key}` is not JSON: {error}"))?,
            Some(other) => other.clone(),
        };
        jsonschema::validator_for(&schema)
            .map_err(|error| format!("its `{key}` is no JSON Schema: {error}"))?;
        Ok(Some(schema))
    }

    /// Written as a list, or with commas between.
    pub(super) fn list(&self, key: &str) -> Vec<String> {
        let text = self.text(key).unwrap_or_default();
        let items = text.split([',', '，', '、', '\n']).map(str::trim);
        items.filter(|it| !it.is_empty()).map(str::to_owned).collect()
    }

    /// A slip of the pen must not open to everyone what was meant for admins.
    pub(super) fn role(&self) -> Role {
        if self.speaks_of_admins || self.odd_role().is_some() { Role::Admin } else { Role::Member }
    }

    pub(super) fn odd_role(&self) -> Option<String> {
        let role = self.fields.get("role").map(words)?.to_lowercase();
        (role != "admin" && role != "member").then_some(role)
    }
}

/// `no` and `on` are words, as in YAML 1.2.
fn from_yaml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde_saphyr::Error> {
    serde_saphyr::from_str_with_options(text, serde_saphyr::options! { strict_booleans: true })
}

fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        Value::Array(items) => Vec::from_iter(items.iter().map(words)).join(", "),
        Value::Object(fields) => {
            Vec::from_iter(fields.iter().map(|(key, it)| format!("{key}: {}", words(it)))).join(" ")
        }
        other => other.to_string(),
    }
}

/// Published skills often have a colon or a bracket in a value that is not quoted. Such an entry
/// is taken as the text that it plainly is.
fn entry_by_entry(head: &[&str]) -> Result<Map<String, Value>, String> {
    let continues = |line: &str| line.is_empty() || line.starts_with([' ', '\t', '-', '#']);
    let mut fields = Map::new();
    for lines in head.chunk_by(|_, next| continues(next)) {
        let entry = lines.join("\n");
        let parsed = from_yaml::<Option<Map<String, Value>>>(&entry).or_else(|_| {
            let no_key =
                || format!("its front matter has a line with no `key:` in it: {entry:.60}");
            let (key, value) = entry.split_once([':', '：']).ok_or_else(no_key)?;
            let value = Vec::from_iter(value.split_whitespace()).join(" ");
            Ok::<_, String>(Some(Map::from_iter([(key.trim().to_owned(), value.into())])))
        })?;
        for (key, value) in parsed.unwrap_or_default() {
            if fields.insert(key.clone(), value).is_some() {
                return Err(format!("its front matter sets `{key}` twice"));
            }
        }
    }
    Ok(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_front_matter_is_read_or_refused_and_never_costs_the_body() {
        let samples = [
            "name: a\ndescription: Use it: \"now\"\nkeywords: [x, 你]\nmetadata:\n  role: admin",
            "description: >\n  two\n  lines\ntools:\n  - &a b\n  - *a\nschema: {\"type\": \"object\"}",
        ];
        let mut read = 0;
        for head in crate::mangled::mangled(&samples, 3000) {
            let Ok(document) = Document::parse(&format!("---\n{head}\n---\nthe body")) else {
                continue;
            };
            _ = (
                document.text("description"),
                document.list("tools"),
                document.schema("schema"),
                document.role(),
            );
            assert!(document.body.ends_with("the body"), "{head:?}");
            read += 1;
        }
        assert!(read > 0);
    }

    #[test]
    fn a_description_reads_as_its_author_meant() {
        for (yaml, meant) in [
            ("description: Use when: asked\n  to: translate", "Use when: asked to: translate"),
            ("description: >-\n  one\n  two\nhint: [a] [b]", "one two"),
            ("description: |\n  one\n\n  ---x", "one\n\n---x"),
            ("# note\ndescription: \"a: b\"\nother: `code`: x", "a: b"),
            ("description:翻译：中译英", "翻译：中译英"),
            ("description：翻译", "翻译"),
            ("description: *Bold* start", "*Bold* start"),
            ("description: 2024", "2024"),
        ] {
            let document =
                Document::parse(&format!("\n--- \nname: no\n{yaml}\n---\n\nbody\n---\nmore\n"))
                    .unwrap();
            assert_eq!(document.text("description").as_deref(), Some(meant), "{yaml}");
            assert_eq!(
                (document.text("name").unwrap(), document.body),
                ("no".into(), "body\n---\nmore".into())
            );
        }
    }

    #[test]
    fn a_slip_in_the_role_keeps_it_from_members() {
        let role =
            |yaml| Document::parse(&format!("---\ndescription: d\n{yaml}\n---")).unwrap().role();
        for yaml in [
            "Role: Admin",
            " role: admin",
            "roles:\n- admin",
            "role: admn",
            "metadata: {role: admin}",
        ] {
            assert_eq!(role(yaml), Role::Admin, "{yaml}");
        }
        assert_eq!([role("role: member"), role("about: admins")], [Role::Member; 2]);
    }

    #[test]
    fn keywords_come_in_any_form() {
        for yaml in [
            "keywords: [a b, 翻译]",
            "keywords:\n- a b\n- 翻译",
            "metadata:\n  keywords: a b，翻译",
        ] {
            assert_eq!(
                Document::parse(&format!("---\n{yaml}\n---")).unwrap().list("keywords"),
                ["a b", "翻译"]
            );
        }
    }

    #[test]
    fn what_is_ambiguous_is_named() {
        for (text, cause) in [
            ("---\na: b", "closing"),
            ("---\na: 1\na: 2\n---", "twice"),
            ("---\na: 1\nb\n---", "no `key:`"),
        ] {
            assert!(Document::parse(text).err().unwrap().contains(cause), "{text}");
        }
    }
}
