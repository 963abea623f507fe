//! What the operator has laid out for the model to read when it needs to: skills and resources.

#[cfg(feature = "skills")]
mod front_matter;
#[cfg(feature = "skills")]
mod library;
mod sub_agent;
#[cfg(feature = "skills")]
mod template;
pub(crate) mod tools;
#[cfg(feature = "skills")]
mod work;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

pub use self::sub_agent::SubAgent;
#[cfg(feature = "skills")]
pub use self::{
    library::{Library, LibraryFolders},
    template::Template,
};
use crate::{identity::Role, text::has_keyword};

const MAX_LISTED_CHARS: usize = 300;

/// Instructions for one kind of task. The prompt has its description, and `invoke_skill` the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skill {
    /// What it is called.
    pub name: String,
    /// What it is for, and when to use it.
    pub description: String,
    /// The instructions.
    pub body: String,
    /// A message with one of these words gets the skill unasked.
    pub keywords: Vec<String>,
    /// The least role that is offered it.
    pub role: Role,
    /// The group that it is folded into.
    pub group: Option<Arc<SkillGroup>>,
    /// The folder that it was read from.
    pub folder: Option<PathBuf>,
    /// The files that come with it, by the name under which the model asks for them.
    pub files: BTreeMap<String, PathBuf>,
    /// The program among its files that `run_skill` starts.
    pub entrypoint: Option<String>,
    /// The JSON Schema of that program's arguments.
    pub args_schema: Option<serde_json::Value>,
    /// Whether it was read as a workflow.
    pub is_workflow: bool,
}

/// Skills that take one line of the prompt together.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkillGroup {
    /// What it is called.
    pub name: String,
    /// What its skills are for.
    pub description: String,
    /// What the model reads before the list of them.
    pub body: String,
}

impl Skill {
    /// A skill for everyone, with no keywords, group or files.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        body: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            body: body.into(),
            ..Self::default()
        }
    }

    pub(crate) fn is_called_for_by(&self, text: &str) -> bool {
        has_keyword(text, &self.keywords)
    }

    /// The files come first, so that a cut cannot take them.
    pub(crate) fn in_full(&self) -> String {
        let files = Vec::from_iter(self.files.keys().map(String::as_str)).join(", ");
        let files = if files.is_empty() {
            files
        } else {
            format!("Its files, for `invoke_skill`: {files}\n")
        };
        let schema = self.args_schema.as_ref().map_or_else(|| "{}".to_owned(), ToString::to_string);
        let program = self
            .entrypoint
            .as_ref()
            .map(|_| format!("`run_skill` runs it, with `args` that fit: {schema}\n"));
        let kind = if self.is_workflow { "Workflow" } else { "Skill" };
        format!("# {kind}: {}\n{}{files}\n{}", self.name, program.unwrap_or_default(), self.body)
    }
}

/// The skills and resources of a conversation.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shelf {
    /// In the order in which the prompt lists them.
    pub skills: Vec<Arc<Skill>>,
    /// Text files that anyone's turn may read, by name.
    pub resources: Arc<BTreeMap<String, PathBuf>>,
}

fn line(name: &str, description: &str) -> String {
    let words = description.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("\n- {name}: {}", String::from_iter(words.chars().take(MAX_LISTED_CHARS)))
}

impl Shelf {
    pub(crate) fn skills_for(&self, role: Role) -> impl Iterator<Item = &Skill> {
        self.skills.iter().map(|it| &**it).filter(move |skill| skill.role <= role)
    }

    /// A line for each skill that is in no group, and for each group.
    pub(crate) fn listing(&self, role: Role, texts: crate::Texts) -> String {
        let (mut listing, mut groups) = (String::new(), BTreeMap::new());
        for skill in self.skills_for(role) {
            match &skill.group {
                Some(group) => groups.entry(&group.name).or_insert((group, 0)).1 += 1,
                None => listing.push_str(&line(&skill.name, &skill.description)),
            }
        }
        listing.extend(groups.into_values().map(|(group, count)| {
            line(&texts.prompt_skill_group(count, &group.name), &group.description)
        }));
        listing
    }
}
