//! What the console's editor and its gallery need besides `manage_scripts`.

use std::io;

use serde_json::json;
use vicky_core::{Language, ToolContext, ToolError};

use super::refusal;
use crate::{
    CaseReport, Folder, Permissions, ScriptError, ScriptLanguage, Source, apart::describe_apart,
    transcript,
};

/// A script that can be installed by its name.
///
/// [Unstable](crate#stability).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct GalleryScript {
    /// Its name.
    pub name: &'static str,
    text: &'static str,
    permissions: Permissions,
}

/// A gallery script's first line says what it does in English, and its second in Chinese.
pub(super) fn gallery_summary(text: &str, language: Language) -> &str {
    let line = text.lines().nth(usize::from(language == Language::Chinese));
    line.unwrap_or_default().trim_start_matches(['/', '-', ' '])
}

impl GalleryScript {
    /// What it does, in one line.
    pub fn summary(&self, language: Language) -> &str {
        gallery_summary(self.text, language)
    }

    /// What it would be allowed, with one line for each permission.
    pub fn permissions(&self, language: Language) -> Vec<String> {
        self.permissions.in_words(language.texts())
    }
}

impl Folder {
    /// The gallery. The top level of each script is run, in a copy that can reach nothing.
    ///
    /// [Unstable](crate#stability).
    pub async fn gallery(&self) -> Result<Vec<GalleryScript>, ScriptError> {
        let mut scripts = Vec::new();
        for (file, text) in self.host().services.gallery {
            let Some((name, _)) = ScriptLanguage::split(file) else { continue };
            let source = Source::new(file, text)?.untrusted(Permissions::default());
            let permissions = describe_apart(self.host(), source, false).await?.permissions;
            scripts.push(GalleryScript { name, text, permissions });
        }
        Ok(scripts)
    }

    /// Checks a draft as saving it would, and then plays a transcript against it as it would be saved.
    /// The error says why it could not be saved.
    ///
    /// [Unstable](crate#stability).
    pub async fn test_as_saved(
        &self,
        context: &ToolContext,
        (name, text): (&str, &str),
        transcript: &str,
    ) -> Result<Vec<CaseReport>, ToolError> {
        let manager = self.manager();
        let arguments = json!({ "action": "update", "name": name, "content": text });
        let desk = manager.desk(context, &arguments).await?;
        let (source, _) = desk.described_draft().await?;
        let reports =
            transcript::run(self.host(), self.path(), (desk.name()?, Some(source)), transcript);
        reports.await.map_err(refusal)
    }

    /// Replaces the transcript of a script, or removes it for a blank text. It says whether it has
    /// done so, which it does only if the file still holds `seen`.
    ///
    /// [Unstable](crate#stability).
    pub async fn save_transcript(
        &self,
        script: &Source,
        seen: Option<String>,
        text: String,
    ) -> io::Result<bool> {
        let _turn = self.host().folder_turn.lock().await;
        self.disk().replace_transcript(script.name(), seen, text).await
    }
}
