use super::{Markdown, to_chat_text};

/// Markdown, and its text.
const MARKED: [(&str, &str); 22] = [
    (
        "1. 安装：\n   ```sh\n   cd a\n     make\n   ```\n2. 运行",
        "1. 安装：\ncd a\n  make\n2. 运行",
    ),
    ("## 标题", "标题"),
    ("Title\n=====", "Title"),
    ("**注意：**别 *慌* 张", "注意：别 慌 张"),
    ("Python**3.12**", "Python3.12"),
    ("共**3**个，***很***重要", "共3个，很重要"),
    ("原价~~99~~，现价 59", "原价99，现价 59"),
    ("It is ~~not~~ *really* **bold**.", "It is not really bold."),
    ("_斜体_", "斜体"),
    ("---", "——————"),
    ("- a\n  * **b**\n\n1. c", "• a\n  • b\n\n1. c"),
    (
        "Run `a **b** c`:\n```py\n# x\n  f(**a, **b)\n```\ndone",
        "Run a **b** c:\n# x\n  f(**a, **b)\ndone",
    ),
    ("~~~sh\nls *a*\n~~~", "ls *a*"),
    ("```第一行\n第二行\n```", "第一行\n第二行"),
    (
        "[**the** docs](https://a.example/x_y_(z)) <https://b.example>",
        "the docs ( https://a.example/x_y_(z) ) https://b.example",
    ),
    ("![](https://a.example/p.png)", "https://a.example/p.png"),
    ("[a](https://a.example \"title\")", "a ( https://a.example \"title\" )"),
    ("| a | **b** |\n|---|--:|\n| 1\\|2 | 3 | 4 |", "a │ b\n1|2 │ 3 │ 4"),
    ("$$x^2$$", "x^2"),
    (r"设 $x$ 满足 \(a*b*c = \pi\)", r"设 x 满足 a*b*c = \pi"),
    ("\\[\na\n=\nb\n- c\n\\]", "a\n=\nb\n- c"),
    ("**/help** 列出命令", "/help 列出命令"),
];

/// Text that only looks like Markdown.
const UNMARKED: [&str; 27] = [
    "单价*数量*折扣",
    "单价**2+数量**2",
    "~~~好困呀~~~",
    "好呀~~你呢~~",
    "2*3*4 = 24, 2**3**2",
    "x**2 + y**2",
    "(a)*b*(c)",
    "f(**a,**b)",
    "f(**kwargs) 和 g(**opts)",
    "a**b 与 c**d",
    "x**2 和 y**n",
    "__init__ and a_b_c",
    r"¯\_(ツ)_/¯ C:\*x",
    "#1 fan &amp; <b>",
    "src/**/*.rs or lib/**",
    "Oh, ****.",
    "张**，李**，电话 138****1234",
    "(*^▽^*) (*≧ω≦*)",
    "(´・ω・`) 唉 (´・ω・`)",
    ">_< 好难",
    "https://a.example/*a*",
    "calls[0](x)",
    "$5和$10",
    "PATH=$HOME/a=$USER",
    r"\(\d+\)",
    "1 <2:3> 4",
    "-1 + 2",
];

#[test]
fn marks_go_and_code_and_links_stay_whole() {
    for (markdown, text) in MARKED {
        assert_eq!(to_chat_text(markdown), text);
    }
    assert_eq!(to_chat_text("```\nnever closed"), "never closed");
}

#[test]
fn what_only_looks_like_markdown_is_left_alone() {
    for text in UNMARKED.into_iter().chain(["#", "-", "a\n=\nb"]) {
        assert_eq!(to_chat_text(text), text);
    }
}

/// Each answer is made of paragraphs whose right text is known, so any loss of a mark shows.
#[test]
fn any_mix_of_markup_and_lookalikes_loses_exactly_its_markup() {
    let samples = Vec::from_iter(MARKED.into_iter().chain(UNMARKED.map(|text| (text, text))));
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..3000 {
        let mut pick = || samples[random.usize(..samples.len())];
        let (written, expected): (Vec<_>, Vec<_>) = (0..6).map(|_| pick()).unzip();
        let markdown = written.join("\n\n");
        assert_eq!(to_chat_text(&markdown), expected.join("\n\n"), "{markdown:?}");
    }
}

/// Here the marks fall at random, and only letters and digits are known to be content.
#[test]
fn any_text_keeps_all_its_letters_and_digits_in_order() {
    let pieces = [
        "*", "**", "***", "_", "__", "~~", "~~~", "`", "```", "$", "$$", r"\(", r"\)", r"\[",
        r"\]", r"\", "|", "|-|-|", "-", "- ", "---", "===", "# ", "> ", "1. ", "[", "](", "![",
        ")", "<", ">", "&", ";", ":", "\"", " ", "    ", "\t", "\n", "\n", "\n\n", "\r\n", "，",
        "单价", "好", "é word", "42°", "x^2=é", "🙂",
    ];
    let content = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphanumeric()));
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..30_000 {
        let length = random.usize(1..24);
        let written = String::from_iter((0..length).map(|_| pieces[random.usize(..pieces.len())]));
        // Digits right after a fence are the name of a language.
        if written.contains("1. ") && (written.contains("```") || written.contains("~~~")) {
            continue;
        }
        let markdown = Markdown::parse(written.clone());
        assert_eq!(content(&markdown.text()), content(&written), "{written:?}");
        let sections = markdown.sections(true).into_iter();
        let drawn =
            String::from_iter(sections.map(|section| markdown.picture_source(section.range)));
        assert_eq!(content(&drawn), content(&written), "{written:?}");
    }
}

#[test]
fn tables_formulas_and_long_code_are_drawn_and_nothing_else() {
    let code = format!("```\n{}```", "x\n".repeat(21));
    let answer = format!(
        "看：\n\n|a|b|\n|-|-|\n|单价*数量*折扣|$5 **x**|\n\n\\[ \\pi \\]\n\n`短` $x$\n\n{code}"
    );
    let markdown = Markdown::parse(answer);
    let drawn = |draws_code| {
        let rich = markdown.sections(draws_code).into_iter().filter(|section| section.is_rich);
        Vec::from_iter(rich.map(|section| markdown.picture_source(section.range)))
    };
    let table = "|a|b|\n|-|-|\n|单价\\*数量\\*折扣|\\$5 x|\n\n$$\\pi$$\n";
    assert_eq!(drawn(true), [table, &code]);
    assert_eq!(drawn(false), [table]);
}
