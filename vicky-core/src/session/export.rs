//! A session as a page. [`erasing`](super::erasing) reads this markup, also from earlier versions.

use html_escape::encode_text;

use super::{Session, Sessions};
use crate::{
    attachments::Excerpt,
    history::{History, Message, Record},
    identity::Role,
    language::Language,
    store::StoreError,
};

/// It forbids all but the style, should any markup ever get through.
const HEAD: &str = r#"<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 48rem; margin: auto; padding: 1rem }
section { margin: 1rem 0; padding: .5rem 1rem; border-left: 3px solid #8886 }
section.person { border-color: #38f; background: #38f1 }
h2, summary { margin: 0; font-size: .85rem; opacity: .75 }
p, pre { margin: .25rem 0; white-space: pre-wrap; overflow-wrap: anywhere }
</style>"#;

fn element(tag: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("<{tag}>{}</{tag}>", encode_text(text)) }
}

fn folded(title: &str, text: &str) -> String {
    format!("<details>{}{}</details>", element("summary", title), element("pre", text))
}

fn section(message: &Message, language: Language) -> String {
    let (class, title, body) = match message {
        Message::User(user) => {
            let (speaker, time) = (&user.speaker, user.sent_at.format("%Y-%m-%d %H:%M"));
            let title = |excerpt: &Excerpt| match excerpt.sender() {
                Some(sender) => format!("{} ({sender})", excerpt.name),
                None => excerpt.name.clone(),
            };
            let excerpts = user.excerpts.iter().map(|it| folded(&title(it), &it.text));
            let body = excerpts.chain([element("p", &user.text)]).collect();
            ("person", format!("{} ({}) · {time}", speaker.name, speaker.id), body)
        }
        Message::Assistant(step) => {
            let calls = step.calls.iter();
            let calls = calls.map(|it| {
                folded(&it.call.name, &format!("{}\n\n{}", it.call.arguments, it.outcome.text))
            });
            let title = match step.is_spoken || step.text.is_empty() {
                true => language.texts().export_model(),
                false => language.texts().export_model_not_sent(),
            };
            (
                "model",
                title.to_owned(),
                [element("p", &step.text)].into_iter().chain(calls).collect(),
            )
        }
        other => {
            let text = other.for_model().unwrap_or_default();
            ("program", String::new(), folded(language.texts().export_program(), &text))
        }
    };
    format!("<section class=\"{class}\">{}{body}</section>\n", element("h2", &title))
}

impl Sessions {
    /// One HTML page with the session's whole path, summarised turns included, as someone with
    /// `role` may see it.
    pub async fn export(
        &self,
        session: &Session,
        role: Role,
        language: Language,
    ) -> Result<String, StoreError> {
        let records = self.path(session).await?.into_iter().map(|(id, (_, record))| (id, record));
        let said = records.filter(|(_, record)| {
            matches!(
                record,
                Record::User(_)
                    | Record::Assistant { .. }
                    | Record::Outcome { .. }
                    | Record::Notice { .. }
            )
        });
        let messages =
            History::of(self.store.clone(), self.conversation.clone(), said).seen_by(role);
        let title =
            format!("{} · {}", self.conversation, session.name.as_ref().unwrap_or(&session.id));
        let sections: String = messages.iter().map(|it| section(it, language)).collect();
        Ok(format!(
            "<!doctype html>\n<html lang=\"{}\">\n{HEAD}\n{}\n{}\n{sections}</html>\n",
            language.texts().language_tag(),
            element("title", &title),
            element("h1", &title),
        ))
    }
}
