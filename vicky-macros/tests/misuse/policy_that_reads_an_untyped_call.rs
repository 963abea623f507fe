use vicky_core::{testing::ScriptedModel, *};

fn main() {
    let _ = Agent::builder(ScriptedModel::default())
        .approval(|call| if call.foreign { Verdict::Ask } else { Verdict::Run });
}
