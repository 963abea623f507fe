//! The settings: `config.json`, then `config.local.json`, then the environment. All here blocks.

mod adapters;
mod behaviour;
pub(crate) mod editing;
mod edits;
mod labels;
mod layer;
mod local;
mod mask;
mod mcp;
mod memory;
pub(crate) mod models;
mod overrides;
mod platforms;
pub(crate) mod presets;
mod qq_bot;
mod satori;
mod server;
mod telegram;
mod tidy;
mod types;
mod values;
mod variables;
mod work;

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use schemars::generate::SchemaSettings;
use serde_json::Value;
use serde_path_to_error::Segment;

pub(crate) use self::{
    behaviour::{Group, Moderators, Replies, Wake},
    edits::Edits,
    labels::labelled_schema,
    local::{replace_file, save_locally},
    mask::MASK,
    memory::{DEFAULT_COLLECTION, Embedding, Rerank, RerankApi, check_collection_name},
    overrides::Overrides,
    platforms::{RESERVED_PLATFORMS, split_text_id},
    telegram::{GroupId, TELEGRAM_PREFIX},
    types::{Config, ScriptLimits},
    values::{Approval, DatabaseUrl, HttpUrl, Id},
    work::{Backend, Notification, WebhookFormat},
};
use self::{
    layer::{Layer, Layers, read_text},
    tidy::Tidier,
};

pub(crate) const DATABASE: &str = "vicky.db";
pub(crate) const DEFAULT_DIRECTORY: &str = "config";
const MAIN_FILE: &str = "config.json";
const LOCAL_FILE: &str = "config.local.json";
pub(crate) const KEY_VARIABLE: &str = "VICKY_API_KEY";
pub(crate) const ADDRESS_VARIABLE: &str = "VICKY_BASE_URL";
pub(crate) const MODEL_VARIABLE: &str = "VICKY_MODEL";
const VARIABLES: [(&str, &str); 3] =
    [(KEY_VARIABLE, "apiKey"), (ADDRESS_VARIABLE, "baseUrl"), (MODEL_VARIABLE, "model")];
const MAX_PERSONAS: usize = 100;
const CHINESE_PERSONA: &str = include_str!("../../starter/AGENT.md");
const ENGLISH_PERSONA: &str = include_str!("persona.en.md");

type Environment = HashMap<String, String>;

/// Why the settings cannot be used: `FILE:LINE: KEY: what is wrong`.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Fault(String);

/// Settings that have passed every check, with the files that they name.
#[derive(PartialEq)]
pub(crate) struct Loaded {
    pub(crate) directory: PathBuf,
    pub(crate) config: Config,
    pub(crate) warnings: Vec<String>,
    /// Whether a file, a variable or a preset names the model, and not only the built-in default.
    names_model: bool,
    /// Modes that only a script could define, each with the fault if none does.
    pub(crate) script_modes: Vec<(String, Fault)>,
    /// The local file, and any other in which a secret is written out.
    pub(crate) files_with_secrets: Vec<PathBuf>,
    /// The text of each persona file; none for one that is missing.
    personas: BTreeMap<String, Option<String>>,
    /// Values from variables and from the local file.
    private_values: Vec<String>,
    files_found: usize,
}

pub(crate) fn schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<Config>();
    // Editors read these two, and then accept what the loader accepts.
    schema.insert("allowComments".to_owned(), true.into());
    schema.insert("allowTrailingCommas".to_owned(), true.into());
    schema.to_value()
}

/// The value of an environment variable. An empty one counts as not set.
pub(crate) fn value_of(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|value| !value.is_empty())
}

/// How to run `command` with these settings. Without `--config` it would take `./config`, which may
/// belong to someone else's repository.
fn command_line(directory: &Path, command: &str) -> String {
    if directory == Path::new(DEFAULT_DIRECTORY) {
        format!("vicky {command}")
    } else {
        format!("vicky --config \"{}\" {command}", directory.display())
    }
}

fn environment() -> Environment {
    let variables = std::env::vars_os()
        .filter_map(|(name, it)| Some((name.into_string().ok()?, it.into_string().ok()?)));
    variables.filter(|(_, value)| !value.is_empty()).collect()
}

/// The layers of the variables that replace a key.
fn variable_layers(environment: &Environment) -> impl Iterator<Item = Layer> {
    VARIABLES.into_iter().filter_map(|(variable, key)| {
        Some(Layer::of_variable(variable, key, environment.get(variable)?.replace("${", "$${")))
    })
}

impl Loaded {
    pub(crate) fn read(directory: &Path) -> Result<Self, Fault> {
        Self::read_with(directory, &environment(), |file| read_text(&directory.join(file)))
            .map_err(Fault)
    }

    /// `text_of` gives the text of `config.json` or `config.local.json`, or none if it is missing.
    fn read_with(
        directory: &Path,
        environment: &Environment,
        text_of: impl Fn(&str) -> Result<Option<String>, String>,
    ) -> Result<Self, String> {
        let (mut layers, mut warnings, mut private_values) = (Vec::new(), Vec::new(), Vec::new());
        let (mcp_layer, inputs) = mcp::read_file(directory, &mut warnings)?;
        layers.extend(mcp_layer);
        let mut files_found = layers.len();
        for file in [MAIN_FILE, LOCAL_FILE] {
            let path = directory.join(file);
            let text = text_of(file)?;
            // Notepad adds this, and Explorer hides it.
            if text.is_none() && path.with_added_extension("txt").exists() {
                warnings.push(format!("{0}.txt is not read; rename it to {file}", path.display()));
            }
            files_found += usize::from(text.is_some());
            if text.is_none() && file == MAIN_FILE {
                let init = command_line(directory, "init");
                warnings.push(format!("{} is missing; `{init}` writes it", path.display()));
            }
            layers.push(Layer::parse(path.display().to_string(), &text.unwrap_or_default())?);
        }
        layers
            .last()
            .into_iter()
            .for_each(|local| mask::strings_in(&local.value, &mut private_values));
        let mut files_with_secrets: Vec<_> = layers
            .iter()
            .filter(|file| {
                file.name.ends_with(LOCAL_FILE) || mask::holds_secret(&file.value, false)
            })
            .map(|file| PathBuf::from(&file.name))
            .collect();
        layers.extend(variable_layers(environment));
        layers.iter_mut().for_each(mcp::translate_keys);
        let layers = Layers(layers);

        let (mut merged, mut tidier) = (layers.merged(), Tidier::new(environment));
        let names_database = |it: &Value| {
            it.get("database").and_then(Value::as_str).is_some_and(|it| !it.is_empty())
        };
        let wants_database = names_database(&merged);
        let (schema, sources) =
            (schema(), mcp::Sources { directory, environment, inputs: &inputs, layers: &layers });
        let mcp_entries = sources.take_entries(&mut merged, &schema);
        tidier.tidy(&mut merged, &schema);
        // A node that fell back to SQLite would look healthy, and be another bot.
        if wants_database && !names_database(&merged) {
            return Err(layers.report(&["database".to_owned()], "its variable is not set"));
        }
        warnings.extend(tidier.warnings.iter().map(|(path, warning)| layers.report(path, warning)));
        private_values.extend(tidier.substituted);
        models::apply_provider(&mut merged, &layers)?;
        let names_model = merged.get("model").is_some();
        // Whoever names another way in does not also want NapCat's default port dialled.
        if let Some(Value::Object(one_bot)) = merged.get_mut("oneBot")
            && ["listen", "accounts"].iter().any(|key| {
                one_bot.get(*key).is_some_and(|it| !it.is_null() && *it != Value::Array(Vec::new()))
            })
        {
            one_bot.entry("url").or_insert(Value::Null);
        }
        let mut config: Config = serde_path_to_error::deserialize(merged)
            .map_err(|error| layers.report(&error_path(&error), plain_words(error.inner())))?;
        config.complete_models(environment);
        config.complete_github(environment);
        config.complete_platforms();
        config.mcp_servers = mcp_entries.servers;
        warnings.extend(mcp_entries.warnings);
        private_values.extend(mcp_entries.secrets);
        files_with_secrets.extend(mcp_entries.env_files);
        let mut loaded = Self {
            directory: directory.to_owned(),
            config,
            warnings,
            names_model,
            script_modes: Vec::new(),
            files_with_secrets,
            personas: BTreeMap::new(),
            private_values,
            files_found,
        };
        loaded.check(&layers)?;
        Ok(loaded)
    }

    /// What no single value can know about itself.
    fn check(&mut self, layers: &Layers) -> Result<(), String> {
        let config = &self.config;
        let report = |path: &str, message: &str| {
            layers.report(&Vec::from_iter(path.split('.').map(str::to_owned)), message)
        };
        if config.one_bot.as_ref().is_some_and(|it| {
            it.token.trim().is_empty() && it.listen.is_some_and(|it| !it.0.ip().is_loopback())
        }) {
            return Err(report(
                "oneBot.listen",
                &vicky_onebot::LinkError::OPEN_WITHOUT_TOKEN.to_string(),
            ));
        }
        if config.groups.keys().any(|id| id.as_ref() == "*") {
            return Err(report("groups.*", "for all groups, set the keys at the top level"));
        }
        models::check(config, layers)?;
        config
            .check_retrieval()
            .and(config.check_notifications())
            .and(config.check_platforms())
            .and(config.check_telegram())
            .and(config.check_satori())
            .map_err(|(key, fault)| report(&key, &fault))?;
        for checked in [config.check_server(), config.check_qq_bot()] {
            let warnings = checked.map_err(|(key, fault)| report(&key, &fault))?;
            self.warnings.extend(warnings.iter().map(|(key, warning)| report(key, warning)));
        }
        for id in config.groups.keys().filter(|id| !config.knows_platform_of(id.as_ref())) {
            let path = ["groups".to_owned(), id.as_ref().to_owned()];
            self.warnings.push(
                layers.report(&path, "`adapters` has no such platform, so this has no effect"),
            );
        }
        let server = config.server.iter().map(|it| ("server.".to_owned(), it.mode.as_ref(), None));
        let groups = config.groups.iter().map(|(id, it)| {
            (format!("groups.{}.", id.as_ref()), it.mode.as_ref(), it.agent_md.as_ref())
        });
        for (prefix, mode, agent_md) in groups.chain(server).chain([(
            String::new(),
            Some(&config.mode),
            Some(&config.agent_md),
        )]) {
            if let Some(mode) = mode.filter(|mode| config.find_mode(mode).is_none()) {
                let message = format!(
                    "there is no mode `{mode}`; use SILENT, VERBOSE, CHAT, or one that `modes` or a script defines"
                );
                self.script_modes
                    .push((mode.clone(), Fault(report(&format!("{prefix}mode"), &message))));
            }
            let Some(file) = agent_md.filter(|file| !file.is_empty()) else { continue };
            let text = read_text(&self.directory.join(file))?;
            if text.is_none() && *file != Config::default().agent_md {
                let message = format!("there is no file `{file}`, so the built-in persona is used");
                self.warnings.push(report(&format!("{prefix}agentMd"), &message));
            }
            self.personas.insert(file.clone(), text);
        }
        // An admin can choose among these from a chat, and among no other files.
        let entries = std::fs::read_dir(&self.directory).into_iter().flatten().flatten();
        for file in entries
            .filter_map(|it| it.file_name().into_string().ok())
            .filter(|it| it.ends_with(".md"))
            .take(MAX_PERSONAS)
        {
            if !self.personas.contains_key(&file)
                && let Ok(text) = read_text(&self.directory.join(&file))
            {
                self.personas.insert(file, text);
            }
        }
        Ok(())
    }

    /// A file that is missing, or still has the starter's text, gives that text in the configured language.
    pub(crate) fn persona(&self, file: &str) -> &str {
        let is_starters = |text: &&str| {
            [CHINESE_PERSONA, ENGLISH_PERSONA].iter().any(|own| own.lines().eq(text.lines()))
        };
        let own =
            vicky_core::Language::from(self.config.language).pick(ENGLISH_PERSONA, CHINESE_PERSONA);
        self.personas
            .get(file)
            .and_then(Option::as_deref)
            .filter(|text| !is_starters(text))
            .unwrap_or(own)
    }

    pub(crate) fn fonts_directory(&self) -> PathBuf {
        self.directory.join("fonts")
    }

    pub(crate) fn persona_files(&self) -> impl Iterator<Item = &String> {
        self.personas.iter().filter(|(_, text)| text.is_some()).map(|(file, _)| file)
    }

    pub(crate) fn data_directory(&self) -> PathBuf {
        self.directory.join("data")
    }

    pub(crate) fn scripts_directory(&self) -> PathBuf {
        self.directory.join("scripts")
    }

    /// A path as the settings give it.
    pub(crate) fn path(&self, given: &str) -> PathBuf {
        resolve_path(&self.directory, given)
    }

    /// The same for what cannot lie in the config directory, and so starts beside it.
    pub(crate) fn path_beside(&self, given: &str) -> PathBuf {
        if given.starts_with("~/") {
            self.path(given)
        } else {
            self.directory.join("..").join(given)
        }
    }
}

fn resolve_path(directory: &Path, given: &str) -> PathBuf {
    match given.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => directory.join(given),
    }
}

fn error_path(error: &serde_path_to_error::Error<serde_json::Error>) -> Vec<String> {
    let name = |segment: &Segment| match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    };
    error.path().iter().map(name).collect()
}

/// serde names Rust's types, which mean nothing to an operator.
fn plain_words(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message };
    let expected = match expected {
        "a nonzero u32" => "a whole number from 1 to 4294967295",
        "u32" | "usize" => "a whole number from 0 to 4294967295",
        "u64" => "a whole number from 0",
        "u8" => "a whole number from 0 to 255",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list, in square brackets",
        // What was given instead may be a header with its secret.
        object if object == "a map" || object.starts_with("struct ") => {
            return "expected an object, in braces".to_owned();
        }
        other => other,
    };
    format!("{found}, expected {expected}")
}
