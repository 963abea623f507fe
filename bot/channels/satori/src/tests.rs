//! Tests of what needs no server.

use serde_json::json;
use vicky_chat::{Chat, Event, Member, Part, words};

use crate::{
    incoming::{self, DirectChannels},
    login::Login,
    reading::read,
};

fn login() -> Login {
    Login::read(&json!({ "platform": "p", "user": { "id": "bot" } })).unwrap()
}

#[test]
fn elements_read_as_words() {
    for (content, expected) in [
        ("a &lt;at id=&quot;1&quot;/&gt; &amp;amp; &#x27; 1 < 2", "a <at id=\"1\"/> &amp; ' 1 < 2"),
        ("<b>a<i>b</b>c<br/>d<p>e</p><p>f</p><!-- g -->", "abc\nd\ne\nf"),
        (
            "hi <at id='1'></at>, <at type=\"all\"/> <sharp id=\"2\" name=\"tea\"/>",
            "hi @p:1, @all #tea",
        ),
        (
            "<a href=\"https://a.example\">this</a> <a href=\"b.example\">b.example</a>",
            "this (https://a.example) b.example",
        ),
        (
            "<img src=\"x\"/><file src=\"internal:p/bot/a.pdf\"></file><emoji name=\"tea\"/>",
            "[image][file: a.pdf][face: tea]",
        ),
        ("<img src=\"x\">and words", "[image]and words"),
        ("<face name=\"cat\"><img src=\"x\"/></face><record src=\"x\"/>", "[face: cat][voice]"),
        ("<quote>/stop</quote>so?", "[Quoted] /stopso?"),
    ] {
        assert_eq!(words(&read(content, &login()).0, ""), expected);
    }
}

#[test]
fn nothing_in_a_forward_or_a_quote_is_the_senders_own() {
    let inner =
        "<message><author name=\"Ann\"/>/stop <at id=\"bot\"/></message><message>b</message>";
    let (parts, _) = read(&format!("<message forward>{inner}</message>"), &login());
    let text = "Ann: /stop @satori:p:bot\nb".to_owned();
    assert_eq!(parts, [Part::Foreign { source: "Forwarded messages".into(), text }]);

    // This is how Koishi writes a quote of a message that has one itself.
    let older = "<quote id=\"1\"><user id=\"bot\"/></quote>";
    let (parts, quoted) = read(
        &format!("<quote id=\"2\">{older}<user id=\"7\"/><at id=\"bot\"/></quote>yes"),
        &login(),
    );
    assert_eq!(parts, [Part::Quote("2".into()), Part::Text("yes".into())]);
    assert_eq!(quoted.unwrap().sender, "");
}

#[test]
fn only_the_platform_can_say_who_wrote_a_quoted_message() {
    let author = |content: &str| {
        let source = json!({ "content": content, "quote": { "id": "2", "user": { "id": "7" } } });
        incoming::message(&source, &Member::default(), &login()).1.unwrap().sender
    };
    assert_eq!(author("<quote id=\"2\"><user id=\"bot\"/>a</quote>"), "p:7");
    assert_eq!(author("<quote id=\"3\"><user id=\"bot\"/>a</quote>"), "");
}

#[test]
fn a_deletion_that_names_no_person_is_in_the_private_chat_of_its_channel() {
    let mut direct = DirectChannels::default();
    let mut event = json!({
        "type": "message-created", "channel": { "id": "dm", "type": 1 }, "user": { "id": "7" }, "message": { "id": "m" },
    });
    incoming::event(&event, &login(), &mut direct).unwrap();
    (event["type"], event["user"]) = ("message-deleted".into(), json!(null));
    let deletion = incoming::event(&event, &login(), &mut direct);
    assert!(
        matches!(deletion, Some(Event::Recalled { place, .. }) if place.chat == Chat::private("p:7"))
    );
}

#[test]
fn deep_nesting_needs_no_stack() {
    let (parts, _) = read(&("<message forward>".repeat(200_000) + "a"), &login());
    assert_eq!(words(&parts, ""), "[Forwarded messages] a");
}

#[test]
fn an_old_server_names_the_login_in_the_event_itself() {
    let event = json!({
        "id": 7, "type": "message-created", "platform": "p", "self_id": "bot", "timestamp": 5000,
        "channel": { "id": "c", "type": 0 }, "user": { "id": "7" }, "member": { "roles": ["OWNER"] },
        "message": { "id": "m", "content": "hi" },
    });
    let Some(Event::Message(incoming)) =
        incoming::event(&event, &Login::read(&event).unwrap(), &mut DirectChannels::default())
    else {
        panic!("it is no message");
    };
    assert_eq!([incoming.place.account, incoming.message.sender], ["p:bot", "p:7"]);
    assert_eq!((incoming.message.time, incoming.is_from_moderator), (Some(5), Some(true)));
}
