//! Loads a script as a tool, and lets the script call a typed function of the program's.
#![allow(clippy::print_stdout)]

use vicky_core::{Agent, Answer, serde_json::json, testing::ScriptedModel};
use vicky_script::{Scripts, Source, host_function};

/// The price of some cups of tea, in cents.
#[host_function]
fn price(#[param(default = 1)] cups: u8) -> u32 {
    300 * u32::from(cups)
}

const SCRIPT: &str = r#"
vicky.tool({
  name: "quote",
  description: "Tell the customer what some cups of tea cost.",
  parameters: { type: "object", properties: { cups: { type: "integer" } } },
  async execute(ctx, { cups }) {
    const cents = await vicky.host.price(cups);
    return { toAgent: "told them", userReply: `That is ${cents} cents.`, endTurn: true };
  },
});
"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // For a real model, use `HttpProvider`.
    let model = ScriptedModel::new([Answer::default().with_call("quote", json!({ "cups": 2 }))]);
    let agent = Agent::builder(model).build()?;
    let scripts = Scripts::builder(&agent).host_function(price_function()).build();
    // `Folder::watch` loads a whole directory, and follows each save.
    scripts.load(Source::new("quote.js", SCRIPT)?).await?;

    println!("{}", agent.ask("How much are two cups?").await?);
    scripts.shutdown().await;
    Ok(())
}
