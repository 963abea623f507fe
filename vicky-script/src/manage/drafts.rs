//! What a draft must pass before anyone is asked to approve it, and what they are then shown.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::{Value, json};
use vicky_core::{ConversationId, ToolError};

use super::{Desk, refusal};
use crate::{
    Permissions, Source,
    apart::describe_apart,
    host::{Manifest, Offer},
    script_of, transcript,
};

const MAX_TESTED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(7);

/// The transcript with which each of the latest drafts was tested, by the draft's fingerprint. A draft
/// that has failed its test must not go live because the next call leaves the test out.
pub(super) struct Tested(Mutex<LruCache<String, String>>);

impl Default for Tested {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_TESTED)))
    }
}

impl Tested {
    pub(super) fn remember(&self, draft: &Source, transcript: &str) {
        self.0.lock().put(draft.fingerprint(), transcript.to_owned());
    }

    pub(super) fn transcript_of(&self, draft: &Source) -> Option<String> {
        self.0.lock().get(&draft.fingerprint()).cloned()
    }
}

impl Desk<'_> {
    /// Whether an admin has handed the draft in through a route of the HTTP API, with no message and
    /// no model. Only they read what comes of it, so it may see the script's settings.
    pub(super) fn is_from_editor(&self) -> bool {
        let inbound = self.context.inbound();
        inbound.conversation.namespace().is_some()
            && inbound.text.is_empty()
            && !self.context.is_from_model()
    }

    /// Refuses a draft whose author has not seen what it would replace.
    pub(super) fn check_base(&self) -> Result<(), ToolError> {
        let current = || self.source().map(Source::fingerprint).unwrap_or_default();
        match &self.given.replaces {
            Some(base) if *base != current() => {
                Err(refusal(self.texts().script_changed_meanwhile()))
            }
            _ => Ok(()),
        }
    }

    /// The draft as it would be with the permissions that it declares, and all that it declares.
    pub(super) async fn described_draft(&self) -> Result<(Source, Manifest), ToolError> {
        let draft = self.draft()?;
        let sends = draft.files().any(|(_, text)| {
            ["sendGroupMessage(", "sendMessage(", "vicky.send("]
                .iter()
                .any(|call| text.contains(call))
        });
        let manifest = describe_apart(&self.host, draft.clone(), self.is_from_editor())
            .await
            .map_err(|error| self.not_saved(&error))?;
        // Otherwise it would load, and fail only when its timer fires and nobody is looking.
        if sends && !manifest.permissions.send {
            return Err(refusal(self.texts().script_needs_send()));
        }
        self.check_names(&manifest)?;
        Ok((draft.untrusted(manifest.permissions.clone()), manifest))
    }

    /// Nobody should be asked to approve a script that cannot load because another has its names.
    pub(super) fn check_names(&self, manifest: &Manifest) -> Result<(), ToolError> {
        let (registry, script) = (self.host.agent.registry(), self.name()?);
        for offer in &manifest.offers {
            let Offer::Tool(_, spec) = offer else { continue };
            let mut taken = [&spec.name].into_iter().chain(&spec.aliases).filter_map(|name| {
                let holder = registry.get(spec.kind, name)?;
                let yields = holder.spare_aliases.contains(&name.as_str());
                (script_of(&holder) != Some(script) && !yields).then_some(name)
            });
            if let Some(taken) = taken.next() {
                return Err(self.not_saved_for(self.texts().script_offer_taken(taken)));
            }
        }
        Ok(())
    }

    /// Plays the draft's transcript in a copy that has no effects. If the model has given none, it is the
    /// one that the script has. With no such either, each command and tool is tried once.
    pub(super) async fn test_draft(
        &self,
        draft: &Source,
        manifest: &Manifest,
        tested: &Tested,
    ) -> Result<(), ToolError> {
        self.given.transcript.iter().for_each(|transcript| tested.remember(draft, transcript));
        let fault = match tested.transcript_of(draft) {
            Some(transcript) => self
                .play(self.directory, Some(draft.clone()), &transcript)
                .await
                .err()
                .map(|it| it.to_string()),
            None if self.context.is_from_model()
                && let Ok(saved) = self.saved_transcript().await =>
            {
                let fault = self.play(self.directory, Some(draft.clone()), &saved).await.err();
                fault
                    .inspect(|_| self.context.note_foreign_text())
                    .map(|it| format!("{it}\n{}", self.texts().script_fails_saved_transcript()))
            }
            None if self.context.is_from_model() => {
                transcript::try_out(&self.host, self.directory, draft.clone(), &manifest.offers)
                    .await
                    .map_err(refusal)?
            }
            None => None,
        };
        fault.map_or(Ok(()), |fault| Err(self.not_saved_for(fault)))
    }

    /// In a group on a chat platform, sends the model's draft to the admin in private, and gives what
    /// the group is shown in its place. A source is long, and may hold keys.
    pub(super) fn send_in_private(
        &self,
        draft: &Source,
        manifest: &Manifest,
    ) -> Result<Option<Value>, ToolError> {
        let (chat, services) = (self.context.conversation(), &self.host.services);
        let is_on_platform =
            services.chats.as_ref().is_some_and(|chats| chats.platform(chat).is_some());
        let is_public = self.context.is_from_model() && chat.group_id().is_some() && is_on_platform;
        let Some(messenger) = services.messenger.as_ref().filter(|_| is_public) else {
            return Ok(None);
        };
        let (file, admin) =
            (draft.entry(), ConversationId::private(self.context.user_id().as_str()));
        let text = format!("{}\n{}", self.texts().script_source_of(chat, file), draft.entry_text());
        messenger
            .send(&admin, text.into())
            .map_err(|error| refusal(self.texts().script_source_not_sent(error)))?;
        Ok(Some(self.summary(file, manifest, self.texts().script_source_in_private())))
    }

    /// The fields of a request for approval. New permissions are not among them, as its question lists those.
    pub(super) fn summary(&self, file: &str, manifest: &Manifest, source: &str) -> Value {
        let offers = Vec::from_iter(manifest.offers.iter().map(|offer| match offer {
            Offer::Hears(_, _, pattern) => format!("{offer} {pattern}"),
            other => other.to_string(),
        }))
        .join(", ");
        let mut summary = json!({
            "name": file,
            "offers": if offers.is_empty() { self.texts().script_offers_nothing() } else { &offers },
            "source": source,
        });
        let permissions = &manifest.permissions;
        if self.new_permissions(permissions).as_ref() != Some(permissions) {
            let words = permissions.in_words(self.texts()).join("\n");
            let words =
                if words.is_empty() { self.texts().script_no_permissions() } else { &words };
            summary
                .as_object_mut()
                .map(|fields| fields.insert("permissions".to_owned(), words.into()));
        }
        summary
    }

    fn granted(&self) -> Option<&Permissions> {
        self.source().ok().and_then(Source::granted)
    }

    fn new_permissions(&self, wanted: &Permissions) -> Option<Permissions> {
        wanted.beyond(self.granted().unwrap_or(&Permissions::default()))
    }

    /// One line for each thing that the script would newly get, and that an admin must always confirm.
    pub(super) fn questions(&self, wanted: &Permissions) -> Result<Vec<String>, ToolError> {
        let texts = self.texts();
        let new = self.new_permissions(wanted).map(|new| new.in_words(texts)).unwrap_or_default();
        let mut questions =
            Vec::from_iter(new.iter().map(|it| format!("{}{it}", texts.permission_new())));
        // The settings may hold keys, and so far only the operator's own code has had them.
        if self.granted().is_none() && self.host.settings(self.name()?).config != json!({}) {
            questions.push(texts.permission_settings().to_owned());
        }
        Ok(questions)
    }
}
