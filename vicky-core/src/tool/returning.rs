//! Converts what a `#[tool]` function returns.
//!
//! `Result`, `Image` and `Content` are all `Serialize`, so one trait cannot tell them from a plain
//! value. Method lookup can: it tries inherent methods before those of traits, and a receiver with
//! more references before one with fewer. The macro knows the concrete types, so it calls these
//! methods by name, and the compiler picks the most specific.

use std::{convert::Infallible, error::Error, fmt::Display, ops::Deref};

use serde::Serialize;
use serde_json::Value;

use crate::{
    attachments::Image,
    content::{Content, Segment},
    text::causes,
    tool::{IntoToolResult, ToolError, ToolResult},
};

/// A function's return value, or a parameter's default.
#[derive(Debug)]
pub struct Returned<T>(pub T);

impl<T, E> Returned<Result<T, E>> {
    /// Gives the `Result` as it is.
    pub fn into_result(self) -> Result<T, E> {
        self.0
    }
}

impl<T: HasPictures> Returned<T> {
    /// Converts a value whose pictures the model is to see.
    pub fn convert(self) -> Result<ToolResult, ToolError> {
        let mut result = ToolResult::default();
        self.0.add_to(&mut result)?;
        Ok(result)
    }
}

impl<T: Serialize> Returned<T> {
    /// The value as JSON.
    pub fn as_json(&self) -> Option<Value> {
        serde_json::to_value(&self.0).ok()
    }
}

/// The methods of [`Returned`] for all other values.
pub trait PlainValue<T> {
    /// Counts the value as a success.
    fn into_result(self) -> Result<T, Infallible>;

    /// Gives none, because the value cannot be written as JSON.
    fn as_json(&self) -> Option<Value> {
        None
    }

    /// Converts the value into text.
    fn convert(self) -> Result<ToolResult, ToolError>
    where
        T: IntoToolResult;
}

impl<T> PlainValue<T> for Returned<T> {
    fn into_result(self) -> Result<T, Infallible> {
        Ok(self.0)
    }

    fn convert(self) -> Result<ToolResult, ToolError>
    where
        T: IntoToolResult,
    {
        self.0.into_tool_result()
    }
}

/// A value that may hold pictures, which JSON would lose.
pub trait HasPictures {
    /// Adds its text and its pictures.
    fn add_to(self, result: &mut ToolResult) -> Result<(), ToolError>;
}

impl HasPictures for Image {
    fn add_to(self, result: &mut ToolResult) -> Result<(), ToolError> {
        result.to_agent += &format!("[image: {}]", self.reference);
        result.images.push(self);
        Ok(())
    }
}

impl HasPictures for Segment {
    fn add_to(self, result: &mut ToolResult) -> Result<(), ToolError> {
        match self {
            Self::ImageData(base64) => {
                let number = (result.images.len() + 1).to_string();
                return Image::from_base64(number, &base64).map_err(ToolError::new)?.add_to(result);
            }
            Self::ImageUrl(url) => result.to_agent += &format!("[image: {url}]"),
            other => result.to_agent += &Content::from(vec![other]).to_string(),
        }
        Ok(())
    }
}

impl HasPictures for Content {
    fn add_to(self, result: &mut ToolResult) -> Result<(), ToolError> {
        self.segments().to_vec().add_to(result)
    }
}

impl<T: HasPictures> HasPictures for Vec<T> {
    fn add_to(self, result: &mut ToolResult) -> Result<(), ToolError> {
        self.into_iter().try_for_each(|item| item.add_to(result))
    }
}

impl<T: HasPictures> HasPictures for Option<T> {
    fn add_to(self, result: &mut ToolResult) -> Result<(), ToolError> {
        self.map_or(Ok(()), |value| value.add_to(result))
    }
}

/// A function's error. The macro calls `(&&&Failure(error)).describe()`.
#[derive(Debug)]
pub struct Failure<E>(pub E);

/// Describes an [`Error`].
pub trait WithCauses {
    /// The error's message, followed by those of its causes.
    fn describe(&self) -> ToolError;
}

impl<E: Error> WithCauses for &&Failure<E> {
    fn describe(&self) -> ToolError {
        ToolError::new(causes(&self.0))
    }
}

/// Describes what only points to an [`Error`], as `Box<dyn Error>` and `anyhow::Error` do.
pub trait WithBoxedCauses {
    /// The error's message, followed by those of its causes.
    fn describe(&self) -> ToolError;
}

impl<E: Deref<Target: Error>> WithBoxedCauses for &Failure<E> {
    fn describe(&self) -> ToolError {
        ToolError::new(causes(&*self.0))
    }
}

/// Describes any other error, such as a `String`.
pub trait WithoutCauses<E> {
    /// The error's message.
    fn describe(&self) -> ToolError
    where
        E: Display;
}

impl<E> WithoutCauses<E> for Failure<E> {
    fn describe(&self) -> ToolError
    where
        E: Display,
    {
        ToolError::new(&self.0)
    }
}
