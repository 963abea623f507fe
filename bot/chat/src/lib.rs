//! What all chat platforms share. An [`Adapter`] adds the protocol of one platform.
//!
//! Its items serve the `vicky` program alone, which pins this version.
#![doc(hidden)]

mod adapter;
mod events;
mod message;

pub use adapter::{
    Adapter, Capabilities, Delivery, DownloadError, Outgoing, SendError, UnconfirmedSend,
};
pub use events::{Event, EventHandler, EventSender, Incoming, NotStored, Receipt};
pub use message::{Address, Chat, ChatKind, FileRef, Message, Part};
