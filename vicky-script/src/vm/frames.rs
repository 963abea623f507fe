//! How inputs and steps travel between processes: a length of four bytes, and then MessagePack.

use std::io;

use serde::{Serialize, de::DeserializeOwned};

/// A frame with no content, which the reader skips.
pub(super) const EMPTY: [u8; 4] = [0; 4];
/// More than any value that may leave a script has, with its envelope.
const MAX_DEPTH: usize = 128;

pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = EMPTY.to_vec();
    rmp_serde::encode::write_named(&mut frame, message).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - EMPTY.len()).map_err(io::Error::other)?;
    frame.splice(..EMPTY.len(), length.to_be_bytes());
    Ok(frame)
}

/// `content` is what follows the length.
pub(super) fn decode<T: DeserializeOwned>(content: &[u8]) -> io::Result<T> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(content);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader).map_err(io::Error::other)
}
