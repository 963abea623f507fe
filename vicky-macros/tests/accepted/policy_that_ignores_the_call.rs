use vicky_core::{testing::ScriptedModel, *};

fn main() {
    Agent::builder(ScriptedModel::default()).approval(|_| Verdict::Ask).build().unwrap();
}
