//! The adapter as a whole.

use std::{fmt, future::pending, sync::Arc, time::Duration};

use futures_util::future::{OptionFuture, join_all};
use serde_json::{Value, json};
use tokio::time::timeout;
use vicky_chat::{
    Adapter, Address, Capabilities, Delivery, DownloadError, EventSender, FileRef, GroupInfo,
    LinkProblem, Member, Message, Outgoing, Part, QQ, SendError, ToolServices, UnconfirmedSend,
};
use vicky_core::{ConversationId, StateStore, Tool, async_trait};

use crate::{
    client::Client,
    config::OneBotConfig,
    dial,
    error::ActionError,
    event::{id, read_member, text},
    forwards, history, listen, mutes,
    qq::{Implementation, number},
    receiving::{EventQueue, Translator},
    requests::Requests,
    segment, sending, tools,
};

/// A script's action waits this long for a link. That is within the time that `onLoad` has.
const LINK_TIMEOUT: Duration = Duration::from_secs(8);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(10);
const USUAL_BUSID: i64 = 102;

/// The adapter for QQ. Clones are the same adapter.
#[derive(Clone)]
pub struct OneBot {
    client: Arc<Client>,
    requests: Arc<Requests>,
}

impl OneBot {
    /// An adapter that has nowhere to connect to yet. `store` keeps friend and group requests.
    pub fn new(store: Arc<dyn StateStore>) -> Self {
        Self { client: Arc::default(), requests: Arc::new(Requests::new(store)) }
    }

    /// Replaces the settings. Only a new address, token or probe interval reconnects.
    pub fn configure(&self, config: OneBotConfig) {
        self.client.config.send_replace(Arc::new(config));
    }

    /// QQ's own tools, all in the group [`TOOL_GROUP`](crate::TOOL_GROUP).
    pub fn tools(&self, chats: ToolServices) -> Vec<Arc<dyn Tool>> {
        tools::all(Arc::clone(&self.client), Arc::clone(&self.requests), chats)
    }

    /// Runs any OneBot action, and gives its `data`. With several accounts, the one that serves
    /// the group or the person in `params` does it. Without a link, it waits a moment for one.
    pub async fn call(
        &self,
        chats: &ToolServices,
        action: &str,
        params: Value,
    ) -> Result<Value, ActionError> {
        let config = self.client.config();
        if !config.servers.is_empty() || config.listen.is_some() {
            timeout(LINK_TIMEOUT, self.client.accounts.wait_for_link(None)).await.ok();
        }
        let named = |key| params.get(key).and_then(id);
        let group = named("group_id").map(ConversationId::group);
        let chat = group.or_else(|| named("user_id").map(ConversationId::private));
        let account = chat.and_then(|chat| chats.account_serving(&chat));
        self.client.qq(account.as_deref())?.call(action, params).await
    }

    /// Keeps the links that the settings name.
    async fn keep_linked(&self, queue: &EventQueue) {
        let accounts = &self.client.accounts;
        let on_event = |event| queue.push(event, accounts);
        let mut changes = self.client.config.subscribe();
        loop {
            let config = self.client.config();
            accounts.problems.end_all();
            let dials = config.servers.iter().map(|server| {
                dial::keep_connected(server, config.probe_interval, accounts, &on_event)
            });
            let listener = OptionFuture::from(
                config.listen.map(|address| listen::listen(address, &config, accounts, &on_event)),
            );
            tokio::select! {
                _ = async { tokio::join!(join_all(dials), listener, pending::<()>()) } => {}
                () = async { drop(changes.wait_for(|new| !new.has_same_link(&config)).await) } => {}
            }
        }
    }

    async fn ask_about_group(&self, place: &Address, action: &str) -> Option<Value> {
        let qq = self.client.qq(Some(&place.account)).ok()?;
        qq.call(action, json!({ "group_id": number(&place.chat.id) })).await.ok()
    }

    async fn link_of_file(&self, from: &Address, file: &FileRef) -> Result<String, ActionError> {
        let chat = number(&from.chat.id);
        let (action, params) = if from.chat.is_group() {
            let busid = file.details.get("busid").and_then(Value::as_i64).unwrap_or(USUAL_BUSID);
            ("get_group_file_url", json!({ "group_id": chat, "file_id": file.id, "busid": busid }))
        } else {
            ("get_private_file_url", json!({ "user_id": chat, "file_id": file.id }))
        };
        let found = self.client.qq(Some(&from.account))?.call(action, params).await?;
        Ok(text(&found, "url").to_owned())
    }
}

#[async_trait]
impl Adapter for OneBot {
    fn platform(&self) -> &str {
        QQ
    }

    fn title(&self) -> &str {
        "QQ"
    }

    fn capabilities(&self) -> Capabilities {
        let config = self.client.config.borrow();
        Capabilities {
            max_chars: config.max_message_chars,
            merges_pieces: config.merge_long_messages,
            group_interval: config.send_interval,
            private_interval: config.send_interval,
            ..Capabilities::default()
        }
    }

    async fn run(&self, events: EventSender) {
        self.client.accounts.report_to(events.clone());
        let (queue, queued) = EventQueue::new();
        let translator = Translator { client: &self.client, requests: &self.requests, events };
        tokio::select! {
            biased;
            () = self.keep_linked(&queue) => {}
            never = translator.run(queued) => match never {},
        }
    }

    async fn send(&self, to: &Address, message: &Outgoing) -> Result<Option<String>, SendError> {
        sending::send(&self.client, to, message).await
    }

    async fn download(
        &self,
        from: &Address,
        file: &FileRef,
        max_bytes: usize,
    ) -> Result<Vec<u8>, DownloadError> {
        if file.details.get(segment::PICTURE).is_some() {
            let bytes = self.client.picture(&from.account, file, DOWNLOAD_TIMEOUT).await?;
            return if bytes.len() > max_bytes {
                Err(DownloadError::TooLarge(max_bytes))
            } else {
                Ok(bytes)
            };
        }
        if file.details.get(segment::VOICE).is_some() {
            let sound =
                self.client.voice(&from.account, file).await.filter(|it| it.len() <= max_bytes);
            return sound.ok_or_else(|| {
                DownloadError::Failed("the implementation did not convert it".to_owned())
            });
        }
        let url = match &file.url {
            Some(url) => url.clone(),
            None => {
                let link = self.link_of_file(from, file).await;
                link.map_err(|error| DownloadError::Failed(error.to_string()))?
            }
        };
        let hosts = self.client.config().hosts_of_received_media();
        Ok(self.client.downloads.fetch(&url, &hosts, max_bytes, DOWNLOAD_TIMEOUT).await?)
    }

    /// OneBot has no action for this. QQ serves each picture under its person's number.
    async fn avatar(&self, place: &Address) -> Option<FileRef> {
        let number = place.chat.id.parse::<u64>().ok()?;
        let url = Some(format!("https://q1.qlogo.cn/g?b=qq&nk={number}&s=640"));
        Some(FileRef { url, ..FileRef::default() })
    }

    async fn was_sent(&self, to: &Address, send: &UnconfirmedSend<'_>) -> Delivery {
        match self.client.qq(Some(&to.account)) {
            Ok(qq) => history::was_sent(&qq, &to.chat, send).await,
            Err(_) => Delivery::AskLater,
        }
    }

    async fn message(&self, from: &Address, id: &str) -> Option<Message> {
        let qq = self.client.qq(Some(&from.account)).ok()?;
        let (message, is_from_chat) = qq.message(id, &from.chat).await.ok()?;
        (is_from_chat == Some(true)).then_some(message)
    }

    async fn forwarded(&self, from: &Address, id: &str) -> Option<Vec<Message>> {
        forwards::read(&self.client.qq(Some(&from.account)).ok()?, id).await
    }

    async fn transcribe(&self, from: &Address, id: &str) -> Option<String> {
        let qq = self.client.qq(Some(&from.account)).ok()?;
        let action = match qq.implementation().await {
            Implementation::NapCat => "fetch_ptt_text",
            Implementation::LlOneBot => "voice_msg_to_text",
            Implementation::Lagrange | Implementation::GoCqhttp => return None,
        };
        let answer = qq.call(action, json!({ "message_id": number(id) })).await.ok()?;
        Some(text(&answer, "text").to_owned())
    }

    async fn group_name(&self, place: &Address) -> Option<String> {
        let group = self.ask_about_group(place, "get_group_info").await?;
        Some(text(&group, "group_name").to_owned())
    }

    async fn groups(&self, account: &str) -> Vec<GroupInfo> {
        let list = async { self.client.qq(Some(account))?.call("get_group_list", json!({})).await };
        let list = list.await.unwrap_or_default();
        let read = |group: &Value| {
            let name = text(group, "group_name").to_owned();
            Some(GroupInfo { id: id(group.get("group_id")?)?, name })
        };
        list.as_array().into_iter().flatten().filter_map(read).collect()
    }

    /// An account may have connected again before its old link was found dead.
    fn problems(&self) -> Vec<LinkProblem> {
        let accounts = &self.client.accounts;
        let is_back = |account: &str| accounts.link(Some(account)).is_some();
        let mut problems = accounts.problems.all();
        problems.retain(|problem| !problem.account.as_deref().is_some_and(is_back));
        problems
    }

    async fn member(&self, place: &Address, user: &str) -> Option<Member> {
        let qq =
            self.client.qq(Some(&place.account)).ok().filter(|_| user.parse::<u64>().is_ok())?;
        let member = if place.chat.is_group() {
            qq.member(&place.chat.id, user).await
        } else if user == place.account {
            qq.call("get_login_info", json!({})).await
        } else {
            return None;
        };
        read_member(&member.ok()?)
    }

    async fn members(&self, place: &Address) -> Vec<Member> {
        let list = self.ask_about_group(place, "get_group_member_list").await.unwrap_or_default();
        list.as_array().into_iter().flatten().filter_map(read_member).collect()
    }

    async fn recall(&self, place: &Address, id: &str) -> Result<(), String> {
        let params = serde_json::json!({ "message_id": crate::qq::number(id) });
        let recall =
            async { self.client.qq(Some(&place.account))?.call("delete_msg", params).await };
        recall.await.map(drop).map_err(|error| error.to_string())
    }

    async fn is_muted(&self, place: &Address) -> Option<bool> {
        mutes::is_muted(&self.client.qq(Some(&place.account)).ok()?, place).await
    }

    fn read_stored_parts(&self, parts: Value) -> Vec<Part> {
        segment::read_stored(parts)
    }
}

impl fmt::Debug for OneBot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OneBot").field("config", &self.client.config()).finish_non_exhaustive()
    }
}
