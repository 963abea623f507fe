//! Has the program decide on a risky call.
#![allow(clippy::print_stdout)]

use vicky_core::{
    Agent, Answer, AskError, Verdict, serde_json::json, testing::ScriptedModel, tool,
};

/// Pay money back to the customer.
#[tool(risky)]
async fn refund(cents: u32) -> String {
    format!("paid back {cents} cents")
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // For a real model, use `HttpProvider`.
    let model = ScriptedModel::new([
        Answer::default().with_call("refund", json!({ "cents": 450 })),
        Answer::text("You have your money back."),
    ]);
    let agent = Agent::builder(model).tool(refund_tool()).approval(|_| Verdict::Ask).build()?;

    let mut outcome = agent.ask("My tea was cold. I want a refund.").await;
    while let Err(AskError::NeedsApproval(calls)) = &outcome {
        // A real program would show these to a person, and might call `agent.decline`.
        for call in calls {
            println!("approving {} {}", call.tool, call.arguments);
        }
        let Some(call) = calls.first() else { break };
        outcome = agent.approve(call).await;
    }
    println!("{}", outcome?);
    Ok(())
}
