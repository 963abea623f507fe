//! A day in a busy Chinese group, on the starter's settings. A model wrote its sentences.

use serde_json::{Value, json};

use super::{
    model::{Move, asks_for_summary, calls, says},
    peer::{BOT, at, text},
    world::{ADMIN, GROUP, World},
};

const CHATTER_PER_TURN: usize = 15;
const NAMES: [&str; 12] = [
    "小明",
    "阿May",
    "橘子汽水",
    "老王",
    "熬夜冠军",
    "Luna",
    "今天也要加油",
    "大白",
    "摸鱼中",
    "陈皮",
    "一只鹅",
    "星河",
];
const TOPICS: [&str; 16] = [
    "火锅",
    "新出的游戏",
    "地铁",
    "周末爬山",
    "那部电影",
    "期末考试",
    "显卡",
    "奶茶",
    "演唱会",
    "加班",
    "猫粮",
    "健身房",
    "房租",
    "春运",
    "新手机",
    "天气",
];
/// `_` stands for a topic.
const REMARKS: [&str; 16] = [
    "哈哈哈哈",
    "确实",
    "_真的绝了",
    "有没有人聊聊_",
    "我昨天还在想_的事",
    "笑死",
    "_太贵了吧",
    "+1",
    "别提_了，头疼",
    "说到_，我觉得还行",
    "啊？真的假的",
    "刚下班，_等会儿再说",
    "求推荐_相关的",
    "我也是这么觉得的",
    "_这个我熟，有问题问我",
    "好家伙",
];
const QUESTIONS: [&str; 4] =
    ["_有什么要注意的吗？", "帮我想想_怎么安排比较好", "你觉得_值得吗？", "用一句话说说_"];
const ANSWERS: [&str; 4] = [
    "先想清楚预算和时间，再看看大家的评价，一般就不会踩坑。",
    "我觉得可以试试，不过别太着急，多问问有经验的朋友会更稳妥。",
    "这个因人而异啦，喜欢的话就值得，不喜欢再便宜也没用。",
    "建议提前一两天准备好，当天就轻松多了，记得留点余地。",
];
const ASKS_FOR_TOOL: &str = "现在几点了？";
const SUMMARY_LINE: &str =
    "群友们聊了火锅、游戏和周末安排，小明（2000000001）问过爬山要注意什么，已建议提前准备。";

/// The model's habit. Its answer starts with the question's number, so that it can be told from others.
fn respond(request: &Value) -> Move {
    let messages = request["messages"].as_array().unwrap();
    let question =
        messages.iter().rfind(|it| it["role"] == "user").unwrap()["content"].as_str().unwrap();
    if asks_for_summary(&question.into()) || asks_for_summary(&messages[0]) {
        return says(&SUMMARY_LINE.repeat(10));
    }
    let question = question.rsplit("\"]\n").next().unwrap();
    if question.contains(ASKS_FOR_TOOL) && messages.last().unwrap()["role"] == "user" {
        return calls("current_time", json!({}));
    }
    says(&answer_to(question.split('：').next().unwrap().parse().unwrap_or(0)))
}

fn answer_to(number: usize) -> String {
    format!("{number}：{}", ANSWERS[number % ANSWERS.len()])
}

pub(crate) struct Day {
    pub(crate) world: World,
    members: i64,
    random: fastrand::Rng,
    turns: usize,
    /// The bytes of all that people and the model have written.
    pub(crate) floor: usize,
}

impl Day {
    /// Unless it runs in real time, a day passes in a minute. Only the rates and the pacing of sends,
    /// which count seconds, are then lifted.
    pub(crate) async fn begin(members: i64, is_real_time: bool) -> Self {
        let no_rate = json!({ "turnsPerMinute": 0 });
        let quick = json!({
            "limits": { "user": no_rate, "group": no_rate, "overall": no_rate },
            "oneBot": { "sendIntervalMs": 0 },
        });
        let world = World::on_starter(if is_real_time { json!({}) } else { quick }).await;
        world.model.count_tokens();
        world.model.always(respond);
        Self { world, members, random: fastrand::Rng::with_seed(17), turns: 0, floor: 0 }
    }

    fn sentence(&mut self, patterns: &[&str]) -> String {
        let topic = self.random.choice(TOPICS).unwrap();
        self.random.choice(patterns).unwrap().replace('_', topic)
    }

    /// QQ's numbers have about ten digits.
    fn member(number: i64) -> i64 {
        2_000_000_001 + number
    }

    pub(crate) fn post(&self, user: i64, words: &str, is_question: bool) -> i64 {
        let sender = json!({ "nickname": NAMES[user as usize % NAMES.len()] });
        let message = if is_question {
            json!([at(BOT), text(&format!(" {words}"))])
        } else {
            json!([text(words)])
        };
        self.world.peer.post_as(GROUP, user, sender, message)
    }

    pub(crate) fn chatter(&mut self) {
        for _ in 0..CHATTER_PER_TURN {
            let (user, remark) =
                (Self::member(self.random.i64(0..self.members)), self.sentence(&REMARKS));
            self.post(user, &remark, false);
            self.floor += remark.len();
        }
    }

    /// Each tenth question is the admin's, and each eighth needs a tool. It must get its answer.
    pub(crate) async fn ask(&mut self) {
        self.turns += 1;
        let number = self.turns;
        // Others ask after each hundred turns, because at this speed anyone would soon count as a bot.
        let asker = Self::member(number as i64 % self.members + number as i64 / 100 * 12);
        let user = if number.is_multiple_of(10) { ADMIN } else { asker };
        let words = if number.is_multiple_of(8) {
            ASKS_FOR_TOOL.to_owned()
        } else {
            self.sentence(&QUESTIONS)
        };
        let (question, answer) = (format!("{number}：{words}"), answer_to(number));
        let id = self.post(user, &question, true);
        loop {
            let sent = self.world.next_sent().await;
            if sent.text == answer {
                assert!(sent.quoted.is_none_or(|quoted| quoted == id), "{sent:?}");
                break;
            }
            let is_theirs = sent.quoted == Some(id) || sent.text.contains(&format!("@{user} "));
            assert!(!is_theirs, "question {number} got {:?}", sent.text);
        }
        self.floor += question.len() + answer.len();
    }

    /// Gives the bytes of these turns that missed the cache, as a multiple of their floor.
    pub(crate) async fn ratio_of(&mut self, turns: usize) -> f64 {
        let (missed, floor) = (self.world.model.bill().missed_bytes, self.floor);
        for _ in 0..turns {
            self.chatter();
            self.ask().await;
        }
        (self.world.model.bill().missed_bytes - missed) as f64 / (self.floor - floor) as f64
    }
}
