//! What is particular to QQ and its OneBot implementations.

mod accounts;
mod link;
mod tools;
