//! The model's tools.

use serde_json::Value;
use vicky_core::{
    Risk, Texts, ToolContext, ToolError, ToolResult, ToolSpec,
    notes::{Note, NoteId, NoteKind},
    tool_group,
};

use super::{
    commands::forgotten,
    facts::{Lesson, MAX_FACT_CHARS},
    forget::forgetting_for,
    messages,
    recall::shown,
};
use crate::{
    Memories, MemoryError, Query, Selection,
    details::{self, Source},
};

const MAX_HITS: usize = 20;

pub(super) struct Tools(pub(super) Memories);

impl Tools {
    /// The message that led to this call, if memory holds it.
    async fn cause(&self, context: &ToolContext) -> Result<Option<Note>, MemoryError> {
        let said = context.inbound();
        let key = messages::key(said.id.as_deref(), context.user_id(), said.sent_at, &said.text);
        self.0.message(context.conversation(), key).await
    }
}

fn marks_preference(tag: &str) -> bool {
    tag.eq_ignore_ascii_case("preference")
}

/// A preference is an order for every later turn, so someone else's text must not plant one.
async fn risk_of_storing(
    _: &ToolSpec,
    context: &ToolContext,
    arguments: &mut Value,
) -> Result<Risk, ToolError> {
    let tags = arguments.get("tags").and_then(Value::as_array).into_iter().flatten();
    let is_preference = tags.filter_map(Value::as_str).any(marks_preference);
    Ok(if is_preference && context.has_foreign_text() { Risk::Risky } else { Risk::Safe })
}

#[tool_group(name = "memory", egress = "none")]
impl Tools {
    /// Remember a lasting fact that the speaker has told you.
    #[tool(assess = risk_of_storing, title(Texts::title_remember_how_to_answer_you))]
    async fn memory_store(
        &self,
        context: &ToolContext,
        /// One sentence that stands alone.
        content: &str,
        /// Keywords; "preference" if it says how you should answer them.
        #[param(default)]
        tags: Vec<String>,
    ) -> Result<String, ToolError> {
        if !(1..=MAX_FACT_CHARS).contains(&content.trim().chars().count()) {
            return Err(ToolError::new(format!(
                "`content` must have 1 to {MAX_FACT_CHARS} characters"
            )));
        }
        let (wish, tags): (Vec<_>, _) = tags.into_iter().partition(|tag| marks_preference(tag));
        let kind = if wish.is_empty() { NoteKind::Fact } else { NoteKind::Preference };
        let mut lesson = Lesson::new(context.conversation(), kind, context.user_id(), content);
        let Lesson { note, details, .. } = &mut lesson;
        (note.said_at, details.name) = (context.inbound().sent_at, context.speaker().name.clone());
        (details.tags, details.is_foreign) = (details::labels(tags), context.has_foreign_text());
        details.entities = details.tags.clone();
        details.sources.extend(self.cause(context).await?.as_ref().and_then(Source::of));
        let stored = self.0.learn(context.conversation(), lesson).await?;
        let stored =
            stored.ok_or_else(|| ToolError::new("the speaker has just had this forgotten"))?;
        self.0.note_shown(context.conversation(), [&stored]).await?;
        Ok(format!("Remembered: {}", shown(&stored).line()))
    }

    /// Search what was said or learnt earlier in this chat.
    #[tool]
    async fn memory_search(
        &self,
        context: &ToolContext,
        query: &str,
        #[param(default = 5)] top_k: usize,
    ) -> Result<ToolResult, ToolError> {
        let (chat, speaker, cause) =
            (context.conversation(), context.user_id(), self.cause(context).await?);
        let mut query =
            Query::new(query, top_k.clamp(1, MAX_HITS)).by(speaker.clone()).within(context);
        query.except = cause.as_ref().map(|it| it.position);
        let hits = self
            .0
            .search_among(chat, &query, |it| cause.as_ref().is_none_or(|cause| cause.id != it.id))
            .await?;
        let notes = Vec::from_iter(hits.iter().map(|hit| &hit.note));
        self.0.note_shown(chat, notes.clone()).await?;
        self.0.renew(&notes).await?;
        let found = Vec::from_iter(notes.into_iter().map(shown));
        let lines = Vec::from_iter(found.iter().map(|it| it.line())).join("\n");
        let mut result =
            ToolResult::new(if found.is_empty() { "Nothing was found." } else { &lines });
        result.foreign = found.iter().any(|it| it.is_foreign_to(speaker));
        Ok(result)
    }

    /// Erase memories of the speaker's, by their numbers or by words that they all hold.
    #[tool(fold = "memory", risky, alone, title(Texts::title_erase_memories))]
    async fn memory_forget(
        &self,
        context: &ToolContext,
        #[param(default)] ids: Vec<NoteId>,
        query: Option<String>,
    ) -> Result<ToolResult, ToolError> {
        let selection = match query.filter(|_| ids.is_empty()) {
            Some(words) => Selection::Words(words),
            None if ids.is_empty() => return Err(ToolError::new("give `ids` or `query`")),
            None => Selection::Ids(ids),
        };
        let (found, cause) =
            (self.0.select_for(context, &selection).await?, self.cause(context).await?);
        if found.iter().all(|it| Some(it) == cause.as_ref()) {
            return Err(ToolError::new(
                "the speaker has no such memory here; `memory_search` gives the numbers",
            ));
        }
        let mut forgetting = forgetting_for(Some(context.user_id()), &selection);
        forgetting.request.clone_from(&context.inbound().id);
        let agent = context.agent().clone();
        let erasure =
            self.0.erase_notes(&agent, context.conversation(), found, forgetting, cause).await?;
        let count = erasure.notes.len();
        // The rest waits for the end of this very turn.
        tokio::spawn(async move {
            let finish = async {
                erasure.finish().await?;
                Ok::<_, MemoryError>(agent.purge().await?)
            };
            if let Err(error) = finish.await {
                tracing::warn!("something that is forgotten is not erased yet: {error}");
            }
        });
        // A further request would show the model once more what is to go.
        Ok(ToolResult::new("Erased.").with_reply(forgotten(context, count)).ending_turn())
    }

    /// Turn this chat's new messages into facts now.
    #[tool(role = "admin", timeout_ms = 1_800_000)]
    async fn memory_distill(&self, context: &ToolContext) -> Result<String, ToolError> {
        let done = self.0.distil(context).await?;
        Ok(format!("Messages read: {}. Facts found: {}.", done.messages, done.facts))
    }
}

impl Memories {
    /// By their numbers, an admin can erase anyone's in this chat.
    async fn select_for(
        &self,
        context: &ToolContext,
        selection: &Selection,
    ) -> Result<Vec<Note>, MemoryError> {
        let mut found = self
            .select(context.agent(), context.conversation(), Some(context.user_id()), selection)
            .await?;
        if context.speaker().is_admin() && matches!(selection, Selection::Ids(_)) {
            found.extend(
                self.select(context.agent(), context.conversation(), None, selection).await?,
            );
        }
        Ok(found)
    }
}
