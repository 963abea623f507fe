//! Takes the place of `sandbox.rs` on systems for which there is no filter.

/// Does nothing: the engine alone keeps a script inside its process.
pub(super) fn enter() -> Result<(), std::convert::Infallible> {
    Ok(())
}
