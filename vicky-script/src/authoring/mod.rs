//! What helps people and models to write scripts, all made from the description of the host API.

mod host;
mod luau;
mod markdown;
mod typescript;

pub use self::host::host_definitions;
use crate::{
    ScriptLanguage,
    api::functions::{Function, TOPICS},
};

#[cfg(feature = "manage")]
const GUIDE: &str = include_str!("../../docs/guide.md");
const GENERATED: &str = "Generated from Vicky's host API; `vicky init` renews it.";
const TSCONFIG: &str = r#"{
  "compilerOptions": {
    "allowImportingTsExtensions": true,
    "allowJs": true,
    "checkJs": true,
    "lib": ["esnext"],
    "module": "preserve",
    "moduleDetection": "force",
    "noEmit": true,
    "strict": true,
    "target": "esnext",
    "types": []
  }
}
"#;

/// A file that is made from the host API.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct GeneratedFile {
    /// Relative to the config directory.
    pub path: String,
    /// Its content.
    pub text: String,
    /// Whether it should be renewed after an upgrade. If not, the user may have changed it.
    pub follows_api: bool,
}

/// The definitions for editors, under `scripts/`, and the skills, under `skills/`.
///
/// [Unstable](crate#stability).
pub fn generated_files() -> Vec<GeneratedFile> {
    let file = |path: &str, text: String| GeneratedFile {
        path: path.to_owned(),
        follows_api: text.contains(GENERATED),
        text,
    };
    let skill = |name: &str, description: &str, body: &str| {
        format!(
            "---\nname: {name}\ndescription: {}\nmetadata:\n  role: admin\n---\n<!-- {GENERATED} -->\n\n{body}",
            serde_json::Value::from(description)
        )
    };
    let mut files = vec![
        file("scripts/vicky.d.ts", typescript::definitions()),
        file("scripts/vicky.d.luau", luau::definitions()),
        file("scripts/tsconfig.json", TSCONFIG.to_owned()),
        file(
            "skills/runtime-api/group.md",
            skill("runtime-api", "Every function that a script can call.", ""),
        ),
    ];
    for topic in TOPICS {
        let name = format!("api-{}", topic.name);
        files.push(file(
            &format!("skills/runtime-api/{name}/SKILL.md"),
            skill(&name, topic.summary, &markdown::topic(topic)),
        ));
    }
    files
}

/// The reference of the host API, in Markdown.
///
/// [Unstable](crate#stability).
pub fn api_reference() -> String {
    TOPICS.iter().map(markdown::topic).collect::<Vec<_>>().join("\n")
}

/// How to write a script, for a model.
#[cfg(feature = "manage")]
pub(crate) fn guide(host_functions: &[crate::HostFunction]) -> String {
    let guide = format!("{GUIDE}\n## All functions\n\n{}", markdown::index());
    if host_functions.is_empty() {
        return guide;
    }
    format!(
        "{guide}\n## This program's own functions\n\nCall them as `vicky.host.NAME(…)`, and name each in the \
         permission `host`. In a transcript, the line `host NAME -> JSON` gives a result.\n\n```ts\n{}```\n",
        host::interface(host_functions)
    )
}

/// A first script called `name`, and a transcript that it passes.
///
/// [Unstable](crate#stability).
pub fn first_script(name: &str, language: ScriptLanguage) -> (String, String) {
    let command = name.replace(char::is_whitespace, "_");
    // A JSON string is a string in all three languages, since a script's name has no control characters.
    let quoted = serde_json::Value::from(command.as_str());
    let script = match language {
        ScriptLanguage::Lua => format!(
            "vicky.command({{\n\tname = {quoted},\n\tdescription = \"Say hello\",\n\texecute = function(ctx, text: string): string\n\
             \t\tlocal count = vicky.kv.incr(\"greetings\")\n\t\treturn `Hello, {{if text == \"\" then ctx.userName else text}}! ({{count}})`\n\tend,\n}})\n"
        ),
        _ => format!(
            "vicky.command({{\n  name: {quoted},\n  description: \"Say hello\",\n  async execute(ctx, text) {{\n    \
             const count = await vicky.kv.incr(\"greetings\");\n    return `Hello, ${{text || ctx.userName}}! (${{count}})`;\n  }},\n}});\n"
        ),
    };
    (
        script,
        format!(
            "alice: /{command}\nbot: Hello, alice! (1)\n\nbob: /{command} world\nbot: Hello, world! (2)\n"
        ),
    )
}

/// A parameter or a field: its name, whether it may be left out, and its type.
fn split(declaration: &str) -> (&str, bool, &str) {
    let (name, kind) = declaration.split_once(": ").unwrap_or((declaration, "any"));
    (name.trim_end_matches('?'), name.ends_with('?'), kind)
}

/// The functions by their paths.
#[derive(Default)]
struct Namespace {
    functions: Vec<(&'static str, &'static Function)>,
    children: Vec<(&'static str, Namespace)>,
}

impl Namespace {
    fn of(functions: impl Iterator<Item = &'static Function>) -> Self {
        let mut root = Self::default();
        functions.for_each(|function| root.add(function.path, function));
        root
    }

    fn add(&mut self, path: &'static str, function: &'static Function) {
        let Some((first, rest)) = path.split_once('.') else {
            return self.functions.push((path, function));
        };
        if self.children.iter().all(|(name, _)| *name != first) {
            self.children.push((first, Self::default()));
        }
        self.children
            .iter_mut()
            .filter(|(name, _)| *name == first)
            .for_each(|(_, child)| child.add(rest, function));
    }

    fn take(&mut self, child: &str) -> Self {
        self.children
            .extract_if(.., |(name, _)| *name == child)
            .next()
            .map(|(_, child)| child)
            .unwrap_or_default()
    }
}

/// What is on `vicky` besides functions: a name, its type, and its meaning.
const VICKY_VALUES: &[(&str, &str)] = &[
    (
        "config: Record<string, any>",
        "`scripts.settings.NAME` from the operator's settings, with the defaults of the script's top-level `settings`.",
    ),
    ("language: string", "The bot's language: `en` or `zh-CN`."),
    ("host: Record<string, any>", "Functions of an embedding program, if it has any."),
];
