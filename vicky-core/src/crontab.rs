//! Schedules with crontab's meaning, on the `cron` crate, which differs from it in three ways: it
//! wants seconds, counts Sunday as 1, and demands both the day of the month and the weekday.

use std::{fmt, str::FromStr};

use chrono::{DateTime, TimeDelta, Utc};
use cron::Schedule;

use crate::zone::Zone;

const WEEKDAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
/// A weekday's name may be cut to this many letters.
const SHORTEST_NAME: usize = 3;
const MAX_BYTES: usize = 256;
/// No zone has skipped more than a day.
const LONGEST_GAP_MINUTES: i64 = 25 * 60;

/// A schedule of five fields: minute, hour, day of the month, month, weekday.
///
/// Weekdays 0 and 7 are Sunday, and names may be in any case. In both fields for days, `?` means `*`.
/// If both list days, a day needs to be in only one of the lists. As in crontab, a field that starts
/// with `*` lists none: `0 9 */2 * mon` means those Mondays that have an odd date.
///
/// ```
/// use chrono::{TimeZone, Utc};
///
/// let mondays: vicky_core::Crontab = "0 9 * * 1".parse()?;
/// let friday = Utc.with_ymd_and_hms(2026, 1, 2, 12, 0, 0).unwrap();
/// assert_eq!(mondays.next_after(friday, &Default::default()).unwrap().to_string(), "2026-01-05 09:00:00 UTC");
/// # Ok::<(), vicky_core::CrontabError>(())
/// ```
#[derive(Clone)]
pub struct Crontab {
    text: String,
    pub(crate) alternatives: Vec<Schedule>,
}

/// A text that is no [`Crontab`].
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}; a schedule is minute, hour, day, month and weekday, such as `30 8 * * 1-5`")]
pub struct CrontabError(&'static str);

impl FromStr for Crontab {
    type Err = CrontabError;

    fn from_str(text: &str) -> Result<Self, CrontabError> {
        let lowercase = text.trim().to_ascii_lowercase();
        let fields = match lowercase.as_str() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            fields if fields.len() > MAX_BYTES => return Err(CrontabError("it is too long")),
            fields => fields,
        };
        let [minute, hour, day, month, weekday] = fields.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(CrontabError(
                "it does not have five fields; there is none for seconds or years",
            ));
        };
        // Quartz wants a `?` in whichever of the two fields is not used.
        let [day, weekday] = [day, weekday].map(|field| field.replace('?', "*"));
        let (day, weekday) = (day.as_str(), weekday.as_str());
        if day.contains(['l', 'w']) || weekday.contains(['l', '#']) {
            return Err(CrontabError("the marks `L`, `W` and `#` are not supported"));
        }
        let weekdays =
            weekdays(weekday).ok_or(CrontabError("its weekday is not 0 to 7 or sun to sat"))?;
        let days: &[_] = match day.starts_with('*') || weekday.starts_with('*') {
            true => &[(day, weekdays.as_str())],
            false => &[(day, "*"), ("*", weekdays.as_str())],
        };
        let parse = |(day, weekday): &(&str, &str)| {
            format!("0 {minute} {hour} {day} {month} {weekday}").parse()
        };
        let alternatives = days.iter().map(parse).collect::<Result<_, _>>();
        Ok(Self {
            text: text.to_owned(),
            alternatives: alternatives.map_err(|_| CrontabError("a field is out of range"))?,
        })
    }
}

/// The field, which is in lower case, as a list in the crate's numbering.
fn weekdays(field: &str) -> Option<String> {
    let number = |day: &str| {
        let named =
            WEEKDAYS.iter().position(|name| day.len() >= SHORTEST_NAME && name.starts_with(day));
        named.or_else(|| day.parse().ok().filter(|number| *number <= 7))
    };
    let mut days = Vec::new();
    for part in field.split(',') {
        let (range, step) = part.split_once('/').unwrap_or((part, "1"));
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (number(first)?, number(last)?),
            None if range == "*" => (0, 6),
            None if range != part => (number(range)?, 7),
            None => (number(range)?, number(range)?),
        };
        // As in `fri-sun`.
        let last = if last == 0 && first > 0 { 7 } else { last };
        let step = step.parse().ok().filter(|step| *step > 0 && first <= last)?;
        days.extend((first..=last).step_by(step).map(|day| (day % 7 + 1).to_string()));
    }
    Some(days.join(","))
}

impl Crontab {
    /// The first time after `moment`, by the clocks of `zone`. When clocks go back, a time comes
    /// once; when they skip it, it comes as they land.
    pub fn next_after(&self, moment: DateTime<Utc>, zone: &Zone) -> Option<DateTime<Utc>> {
        let on_the_clock = zone.at(moment).naive_local().and_utc();
        let in_zone = |time: DateTime<Utc>| {
            (0..LONGEST_GAP_MINUTES)
                .find_map(|late| zone.when_clocks_show(time.naive_utc() + TimeDelta::minutes(late)))
        };
        let next = |schedule: &Schedule| {
            schedule.after(&on_the_clock).filter_map(in_zone).find(|time| *time > moment)
        };
        self.alternatives.iter().filter_map(next).min()
    }
}

impl fmt::Debug for Crontab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Crontab").field(&self.text).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next_three(schedule: &str, zone: &str, after: &str) -> String {
        let schedule: Crontab = schedule.parse().unwrap();
        let zone: Zone = zone.parse().unwrap();
        let start = zone.when_clocks_show(after.parse().unwrap()).unwrap();
        let times = std::iter::successors(schedule.next_after(start, &zone), |time| {
            schedule.next_after(*time, &zone)
        });
        times
            .take(3)
            .map(|time| zone.at(time).format("%a%d %H:%M").to_string())
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn fields_mean_what_they_mean_in_crontab() {
        for (schedule, times) in [
            ("0 9 * * 0", "Sun04 09:00, Sun11 09:00, Sun18 09:00"),
            ("0 9 * * 7", "Sun04 09:00, Sun11 09:00, Sun18 09:00"),
            ("0 9 * * 1", "Mon05 09:00, Mon12 09:00, Mon19 09:00"),
            ("0 9 * * 5-7", "Fri02 09:00, Sat03 09:00, Sun04 09:00"),
            ("0 9 * jan SAT-sun", "Sat03 09:00, Sun04 09:00, Sat10 09:00"),
            ("0 9 6 * mon", "Mon05 09:00, Tue06 09:00, Mon12 09:00"),
            ("*/20  12 * * *", "Thu01 12:20, Thu01 12:40, Fri02 12:00"),
            ("@weekly", "Sun04 00:00, Sun11 00:00, Sun18 00:00"),
            ("0 0 30 2 *", ""),
        ] {
            assert_eq!(
                next_three(schedule, "Asia/Shanghai", "2026-01-01T12:00:00"),
                times,
                "{schedule}"
            );
        }
    }

    #[test]
    fn a_question_mark_restricts_nothing_and_names_have_any_case_and_length() {
        for (schedule, times) in [
            ("0 9 ? * Sun", "Sun04 09:00, Sun11 09:00, Sun18 09:00"),
            ("0 9 ? * MON-FRI", "Fri02 09:00, Mon05 09:00, Tue06 09:00"),
            ("0 9 15 * ?", "Thu15 09:00, Sun15 09:00, Sun15 09:00"),
            ("0 9 ? * ?", "Fri02 09:00, Sat03 09:00, Sun04 09:00"),
            ("0/30 9 1/1 * ?", "Fri02 09:00, Fri02 09:30, Sat03 09:00"),
            ("0 9 ? FEB Tues,THURSDAY", "Tue03 09:00, Thu05 09:00, Tue10 09:00"),
            ("0 9 1 March ?", "Sun01 09:00, Mon01 09:00, Wed01 09:00"),
            ("@Weekly", "Sun04 00:00, Sun11 00:00, Sun18 00:00"),
            ("0 9 */2 * ?", "Sat03 09:00, Mon05 09:00, Wed07 09:00"),
            ("0 9 */2 * mon", "Mon05 09:00, Mon19 09:00, Mon09 09:00"),
            ("0 9 ? * */2", "Sat03 09:00, Sun04 09:00, Tue06 09:00"),
        ] {
            assert_eq!(next_three(schedule, "UTC", "2026-01-01T12:00:00"), times, "{schedule}");
        }
    }

    #[test]
    fn what_only_quartz_has_is_refused_by_name() {
        for (schedule, reason) in [
            ("0 0 9 ? * SUN", "none for seconds"),
            ("0 9 L * ?", "`L`"),
            ("0 9 15W * ?", "`W`"),
            ("0 9 ? * 6L", "`L`"),
            ("0 9 ? * FRI#3", "`#`"),
            ("0 9 ? * s", "weekday"),
            ("? 9 * * *", "out of range"),
        ] {
            let error = schedule.parse::<Crontab>().unwrap_err().0;
            assert!(error.contains(reason), "{schedule}: {error}");
        }
    }

    #[test]
    fn a_change_of_clocks_neither_loses_nor_doubles_a_run() {
        assert_eq!(
            next_three("30 2 * * *", "America/New_York", "2026-03-07T00:00:00"),
            "Sat07 02:30, Sun08 03:00, Mon09 02:30"
        );
        assert_eq!(
            next_three("30 1 * * *", "America/New_York", "2026-10-31T00:00:00"),
            "Sat31 01:30, Sun01 01:30, Mon02 01:30"
        );
    }

    #[test]
    fn other_dialects_are_refused() {
        for schedule in [
            "",
            "0 0 9 * * 1",
            "0 9 * * 8",
            "60 9 * * *",
            "0 9 * * 5-2",
            "0 9 * * */0",
            "*/0 * * * *",
        ] {
            assert!(schedule.parse::<Crontab>().is_err(), "{schedule}");
        }
    }
}
