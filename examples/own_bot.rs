//! The whole bot, with a tool, state, a group of tools, a hook and a function for scripts.
//!
//! `cargo run --example own_bot -- ask '/tool order {"id": 7}'` calls the tool with no model.

use std::{
    collections::HashMap,
    process::ExitCode,
    sync::atomic::{AtomicU32, Ordering},
};

use vicky::{
    Content, Decision, HookPoint, Hooks, State, ToolContext, ToolResult, async_trait,
    script::host_function, tool, tool_group,
};

/// The state of each order, by its number.
struct Orders(HashMap<u32, &'static str>);

impl Orders {
    fn state_of(&self, id: u32) -> Result<&'static str, String> {
        self.0.get(&id).copied().ok_or_else(|| format!("there is no order {id}"))
    }
}

/// Look up an order, and tell the person where it is.
#[tool]
async fn order(ctx: &ToolContext, orders: State<Orders>, id: u32) -> Result<ToolResult, String> {
    let state = orders.state_of(id)?;
    let reply = format!("{}, order {id} is {state}.", ctx.user_id());
    Ok(ToolResult::new(state).with_reply(reply).ending_turn())
}

/// Scripts call this as `vicky.host.orderState(7)`.
#[host_function(name = "orderState")]
async fn order_state(orders: State<Orders>, id: u32) -> Result<&'static str, String> {
    orders.state_of(id)
}

#[derive(Default)]
struct Queue {
    tickets: AtomicU32,
}

#[tool_group(name = "queue")]
impl Queue {
    /// Draw a ticket for the service desk.
    #[tool]
    async fn draw_ticket(&self) -> u32 {
        self.tickets.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// Keeps the shop's purchase prices out of the chat.
struct Discretion;

#[async_trait]
impl Hooks for Discretion {
    fn wants(&self, point: HookPoint) -> bool {
        point == HookPoint::BeforeSend
    }

    async fn before_send(&self, _: &ToolContext, content: &Content) -> Decision<Content> {
        if content.to_string().contains("purchase price") {
            Decision::Change("That is between us and our suppliers.".into())
        } else {
            Decision::Keep
        }
    }
}

fn main() -> ExitCode {
    vicky::main_with(async |bot| {
        // This is also the place to connect to a database.
        let orders = Orders(HashMap::from([(7, "on its way")]));
        Ok(bot
            .with_state(orders)
            .group(Queue::default())
            .hooks(Discretion)
            .host_function(order_state_function()))
    })
}
