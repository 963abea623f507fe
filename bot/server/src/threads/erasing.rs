//! Erases from the threads.

use std::sync::Arc;

use vicky_core::{
    Agent, ConversationId, StoreError, UserId, async_trait,
    forgetting::{Eraser, Forgetting, Said},
};

use super::{Item, Kind, Threads};
use crate::settings::CONSOLE_NAMESPACE;

/// Erases from what the console's chats and the test group show. It also works in a process that
/// serves no console.
pub struct ThreadEraser(pub(crate) Arc<Threads>);

/// Gives none if the item goes. `asker` is the person whose run it belongs to.
fn without(mut item: Item, asker: Option<&UserId>, forgetting: &Forgetting) -> Option<Item> {
    let (at_ms, id) = (item.time_ms(), item.run.clone().unwrap_or_else(|| item.id.to_string()));
    if item.kind == Kind::User {
        let user = item.user.as_deref().map(UserId::from);
        let said = Said { user: user.as_ref(), id: Some(&id), text: &item.text, at_ms };
        return (!forgetting.takes(said)).then_some(item);
    }
    if item.run.is_some() && forgetting.takes_answers_to(&id, asker) {
        return None;
    }
    if item.kind == Kind::Call {
        let mut arguments = item.arguments.to_string();
        if forgetting.remove_repeats(&mut arguments, at_ms, asker) {
            item.arguments = serde_json::Value::Null;
        }
    }
    let is_emptied =
        forgetting.remove_repeats(&mut item.text, at_ms, asker) && item.text.is_empty();
    (!is_emptied).then_some(item)
}

#[async_trait]
impl Eraser for ThreadEraser {
    async fn erase(
        &self,
        _: &Agent,
        chat: &ConversationId,
        forgetting: &Arc<Forgetting>,
    ) -> Result<(), StoreError> {
        if chat.namespace() != Some(CONSOLE_NAMESPACE) && !vicky_chat::is_test_chat(chat) {
            return Ok(());
        }
        let items = self.0.page(chat, None, usize::MAX).await?;
        let asker_of = |item: &Item| {
            let is_its_question = |other: &&Item| other.kind == Kind::User && other.run == item.run;
            items
                .iter()
                .filter(|_| item.run.is_some())
                .find(is_its_question)?
                .user
                .as_deref()
                .map(UserId::from)
        };
        for item in &items {
            match without(item.clone(), asker_of(item).as_ref(), forgetting) {
                None => self.0.remove(chat, item).await?,
                Some(rest) if rest != *item => self.0.write(chat, &rest).await?,
                Some(_) => {}
            }
        }
        Ok(())
    }
}
