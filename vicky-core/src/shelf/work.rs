//! Reads workflows and sub-agents. It blocks.

use std::path::{Path, PathBuf};

use super::{
    Library, Skill, SubAgent,
    front_matter::Document,
    library::{heading, name_of, read_document, walk},
};
use crate::identity::Role;

const MAX_AGENTS: usize = 100;

fn markdown_in(folder: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    walk(folder, true).map(|it| it.into_path()).filter_map(|path| {
        let name = name_of(&path).to_lowercase();
        let stem = path.file_stem()?.to_string_lossy().into_owned();
        (name != "readme.md" && (name.ends_with(".md") || name.ends_with(".txt")))
            .then_some((path, stem))
    })
}

fn read(path: &Path) -> Result<Document, String> {
    match name_of(path).to_lowercase().ends_with(".txt") {
        true => Err("its name must end in .md".to_owned()),
        false => read_document(path),
    }
}

fn workflow(document: Document, stem: String) -> Result<Skill, String> {
    let (name, description) = heading(&document, stem)?;
    let keywords = [
        document.list("keywords"),
        document.list("triggers"),
        vec![name.clone(), name.replace(['-', '_'], " ")],
    ]
    .concat();
    let role = if document.has("role") { document.role() } else { Role::Admin };
    Ok(Skill { keywords, role, is_workflow: true, ..Skill::new(name, description, document.body) })
}

fn agent(document: Document, stem: String) -> Result<SubAgent, String> {
    let (name, description) = heading(&document, stem)?;
    // A slip here would give it every tool.
    if let Some(key) =
        document.keys().find(|it| it.to_lowercase().contains("tool") && *it != "tools")
    {
        return Err(format!("it has the key `{key}`; write `tools`"));
    }
    let steps = document.text("maxSteps").or(document.text("max_steps"));
    let steps = steps.map(|it| {
        it.parse().ok().filter(|it| *it > 0).ok_or("its `maxSteps` is not a whole number from 1")
    });
    Ok(SubAgent {
        description,
        tools: document.has("tools").then(|| {
            document.list("tools").join(" ").split_whitespace().map(str::to_owned).collect()
        }),
        agents: document.has("agents").then(|| document.list("agents")),
        model: document.text("model").filter(|it| it != "inherit"),
        max_steps: steps.transpose()?,
        default_task: document.text("task"),
        command: document.text("command").map(|it| it.trim_start_matches('/').to_owned()),
        ..SubAgent::new(name, document.body)
    })
}

impl Library {
    pub(super) fn add_workflows(&mut self, folder: &Path) {
        for (path, stem) in markdown_in(folder) {
            let read =
                read(&path).and_then(|it| workflow(it, stem)).and_then(|it| self.place(it, None));
            self.note(&path, read).into_iter().for_each(|it| self.shelf.skills.push(it.into()));
        }
    }

    pub(super) fn add_agents(&mut self, folder: &Path) {
        for (path, stem) in markdown_in(folder).take(MAX_AGENTS) {
            let read = read(&path).and_then(|it| agent(it, stem));
            self.note(&path, read).into_iter().for_each(|it| self.add_agent(it));
        }
    }

    fn add_agent(&mut self, agent: SubAgent) {
        if self.agents.iter().all(|it| !it.name.eq_ignore_ascii_case(&agent.name)) {
            self.agents.push(agent.into());
        }
    }

    /// Adds a sub-agent from the text of its file, unless there is one of that name.
    ///
    /// [Unstable](crate#stability).
    pub fn add_default_agent(&mut self, name: &str, text: &str) {
        let read = Document::parse(text).and_then(|it| agent(it, name.to_owned()));
        self.note(Path::new(name), read).into_iter().for_each(|it| self.add_agent(it));
    }
}
