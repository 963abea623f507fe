//! Messages on their way out: for each chat in order, one at a time, and paced.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::{
    time::timeout,
    time::{Instant, sleep_until, timeout_at},
};
use vicky_core::{
    Content, ConversationId, Inbound, Segment, SendError, Speaker, coordination::Duty,
};

use crate::{
    ActionError,
    chat_log::{Logged, Source},
    event::id,
    hub::Hub,
    qq::{Qq, number},
    segment,
    split::split,
    upload::upload_time,
};

const MAX_PER_CHAT: usize = 1024;
const MAX_BYTES: usize = 64 << 20;
/// What a waiting message costs beyond its text.
const BYTES_PER_MESSAGE: usize = 256;
/// By then the talk has moved on.
const MAX_WAIT: Duration = Duration::from_secs(120);
/// An answer with no link goes to a node that has one.
const PASS_ON_AFTER: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Outbox(Mutex<Waiting>);

/// A chat is in here for as long as a task is sending to it.
#[derive(Default)]
struct Waiting {
    chats: HashMap<ConversationId, VecDeque<Letter>>,
    bytes: usize,
}

type Receipt = Box<dyn FnOnce(Result<(), ActionError>) + Send>;

pub(crate) struct Letter {
    content: Content,
    /// Segments to send as they are, of which `content` is only the description.
    pub(crate) verbatim: Option<Value>,
    /// The group through which a temporary chat is to be opened.
    pub(crate) via_group: Option<String>,
    /// Only the account that was spoken to may answer: another may not even know the chat.
    account: Option<String>,
    expiry: Instant,
    weight: usize,
    receipt: Option<Receipt>,
    /// The job that it answers.
    duty: Option<Arc<Duty>>,
}

impl Letter {
    pub(crate) fn new(content: Content) -> Self {
        let expiry = Instant::now() + MAX_WAIT;
        Self {
            content,
            verbatim: None,
            via_group: None,
            account: None,
            expiry,
            weight: 0,
            receipt: None,
            duty: None,
        }
    }

    /// An empty `account` stands for whichever serves the chat.
    pub(crate) fn from(self, account: &str) -> Self {
        Self { account: Some(account.to_owned()).filter(|it| !it.is_empty()), ..self }
    }

    /// The job ends just before the sending, so that no restart and no other node sends it again.
    pub(crate) fn concluding(self, duty: Option<Arc<Duty>>) -> Self {
        Self { duty, ..self }
    }

    pub(crate) fn then(
        self,
        receipt: impl FnOnce(Result<(), ActionError>) + Send + 'static,
    ) -> Self {
        Self { receipt: Some(Box::new(receipt)), ..self }
    }

    fn weigh(&self) -> usize {
        let bytes = self.content.segments().iter().map(|segment| match segment {
            Segment::Text(it) | Segment::ImageData(it) | Segment::ImageUrl(it) => it.len(),
            Segment::Mention(it) | Segment::Emoji(it) | Segment::Quote(it) => it.len(),
            Segment::File { data, .. } => data.len(),
            _ => 0,
        });
        BYTES_PER_MESSAGE
            + bytes.sum::<usize>()
            + self.verbatim.as_ref().map_or(0, segment::bytes_in)
    }
}

impl Hub {
    pub(crate) fn post(
        self: &Arc<Self>,
        chat: &ConversationId,
        mut letter: Letter,
    ) -> Result<(), SendError> {
        if letter.content.is_blank() {
            return Ok(());
        }
        letter.weight = letter.weigh();
        let mut waiting = self.outbox.0.lock();
        let bytes = waiting.bytes + letter.weight;
        if bytes > MAX_BYTES || waiting.chats.get(chat).is_some_and(|it| it.len() >= MAX_PER_CHAT) {
            return Err(SendError::Full(chat.clone()));
        }
        waiting.bytes = bytes;
        let queue = waiting.chats.entry(chat.clone());
        if let Entry::Vacant(_) = queue {
            self.tasks.spawn(
                Courier { hub: Arc::clone(self), chat: chat.clone(), not_before: None }.run(),
            );
        }
        queue.or_default().push_back(letter);
        Ok(())
    }
}

/// Sends to one chat until nothing is left.
struct Courier {
    hub: Arc<Hub>,
    chat: ConversationId,
    not_before: Option<Instant>,
}

impl Courier {
    async fn run(mut self) {
        while let Some(mut letter) = self.next().await {
            // QQ may have it although no response came, so it is never sent twice.
            let outcome = self.deliver(&mut letter).await;
            if let Err(error) = &outcome {
                tracing::warn!("sending to {}: {error}", self.chat);
            }
            letter.receipt.into_iter().for_each(|receipt| receipt(outcome.clone()));
        }
    }

    async fn pause(&mut self) {
        if let Some(moment) = self.not_before.take() {
            sleep_until(moment).await;
        }
    }

    async fn next(&mut self) -> Option<Letter> {
        self.pause().await;
        let mut waiting = self.hub.outbox.0.lock();
        let next = waiting.chats.get_mut(&self.chat)?.pop_front();
        match &next {
            Some(letter) => waiting.bytes -= letter.weight,
            None => drop(waiting.chats.remove(&self.chat)),
        }
        next
    }

    async fn deliver(&mut self, letter: &mut Letter) -> Result<(), ActionError> {
        if Instant::now() >= letter.expiry {
            // It may have waited behind an outage of the database, and is still stored.
            letter.duty.iter().for_each(|it| it.let_go());
            return Err(ActionError::Expired(MAX_WAIT));
        }
        let config = self.hub.config();
        letter.account = letter.account.take().or_else(|| self.hub.accounts.serving(&self.chat));
        if let Some(duty) = letter.duty.take() {
            let account = letter.account.as_deref();
            while timeout(PASS_ON_AFTER, self.hub.accounts.wait_for_link(account)).await.is_err() {
                if duty.pass_on(&crate::sharing::route_of(account.unwrap_or_default())).await {
                    return Err(ActionError::HandedOver);
                }
                if Instant::now() >= letter.expiry {
                    duty.let_go();
                    return Err(ActionError::Offline);
                }
            }
            if !duty.conclude().await {
                return Err(ActionError::HandedOver);
            }
        }
        if let Some(segments) = letter.verbatim.take() {
            return self.send(letter, "msg", segments, letter.content.to_string()).await;
        }
        if let [Segment::File { name, data, .. }] = letter.content.segments() {
            let fields = json!({ "name": name, "file": format!("base64://{data}") });
            return self.send(letter, "file", fields, letter.content.to_string()).await;
        }
        let pieces = split(&letter.content, config.max_message_chars);
        // Inside a merged message, a mention reaches nobody.
        let is_plain = letter.content.segments().iter().all(|it| matches!(it, Segment::Text(_)));
        if pieces.len() > 1
            && is_plain
            && config.merge_long_messages
            && letter.via_group.is_none()
            && let Some(account) = &letter.account
        {
            let nodes = segment::write_nodes(&pieces, account);
            match self.send(letter, "forward_msg", nodes, letter.content.to_string()).await {
                Err(error) if error.is_certain() => {
                    tracing::info!("a merged message to {} {error}; sending its pieces", self.chat)
                }
                outcome => return outcome,
            }
        }
        let mut outcome = Ok(());
        for piece in &pieces {
            outcome = outcome
                .and(self.send(letter, "msg", segment::write(piece), piece.to_string()).await);
        }
        outcome
    }

    /// A large upload can take longer than a message may wait, and must not cost those behind it.
    fn extend_waits(&self, time: Duration) {
        if !time.is_zero()
            && let Some(waiting) = self.hub.outbox.0.lock().chats.get_mut(&self.chat)
        {
            waiting.iter_mut().for_each(|letter| letter.expiry += time);
        }
    }

    /// One action. `text` is what the chat's log keeps of it.
    fn send<'a>(
        &'a mut self,
        letter: &Letter,
        kind: &str,
        body: Value,
        text: String,
    ) -> impl Future<Output = Result<(), ActionError>> + use<'a> {
        let (place, id_key) = if self.chat.group_id().is_some() {
            ("group", "group_id")
        } else {
            ("private", "user_id")
        };
        let (verb, mut params) = match (kind, body) {
            ("file", Value::Object(fields)) => ("upload", fields),
            ("msg", body) => ("send", Map::from_iter([("message".to_owned(), body)])),
            (_, body) => ("send", Map::from_iter([("messages".to_owned(), body)])),
        };
        params.insert(id_key.to_owned(), number(self.chat.key()));
        params.extend(letter.via_group.as_deref().map(|it| ("group_id".to_owned(), number(it))));
        let (action, params) = (format!("{verb}_{place}_{kind}"), Value::from(params));
        let (account, expiry) = (letter.account.clone(), letter.expiry);
        async move {
            self.pause().await;
            let config = self.hub.config();
            let (account, outcome) = loop {
                let link =
                    timeout_at(expiry, self.hub.accounts.wait_for_link(account.as_deref())).await;
                let (account, link) = link.map_err(|_| ActionError::Offline)?;
                let (qq, start) = (Qq::new(account, link, config.action_timeout), Instant::now());
                let outcome = qq.send(&action, &params).await;
                self.extend_waits(start.elapsed().min(upload_time(&params)));
                match outcome {
                    Err(ActionError::Offline) => {}
                    outcome => break (qq.account, outcome),
                }
            };
            self.not_before =
                (!config.send_interval.is_zero()).then(|| Instant::now() + config.send_interval);
            let speaker = Speaker::member(account.as_str()).named(segment::OWN_NAME);
            let mut own = Inbound::new(self.chat.clone(), speaker, text).at(config.timezone.now());
            own.id = outcome?.get("message_id").and_then(id);
            self.hub.log.add(Logged::new(own, account, Source::Own, Vec::new()));
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{SinkExt, StreamExt};
    use tokio_tungstenite::{
        WebSocketStream,
        tungstenite::{Message, protocol::Role},
    };
    use vicky_core::InMemoryStore;

    use super::*;
    use crate::{OneBotConfig, link::Link};

    /// Sends a file of 3 MiB, for which NapCat waits 22 s, and then a text. The peer responds to the
    /// upload after `delay`. Gives both outcomes.
    async fn upload_and_text(timeout: u64, delay: u64) -> [Result<(), ActionError>; 2] {
        let config =
            OneBotConfig { action_timeout: Duration::from_secs(timeout), ..Default::default() };
        let hub = Arc::new(Hub::new(config, Arc::new(InMemoryStore::default())));
        let ((ours, theirs), (link, unsent)) = (tokio::io::duplex(1 << 20), Link::new());
        let link = Arc::new(link);
        let _online = hub.accounts.add("1".to_owned(), &link);
        let ours = WebSocketStream::from_raw_socket(ours, Role::Client, None).await;
        let mut theirs = WebSocketStream::from_raw_socket(theirs, Role::Server, None).await;
        tokio::spawn(async move { link.carry(ours, unsent, None, drop).await });
        tokio::spawn(async move {
            while let Some(Ok(frame)) = theirs.next().await {
                let request: Value = serde_json::from_slice(&frame.into_data()).unwrap();
                if request["action"] == "upload_group_file" {
                    tokio::time::sleep(Duration::from_secs(delay)).await;
                }
                let data = json!({ "file_path": "/a" });
                let response = json!({ "status": "ok", "data": data, "echo": request["echo"] });
                theirs.send(Message::text(response.to_string())).await.unwrap();
            }
        });
        let file = Content::from(vec![Segment::file("a.zip", "AAAA".repeat(1 << 20))]);
        let [file, text] = [file, "done".into()].map(|content| {
            let (receipt, outcome) = tokio::sync::oneshot::channel();
            let letter = Letter::new(content).then(|it| drop(receipt.send(it)));
            hub.post(&ConversationId::group("300"), letter).unwrap();
            outcome
        });
        [file.await.unwrap(), text.await.unwrap()]
    }

    #[tokio::test(start_paused = true)]
    async fn an_upload_gets_time_by_its_size() {
        assert_eq!(upload_and_text(10, 21).await, [Ok(()), Ok(())]);
        let timeout = ActionError::Timeout(Duration::from_secs(22));
        assert_eq!(upload_and_text(10, 23).await, [Err(timeout), Ok(())]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_message_does_not_expire_while_an_upload_is_ahead_of_it() {
        assert_eq!(upload_and_text(115, MAX_WAIT.as_secs() + 5).await, [Ok(()), Ok(())]);
    }
}
