//! Requests to models, and what they cost.

pub(crate) mod apis;
mod budgets;
mod context;
mod random_walk;
mod refusals;
mod stand_ins;
