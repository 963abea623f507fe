//! Reads skills, prompt templates and resources from folders. It blocks.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use walkdir::{DirEntry, WalkDir};

use super::{
    Shelf, Skill, SkillGroup, SubAgent, Template, front_matter::Document, tools::read_text,
};
use crate::identity::Role;

const MAX_DEPTH: usize = 8;
const MAX_VISITED: usize = 20_000;
const MAX_SKILLS: usize = 1000;
const MAX_TEMPLATES: usize = 200;
const MAX_FILES_PER_SKILL: usize = 200;
const MAX_RESOURCES: usize = 2000;
const MAX_DOCUMENT_BYTES: u64 = 256 << 10;
const MAX_NAME_CHARS: usize = 64;
/// Under the top of a skills folder, it holds what is not for everyone.
const NAMESPACES: &str = "namespaces";

/// Where a [`Library`] is read from. Of two things with one name, that in the earlier folder counts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LibraryFolders {
    /// Searched at any depth for `SKILL.md` and `group.md`.
    pub skills: Vec<PathBuf>,
    /// Each Markdown file in them is a [`Template`].
    pub prompts: Vec<PathBuf>,
    /// Each file in them is a resource.
    pub resources: Vec<PathBuf>,
    /// Each Markdown file in them is a skill for admins.
    pub workflows: Vec<PathBuf>,
    /// Each Markdown file in them is a [`SubAgent`].
    pub agents: Vec<PathBuf>,
}

/// All that some folders hold.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Library {
    /// Every skill and resource.
    pub shelf: Shelf,
    /// The skills in `namespaces/NAME` of each skills folder, by that name.
    pub namespaces: BTreeMap<String, Vec<Arc<Skill>>>,
    /// Every template.
    pub templates: Vec<Template>,
    /// Every sub-agent.
    pub agents: Vec<Arc<SubAgent>>,
    /// What is wrong with any of the files. Most such files are left out.
    pub faults: Vec<String>,
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn walk(folder: &Path, follows_links: bool) -> impl Iterator<Item = DirEntry> + use<> {
    let is_wanted = |entry: &DirEntry| {
        let name = name_of(entry.path());
        entry.depth() == 0
            || !(name.starts_with('.')
                || ["node_modules", "__pycache__", "__MACOSX"].contains(&&*name))
    };
    let walker =
        WalkDir::new(folder).follow_links(follows_links).max_depth(MAX_DEPTH).sort_by_file_name();
    walker
        .into_iter()
        .filter_entry(is_wanted)
        .take(MAX_VISITED)
        .flatten()
        .filter(|it| it.file_type().is_file())
}

/// Links are left out: one in a published skill could point at the operator's keys.
fn files_in(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    walk(folder, false).filter_map(move |entry| {
        let parts = entry.path().strip_prefix(folder).ok()?.iter().map(|it| it.to_string_lossy());
        Some((Vec::from_iter(parts).join("/"), entry.into_path()))
    })
}

pub(super) fn read_document(path: &Path) -> Result<Document, String> {
    let is_markdown = |it: PathBuf| it.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
    if !path.canonicalize().is_ok_and(is_markdown) {
        return Err("it is a link to a file of another kind".to_owned());
    }
    Document::parse(&read_text(path, MAX_DOCUMENT_BYTES).map_err(|error| error.to_string())?)
}

/// Its name and its description, from the front matter or else from the file.
pub(super) fn heading(
    document: &Document,
    fallback_name: String,
) -> Result<(String, String), String> {
    let name = document.text("name").unwrap_or(fallback_name);
    if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
        return Err(format!("its name is not one line of up to {MAX_NAME_CHARS} characters"));
    }
    let first_line =
        || Some(document.body.lines().next()?.trim_start_matches(['#', ' ']).to_owned());
    Ok((name, document.text("description").or_else(first_line).ok_or("it is empty")?))
}

fn read_group(path: &Path, folder: &Path) -> Result<(Arc<SkillGroup>, Role), String> {
    let document = read_document(path)?;
    let ((name, description), role) = (heading(&document, name_of(folder))?, document.role());
    Ok((Arc::new(SkillGroup { name, description, body: document.body }), role))
}

fn read_skill(path: &Path, folder: &Path, faults: &mut Vec<String>) -> Result<Skill, String> {
    let document = read_document(path)?;
    let (name, description) = heading(&document, name_of(folder))?;
    let mut files: Vec<_> = files_in(folder).collect();
    // A skill within it has a role and a switch of its own.
    let is_heading =
        |path: &Path| ["skill.md", "group.md"].contains(&&*name_of(path).to_lowercase());
    let inner = files.iter().filter(|(_, path)| is_heading(path)).filter_map(|(_, it)| it.parent());
    let inner: Vec<_> = inner.filter(|it| *it != folder).map(Path::to_owned).collect();
    files.retain(|(_, path)| !is_heading(path) && !inner.iter().any(|it| path.starts_with(it)));
    if let Some(role) = document.odd_role() {
        faults.push(format!(
            "{} is only for admins, because its `role` is `{role}`; write admin or member",
            path.display()
        ));
    }
    let entrypoint = document.text("entrypoint").map(|it| it.trim_start_matches("./").to_owned());
    if let Some(missing) =
        entrypoint.as_ref().filter(|it| files.iter().all(|(name, _)| name != *it))
    {
        return Err(format!("its entrypoint `{missing}` is not one of its files"));
    }
    Ok(Skill {
        entrypoint,
        args_schema: document.schema("args_schema")?,
        keywords: document.list("keywords"),
        role: document.role(),
        folder: Some(folder.to_owned()),
        files: files.into_iter().take(MAX_FILES_PER_SKILL).collect(),
        ..Skill::new(name, description, document.body)
    })
}

fn read_template(path: &Path) -> Result<Template, String> {
    let document = read_document(path)?;
    let (_, description) = heading(&document, String::new())?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    match document.body.is_empty() {
        true => Err("it has no text after its front matter".to_owned()),
        false => Ok(Template { name, description, role: document.role(), body: document.body }),
    }
}

impl Library {
    /// Reads all there is. A folder that does not exist is empty.
    pub fn read(folders: &LibraryFolders) -> Self {
        let mut library = Self::default();
        folders.skills.iter().for_each(|folder| library.add_skills(folder));
        folders.workflows.iter().for_each(|folder| library.add_workflows(folder));
        folders.agents.iter().for_each(|folder| library.add_agents(folder));
        library.shelf.skills.sort_by(|a, b| a.name.cmp(&b.name));
        library.add_namespaces(&folders.skills);
        folders.prompts.iter().for_each(|folder| library.add_templates(folder));
        let mut resources = BTreeMap::new();
        for (name, path) in folders.resources.iter().flat_map(|it| files_in(it)).take(MAX_RESOURCES)
        {
            resources.entry(name).or_insert(path);
        }
        library.shelf.resources = Arc::new(resources);
        library
    }

    pub(super) fn note<T>(&mut self, path: &Path, outcome: Result<T, String>) -> Option<T> {
        outcome
            .map_err(|fault| self.faults.push(format!("{} is left out: {fault}", path.display())))
            .ok()
    }

    fn add_namespaces(&mut self, tops: &[PathBuf]) {
        let entries = tops.iter().flat_map(|top| std::fs::read_dir(top.join(NAMESPACES))).flatten();
        for folder in entries.flatten().map(|it| it.path()).filter(|it| it.is_dir()) {
            let mut own = Self::default();
            own.shelf.skills = self.namespaces.remove(&name_of(&folder)).unwrap_or_default();
            own.add_skills(&folder);
            self.faults.extend(own.faults);
            self.namespaces.insert(name_of(&folder), own.shelf.skills);
        }
    }

    fn add_skills(&mut self, top: &Path) {
        let mut paths: Vec<_> = walk(top, true).map(DirEntry::into_path).collect();
        paths.retain(|path| !path.starts_with(top.join(NAMESPACES)));
        paths.sort_by_key(|path| {
            (path.iter().count(), !name_of(path).eq_ignore_ascii_case("group.md"))
        });
        let (mut groups, mut skill_folders) = (BTreeMap::new(), Vec::new());
        for (path, folder) in paths.iter().filter_map(|path| Some((path, path.parent()?))) {
            let is_led_out_of = |skill: &&Path| {
                folder
                    .ancestors()
                    .take_while(|it| it.starts_with(skill) && it != skill)
                    .any(Path::is_symlink)
            };
            match name_of(path).to_lowercase().as_str() {
                _ if skill_folders.iter().any(is_led_out_of) => {}
                "group.md" => {
                    drop(groups.insert(folder, self.note(path, read_group(path, folder))))
                }
                "skill.md" => {
                    let group = folder.ancestors().find_map(|it| groups.get(it));
                    let skill = read_skill(path, folder, &mut self.faults)
                        .and_then(|skill| self.place(skill, group));
                    self.note(path, skill)
                        .into_iter()
                        .for_each(|it| self.shelf.skills.push(it.into()));
                    skill_folders.push(folder);
                }
                "skill.md.txt" | "skills.md" | "skill.txt" | "skill.md.md"
                    if !skill_folders.iter().any(|it| folder.starts_with(it)) =>
                {
                    self.note::<()>(path, Err("rename it to SKILL.md".to_owned()));
                }
                name if folder == top && name.ends_with(".md") && name != "readme.md" => {
                    self.note::<()>(
                        path,
                        Err("a skill is a folder with a SKILL.md in it".to_owned()),
                    );
                }
                _ => {}
            }
        }
    }

    pub(super) fn place(
        &self,
        skill: Skill,
        group: Option<&Option<(Arc<SkillGroup>, Role)>>,
    ) -> Result<Skill, String> {
        let name = skill.name.to_lowercase();
        if let Some(twin) = self.shelf.skills.iter().find(|it| it.name.to_lowercase() == name) {
            let folder = twin.folder.as_deref().unwrap_or(Path::new(""));
            return Err(format!("the skill in {} has the same name", folder.display()));
        }
        match group {
            _ if self.shelf.skills.len() >= MAX_SKILLS => {
                Err(format!("there are {MAX_SKILLS} skills already"))
            }
            // It may have been what kept the skill for admins.
            Some(None) => Err("its group.md cannot be read".to_owned()),
            Some(Some((group, role))) => {
                Ok(Skill { group: Some(Arc::clone(group)), role: skill.role.max(*role), ..skill })
            }
            None => Ok(skill),
        }
    }

    fn add_templates(&mut self, folder: &Path) {
        for path in walk(folder, true).map(DirEntry::into_path) {
            let name = name_of(&path).to_lowercase();
            let template = match name.rsplit_once('.') {
                Some(("readme", _)) => continue,
                Some((_, "md")) if self.templates.len() < MAX_TEMPLATES => read_template(&path),
                Some((_, "md")) => Err(format!("there are {MAX_TEMPLATES} templates already")),
                Some((_, "txt")) => Err("a template's file name ends in .md".to_owned()),
                _ => continue,
            };
            self.note(&path, template).into_iter().for_each(|it| self.templates.push(it));
        }
    }
}
