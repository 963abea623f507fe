//! Every message is answered once and in order, whatever fails.

mod crashes;
mod nodes;
mod ordering;
mod outages;
