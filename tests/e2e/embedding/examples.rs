//! The examples that use an agent with no bot around it.

use crate::prelude::*;

#[tokio::test]
async fn each_example_prints_what_it_is_meant_to_show() {
    for (name, output) in [
        ("typed_answer", "Angry: cold tea\n"),
        ("state", "(add {\"item\":\"oolong\"})\nIt is in your basket.\n[\"oolong\"]\n"),
        ("approval", "approving refund {\"cents\":450}\nYou have your money back.\n"),
        ("scripts", "That is 600 cents.\n"),
        ("memory", "recalled: My cat is called Mochi.\nYour cat is Mochi.\n"),
    ] {
        let done = Home::of(example(name)).run(&[]).await;
        assert_eq!((done.code, done.out.as_str()), (0, output), "{name}: {}", done.err);
    }
}

#[tokio::test]
async fn a_programs_own_channel_gets_the_answer_after_a_crash() {
    let home = Home::of(example("crash_recovery"));
    let crashed = home.run(&["bot.db"]).await;
    assert_eq!((crashed.code, crashed.out.as_str(), crashed.err.as_str()), (1, "", ""));
    assert_eq!(home.does("bot.db").await, "I was interrupted. Please check the kettle.\n");
}
