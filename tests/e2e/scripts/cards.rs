//! What drawing a card may fetch.

use crate::prelude::*;

#[tokio::test]
async fn a_card_fetches_only_what_its_script_may() {
    let (allowed, other) = (Web::start().await, Web::start().await);
    let png = picture(image::ImageFormat::Png, 8, 8);
    let (near, far) = (allowed.put("a.png", png.clone()), other.put("a.png", png.clone()));
    let script = format!(
        "const permissions = {{ net: ['{}'] }};
        vicky.command({{ name: 'draw', execute: (ctx, source) =>
            vicky.render({{ [source.startsWith('<svg') ? 'svg' : 'html']: source, width: 20 }}).then(vicky.image, (error) => error.message) }})",
        allowed.host
    );
    let settings = json!({ "limits": { "enabled": false } });
    let scene = Scene::start(&[Platform::Qq], settings, &[("scripts/a.js", &script)]).await;
    let secret = scene.world.home.save("secret.png", &png).path("secret.png").display().to_string();
    let forms = [
        "<img src=\"URL\" width=\"20\" height=\"20\">",
        "<div style=\"height: 20px; background-image: url('URL')\"></div>",
        "<style>p { height: 20px; margin: 0; background-image: url('URL') }</style><p></p>",
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"20\" height=\"20\"><image href=\"URL\" width=\"20\" height=\"20\"/></svg>",
    ];
    for form in forms {
        let draw = |url: &str| {
            let address = url.split('?').next().unwrap();
            scene.member().says(&format!("/draw {}", form.replace("URL", address)))
        };
        let drawn = draw(&near).next().await;
        let drawn =
            image::load_from_memory(&drawn.upload.expect(&drawn.text).1).unwrap().into_rgb8();
        assert_eq!(drawn.get_pixel(10, 10).0, [200, 30, 30], "{form}");
        draw(&far).hears_about("in the script's `permissions.net`").await;
        draw(&secret).hears_about("there is no picture").await;
        draw(&format!("file://{secret}")).hears_about("there is no picture").await;
    }
    assert_eq!(*other.visits.lock(), [""; 0]);
}

#[tokio::test]
async fn a_transcript_draws_its_cards_and_can_save_them() {
    let script = "vicky.command({ name: 'a', execute: async (_, width) => vicky.image(await vicky.render({ html: '<p>a</p>', width: +width })) })";
    let home = Home::new();
    home.save("scripts/a.js", script).save("scripts/a.test.txt", "b: /a 50\nbot: [image]");
    home.does("test --pictures out").await;
    assert_eq!(image::open(home.path("../out/1.png")).unwrap().width(), 100);
    let tested = home.save("scripts/a.test.txt", "b: /a 5000\nbot: [image]").run(&["test"]).await;
    assert!(
        tested.code == 1 && tested.out.contains("`width` must be from 1 to 2000"),
        "{tested:?}"
    );
}

#[tokio::test]
async fn a_font_that_is_not_there_changes_nothing() {
    let script = "vicky.command({ name: 'a', execute: async (_, style) => vicky.hash('md5', await vicky.render({ html: `<p style='${style}'>Hill</p>` })) })";
    let world = World::start(json!({}), &[("scripts/a.js", script)]).await;
    let plain = world.member().says("/a").answer().await;
    world.member().says("/a font-family: Nowhere, sans-serif").hears(&plain).await;
}
