//! Reading and writing documents in the workspace.
#![cfg(feature = "documents")]

use std::fs;

use crate::prelude::*;

const REPORT: &str = "# 周报\n\nR&D <script>x</script> **bold** [a](javascript:evil)\n\n1. one\n2. two\n\n| A | B |\n|---|---|\n| 1 | <2> |\n";

async fn with_fixtures() -> Desk {
    let desk = Desk::new(json!({})).await;
    for name in ["handbook.docx", "handbook.pdf", "prices.xlsx", "unembedded-font.pdf"] {
        desk.save(name, fs::read(repository().join("tests/documents").join(name)).unwrap());
    }
    desk
}

fn read(path: &str) -> (&'static str, Value) {
    ("read_document", json!({ "path": path }))
}

#[tokio::test]
async fn what_other_programs_have_written_is_read() {
    let texts = with_fixtures()
        .await
        .turn(&["handbook.docx", "prices.xlsx", "handbook.pdf", "unembedded-font.pdf"].map(read))
        .await;
    let docx = "# Handbook\n\n## Refunds\n\nR&D orders are refunded within fourteen days if x < 5.\n\nRegion | Carrier\nNorth | Sledge\n\n## 值班\n\n周五晚上由运维组负责喂猫。";
    assert_eq!(texts[0], docx);
    assert!(texts[1].ends_with("Item: 茶叶 | Price: 30 | Since: 2025-11-30"), "{}", texts[1]);
    assert!(texts[2].contains("[page 2]\n值班"), "{}", texts[2]);
    assert_eq!(texts[3], "[page 1]\n报销需要发票。");
}

#[tokio::test]
async fn a_sheet_is_replaced_extended_and_edited_and_bad_input_loses_nothing() {
    let desk = Desk::new(json!({})).await;
    let update = |mut edit: Value| {
        edit["path"] = "t.xlsx".into();
        ("update_spreadsheet", edit)
    };
    let results = desk
        .turn(&[
            update(json!({ "headers": ["k", "v"], "rows": [["a", 1], ["b", 2], ["c", 3]] })),
            update(
                json!({ "rows": [["d", 4]], "append": [["e", "=1+1"]], "cells": { "b2": true } }),
            ),
            update(json!({ "rows": [], "cells": { "1A": 1 } })),
            update(json!({ "rows": [[["nested"]]] })),
            read("t.xlsx"),
        ])
        .await;
    assert!(
        results[2].contains("no address") && results[3].contains("a cell holds"),
        "{results:?}"
    );
    assert_eq!(results[4], "# Sheet1\n\nk | v\n\nk: d | v: true\n\nk: e | v: =1+1");
}

#[tokio::test]
async fn a_drawing_becomes_pictures_that_hold_nothing_from_outside() {
    let (desk, outside) = (Desk::new(json!({})).await, tempfile::tempdir().unwrap());
    let red = outside.path().join("red.png");
    fs::write(&red, picture(image::ImageFormat::Png, 4, 4)).unwrap();
    let svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="20" height="10"><rect width="20" height="10" fill="blue"/><image href="{}" width="20" height="10"/></svg>"#,
        red.display()
    );
    desk.save("art/logo.svg", svg)
        .uses("export_svg_assets", json!({ "path": "art/logo.svg", "sizes": [32, 512] }))
        .await;
    for (file, size) in
        [("logo-512.png", (512, 256)), ("logo-32.png", (32, 16)), ("logo.ico", (32, 32))]
    {
        let drawn = image::open(desk.path("art").join(file)).unwrap().into_rgba8();
        assert_eq!(
            (drawn.dimensions(), drawn.get_pixel(size.0 / 2, size.1 / 2).0),
            (size, [0, 0, 255, 255]),
            "{file}"
        );
    }
    assert!(
        desk.uses("export_svg_assets", json!({ "path": "art/logo.svg", "sizes": [99_999] }))
            .await
            .contains("1 to 4096 pixels")
    );
}

#[tokio::test]
#[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
async fn written_files_open_in_independent_readers() {
    let desk = with_fixtures().await;
    let python = async |step: &str| {
        let mut command = tokio::process::Command::new(std::env::var("TEST_PYTHON").unwrap());
        let done = finish(
            command
                .arg(repository().join("tests/python/documents.py"))
                .arg(step)
                .current_dir(desk.path("")),
        )
        .await;
        assert_eq!(done.code, 0, "{done:?}");
        done.out
    };
    python("prepare").await;
    let row = json!(["=1+1", "007", 2.5, 123_456_789_012_345_678_i64, " 中\u{7}文 "]);
    desk.turn(&[
        ("write_document", json!({ "path": "r.docx", "content": REPORT })),
        ("write_document", json!({ "path": "r.html", "content": REPORT })),
        ("update_spreadsheet", json!({ "path": "book.xlsx", "sheet": "data", "append": [row] })),
        ("update_spreadsheet", json!({ "path": "prices.xlsx", "cells": { "B3": 13 } })),
    ])
    .await;
    let found: Value = serde_json::from_str(&python("read").await).unwrap();
    let wanted = json!({
        "paragraphs": [["Heading 1", "周报"], ["Normal", "R&D <script>x</script> bold a"], ["Normal", "1. one"], ["Normal", "2. two"]],
        "table": [["A", "B"], ["1", "<2>"]],
        "appended": [["s", "=1+1"], ["s", "007"], ["n", 2.5], ["s", "123456789012345678"], ["s", " 中文 "]],
        "other": ["kept", "=SUM(Data!C:C)", true],
        "prices": ["Teapot", 13, "2026-01-05 00:00:00"],
    });
    assert_eq!(found, wanted);
    let edit = ("update_spreadsheet", json!({ "path": "chart.xlsx", "cells": { "A2": 1 } }));
    let results = desk.turn(&[edit, read("book.xlsx")]).await;
    assert!(
        results[0].contains("would lose a chart") && results[1].contains("=SUM(Data!C:C)"),
        "{results:?}"
    );
    let page = desk.read("r.html");
    assert!(
        page.contains("<h1>周报</h1>")
            && !page.contains("<script")
            && !page.contains("javascript:"),
        "{page}"
    );
}
