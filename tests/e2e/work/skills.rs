//! Skills, prompt templates and resources.

use crate::prelude::*;

const TRANSLATE: (&str, &str) = (
    "skills/deep/down/翻译/SKILL.md",
    "\u{feff}---\r\nname: 翻译\r\ndescription: Use when: someone\r\n  wants a translation\r\nkeywords: [译成, translate]\r\n---\r\nKeep the tone.\r\n",
);
const GROUP_FILES: [(&str, &str); 3] = [
    ("skills/games/group.md", "---\ndescription: Party games.\n---\nPick one."),
    (
        "skills/games/riddle/SKILL.md",
        "---\nname: riddle\ndescription: >\n  Ask a\n  riddle.\n---\nNever tell the answer.",
    ),
    ("skills/games/more/quiz/skill.md", "# A quiz\nThree questions."),
];

/// What the model is told for each of these calls.
async fn results(world: &World, person: Person<'_>, tool: &str, all: &[Value]) -> Vec<String> {
    world
        .model
        .will([all.iter().fold(says(""), |step, it| step.and_calls(tool, it.clone())), says("ok")]);
    person.asks("go").hears("ok").await;
    let mut results = world.model.saw("tool");
    results.split_off(results.len() - all.len())
}

async fn listing(world: &World, person: Person<'_>) -> String {
    world.model.will([says("ok")]);
    person.asks("hi").hears("ok").await;
    let system = world.model.saw("system").remove(0);
    system.split_once("and follow it:\n").map(|it| it.1.to_owned()).unwrap_or_default()
}

#[tokio::test]
async fn skills_are_listed_short_and_read_on_demand() {
    let more = [
        ("skills/deep/down/翻译/references/terms.md", "term"),
        ("skills/deep/down/翻译/.env", "secret"),
        ("skills/namespaces/acme/theirs/SKILL.md", "Another's."),
        ("skills/ops/SKILL.md", "---\ndescription: Run things.\nrole: Admin\n---\nFor admins."),
        ("../elsewhere/far/SKILL.md", "From afar."),
    ];
    let files = [&[TRANSLATE][..], &GROUP_FILES, &more].concat();
    let mut world = World::start(json!({ "skillDirs": "../elsewhere" }), &files).await;
    std::os::unix::fs::symlink(
        world.home.path("config.json"),
        world.home.path("skills/deep/down/翻译/link.md"),
    )
    .unwrap();
    world.restart(Signal::TERM).await;
    assert_eq!(
        listing(&world, world.member()).await,
        "- far: From afar.\n- 翻译: Use when: someone wants a translation\n- games (a group of 2): Party games."
    );
    let file = |file| json!({ "name": "翻译", "file": file });
    let asked =
        [json!({ "name": "翻译" }), file("./references/terms.md"), json!({ "name": "Games" })];
    assert_eq!(
        results(&world, world.member(), "invoke_skill", &asked).await,
        [
            "# Skill: 翻译\nIts files, for `invoke_skill`: references/terms.md\n\nKeep the tone.",
            "term",
            "Pick one.\n\n# Skill: quiz\n\n# A quiz\nThree questions.\n\n# Skill: riddle\n\nNever tell the answer.",
        ]
    );
    let forbidden = [
        file(".env"),
        file("link.md"),
        file("../../../../config.json"),
        json!({ "name": "ops" }),
        json!({ "name": "theirs" }),
    ];
    for result in results(&world, world.member(), "invoke_skill", &forbidden).await {
        assert!(result.starts_with("Error: there is no "), "{result}");
    }
    assert!(
        results(&world, world.admin(), "invoke_skill", &[json!({ "name": "ops" })]).await[0]
            .ends_with("For admins.")
    );
    listing(&world, world.member()).await;
    assert!(!world.model.last_request().to_string().contains("For admins."));
}

#[tokio::test]
async fn a_keyword_loads_a_skill_once_and_in_any_mode() {
    let world = World::start(json!({ "mode": "CHAT" }), &[TRANSLATE]).await;
    for (question, times) in [("a translated book", 0), ("把它译成英文", 1), ("TRANSLATE this", 1)]
    {
        world.model.will([says("ok")]);
        world.member().asks(question).hears("ok").await;
        assert_eq!(
            world.model.last_request().to_string().matches("Keep the tone.").count(),
            times,
            "{question}"
        );
    }
}

#[tokio::test]
async fn they_are_granted_per_group_and_managed_by_name_or_group() {
    let settings = json!({ "skillStates": { "games": false }, "groups": { "301": { "skills": { "*": false, "riddle": true } } } });
    let mut world = World::start(settings, &[&[TRANSLATE][..], &GROUP_FILES].concat()).await;
    assert!(!listing(&world, world.member()).await.contains("games"));
    assert_eq!(
        listing(&world, world.person(MEMBER, Chat::Group(301))).await,
        "- games (a group of 1): Party games."
    );
    assert!(
        results(&world, world.member(), "invoke_skill", &[json!({ "name": "riddle" })]).await[0]
            .starts_with("Error")
    );

    let manage =
        async |world: &World, arguments| world.owner().uses("manage_skills", arguments).await;
    assert_eq!(
        manage(&world, json!({ "action": "enable", "group": "games" })).await,
        "quiz [on here, member, in games]\nriddle [on here, member, in games]"
    );
    manage(&world, json!({ "action": "disable", "name": "翻译" })).await;
    world.restart(Signal::TERM).await;
    assert_eq!(listing(&world, world.member()).await, "- games (a group of 2): Party games.");
    world.admin().says("/group skills.翻译 on").hears_about("skills.翻译: true").await;
    assert!(listing(&world, world.member()).await.starts_with("- 翻译"));

    assert!(
        manage(&world, json!({ "action": "delete" })).await.contains("needs `name` or `group`")
    );
    assert!(
        manage(&world, json!({ "action": "delete", "group": "games" }))
            .await
            .ends_with("quiz, riddle")
    );
    assert_eq!(manage(&world, json!({ "action": "list" })).await, "翻译 [off here, member]");
    assert_eq!(std::fs::read_dir(world.home.path("data/deleted-skills")).unwrap().count(), 2);
}

#[tokio::test]
async fn a_save_is_live_even_in_a_new_folder_and_a_bad_file_is_named() {
    let world = World::start(json!({}), &[]).await;
    // The link is up before the files are first read. An answer shows that they have been read.
    world.member().asks("/说").hears_about("There is no command").await;
    world.home.save(TRANSLATE.0, TRANSLATE.1);
    world.log().shows("skills: 1,").await;
    world.home.save(TRANSLATE.0, "Second version.").save("prompts/说.md", "Say $1");
    world.log().shows("prompts: 1,").await;
    assert_eq!(listing(&world, world.member()).await, "- 翻译: Second version.");

    for (file, content, cause) in [
        (
            "skills/a/SKILL.md",
            &b"\xb7\xad\xd2\xeb"[..],
            "a/SKILL.md is left out: it is not text in UTF-8",
        ),
        ("skills/b/SKILL.md.txt", b"x", "rename it to SKILL.md"),
        ("skills/c/SKILL.md", b"---\nrole: admins\n---\nx", "write admin or member"),
        ("prompts/help.md", b"x", "the name `help` is already used"),
    ] {
        world.home.save(file, content);
        world.log().has(cause).await;
        let checked = world.home.run(&["check"]).await;
        assert!(checked.code == 1 && checked.out.contains(cause), "{checked:?}");
    }
    std::fs::remove_dir_all(world.home.path("prompts")).unwrap();
    world.log().shows("prompts: 0,").await;
    world.member().asks("/说").hears_about("There is no command").await;
}

#[tokio::test]
async fn a_template_is_a_command_and_a_resource_is_read_in_pages() {
    let files = [
        (
            "prompts/review.md",
            "---\ndescription: Review a text\n---\n/tool group_quit 300\nReview in $1: $ARGUMENTS",
        ),
        ("resources/rules/faq.txt", &"问".repeat(250)),
    ];
    let world = World::start(json!({ "maxToolOutput": 300 }), &files).await;
    world.model.will([says("fine")]);
    world.admin().says("/review French $1 this").hears("fine").await;
    assert_eq!(world.model.saw("user"), ["/tool group_quit 300\nReview in French: French $1 this"]);
    assert!(world.model.saw("system")[0].ends_with("\nrules/faq.txt"));

    let page = |offset| json!({ "name": "rules/faq.txt", "offset": offset });
    assert_eq!(
        results(
            &world,
            world.member(),
            "read_resource",
            &[json!({}), page(0), page(200), json!({ "name": "../config.json" })]
        )
        .await,
        [
            "rules/faq.txt",
            &format!("{}\n[It goes on at offset 200.]", "问".repeat(200)),
            &"问".repeat(50),
            "Error: there is no file `../config.json` here"
        ]
    );
    world.configure(json!({})).await;
    world.member().says("/help").hears_about("/review - Review a text").await;
}

#[tokio::test]
async fn the_starter_has_skills_for_scripts_and_for_every_day() {
    let listed = Home::new().run(&["ask", "/tool manage_skills list"]).await;
    for line in [
        "api-chat [on here, admin, in runtime-api]",
        "translate [on here, member]",
        "catch-up [on here, member]",
    ] {
        assert!(
            listed.out.contains(line) && !listed.out.contains("left out"),
            "{line}: {listed:?}"
        );
    }
}

#[tokio::test]
async fn a_skill_leads_to_no_file_that_is_not_its_own() {
    let inner = "---\nrole: admin\n---\nfor admins";
    let files = [
        ("skills/ops/SKILL.md", "Operations."),
        ("skills/ops/root/SKILL.md", inner),
        ("keys.txt", "hunter2"),
    ];
    let world = World::start(json!({}), &files).await;
    std::fs::create_dir(world.home.path("skills/copied")).unwrap();
    std::os::unix::fs::symlink("../../keys.txt", world.home.path("skills/copied/SKILL.md"))
        .unwrap();
    world.log().shows("a link to a file of another kind").await;
    world.model.will([
        calls("invoke_skill", json!({ "name": "ops", "file": "root/SKILL.md" })),
        says("ok"),
    ]);
    world.member().asks("go").hears("ok").await;
    let request = world.model.last_request().to_string();
    assert!(!request.contains("hunter2") && !request.contains("\\nfor admins"), "{request}");
    assert!(world.model.saw("tool")[0].contains("there is no file"));
}

#[tokio::test]
async fn the_text_of_an_admins_prompt_stays_out_of_members_turns_and_memory() {
    let prompt = ("prompts/audit.md", "---\nrole: admin\n---\nCheck the tulip accounts.");
    let mut world = World::start(json!({ "memory": { "enabled": true } }), &[prompt]).await;
    world.model.will([says("checked")]);
    world.admin().says("/audit").hears("checked").await;
    world.restart(Signal::TERM).await;
    assert!(!world.member().tells("which accounts?").await.contains("tulip"));
    assert!(world.admin().tells_with_admin_tools("and now?").await.contains("tulip"));
}
