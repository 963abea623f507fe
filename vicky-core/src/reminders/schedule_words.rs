//! A crontab as people say it.

use chrono::Weekday;
use cron::{Schedule, TimeUnitSpec};

use crate::{
    crontab::Crontab,
    language::{Texts, weekday_name},
};

/// More times of day than this are given as lists of hours and minutes.
const MAX_TIMES: usize = 6;
/// The `cron` crate counts Sunday as 1.
const WORKDAYS: [u32; 5] = [2, 3, 4, 5, 6];

pub(super) fn in_words(crontab: &Crontab, texts: Texts) -> String {
    let days = crontab.alternatives.iter().map(|schedule| days(schedule, texts));
    let times = crontab.alternatives.first().map(|schedule| times(schedule, texts));
    texts.schedule_when(Vec::from_iter(days).join(texts.schedule_or()), times.unwrap_or_default())
}

/// Three or more numbers in a row become a range.
fn list(field: &impl TimeUnitSpec, texts: Texts) -> String {
    let numbers = Vec::from_iter(field.iter());
    let runs = numbers.chunk_by(|one, next| one + 1 == *next).flat_map(|run| match run {
        [first, _, .., last] => vec![format!("{first}–{last}")],
        short => short.iter().map(u32::to_string).collect(),
    });
    Vec::from_iter(runs).join(texts.enumeration_separator())
}

fn days(schedule: &Schedule, texts: Texts) -> String {
    let (of_week, of_month) = (schedule.days_of_week(), schedule.days_of_month());
    let week = std::iter::successors(Some(Weekday::Mon), |day| Some(day.succ())).take(7);
    let names = week.filter(|day| of_week.includes(day.number_from_sunday()));
    let names = Vec::from_iter(names.map(|day| weekday_name(day, texts)));
    let weekdays = names.join(texts.enumeration_separator());
    let month_days = texts.schedule_month_days(list(of_month, texts));
    let days = match (names.len() == 7, of_month.count() == 31) {
        (true, true) => texts.schedule_daily().to_owned(),
        (true, false) => month_days,
        (false, true) if of_week.iter().eq(WORKDAYS) => texts.schedule_workdays().to_owned(),
        (false, true) => texts.schedule_weekdays(weekdays),
        (false, false) => texts.schedule_both_days(month_days, weekdays),
    };
    match schedule.months().count() {
        12 => days,
        _ => texts.schedule_in_months(days, list(schedule.months(), texts)),
    }
}

fn times(schedule: &Schedule, texts: Texts) -> String {
    let (hours, minutes) = (schedule.hours(), schedule.minutes());
    let all = hours.iter().flat_map(|hour| minutes.iter().map(move |minute| (hour, minute)));
    let first =
        Vec::from_iter(all.take(MAX_TIMES + 1).map(|(hour, it)| format!("{hour:02}:{it:02}")));
    if first.len() <= MAX_TIMES {
        texts.schedule_at(first.join(texts.enumeration_separator()))
    } else if hours.count() == 24 {
        texts.schedule_hourly(list(minutes, texts))
    } else {
        texts.schedule_minutes(list(hours, texts), list(minutes, texts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_reads_as_people_say_it() {
        for (crontab, english, chinese) in [
            ("0 9 * * 1-5", "every Monday to Friday at 09:00", "每周一至周五 09:00"),
            ("30 8,20 * * *", "every day at 08:30, 20:30", "每天 08:30、20:30"),
            ("0 9 * * 0,6", "every Sat, Sun at 09:00", "每周六、周日 09:00"),
            ("@hourly", "every day at minute 0 of each hour", "每天 每小时的第 0 分"),
            (
                "0 9-18 1 * *",
                "on day 1 of each month at minute 0 of hour 9–18",
                "每月 1 日 9–18 点的第 0 分",
            ),
            (
                "0 9 1,15 * mon",
                "on day 1, 15 of each month, and every Mon at 09:00",
                "每月 1、15 日，以及每周一 09:00",
            ),
            (
                "0 0 1 1 *",
                "on day 1 of each month (only in month 1) at 00:00",
                "每月 1 日（仅 1 月） 00:00",
            ),
        ] {
            let words = [Texts::En, Texts::Zh].map(|it| in_words(&crontab.parse().unwrap(), it));
            assert_eq!(words, [english, chinese]);
        }
    }
}
