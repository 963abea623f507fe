//! Reads when a reminder is to fire.

use chrono::{DateTime, NaiveDateTime, NaiveTime, TimeDelta, Utc};

use crate::{crontab::Crontab, zone::Zone};

const MAX_AHEAD: TimeDelta = TimeDelta::days(5 * 366);
const MIN_GAP_FOR_MEMBERS: TimeDelta = TimeDelta::hours(1);
/// More than a day of hourly runs, so that `0,1 9 * * *` shows its gap too.
const RUNS_CHECKED: usize = 30;

pub(super) struct When<'a> {
    pub(super) at: Option<&'a str>,
    pub(super) in_seconds: Option<u32>,
    pub(super) cron: Option<&'a str>,
}

impl When<'_> {
    /// The first run, or what the model must correct.
    pub(super) fn first(
        &self,
        now: DateTime<Utc>,
        zone: &Zone,
        is_admin: bool,
    ) -> Result<DateTime<Utc>, String> {
        // Models fill the parameters that they do not mean with "" and 0.
        let due = match (self.at, self.in_seconds.filter(|it| *it > 0), self.cron) {
            (Some(at), None, None) => moment(at, now, zone)?,
            (None, Some(seconds), None) => now + TimeDelta::seconds(seconds.into()),
            (None, None, Some(cron)) => first_run(cron, now, zone, is_admin)?,
            _ => return Err("give exactly one of `at`, `inSeconds` and `cron`".to_owned()),
        };
        match due - now {
            ahead if ahead <= TimeDelta::zero() => Err(format!(
                "that is in the past; it is now {}",
                zone.at(now).format("%Y-%m-%d %H:%M:%S")
            )),
            ahead if ahead > MAX_AHEAD => Err("that is more than five years ahead".to_owned()),
            _ => Ok(due),
        }
    }
}

fn moment(text: &str, now: DateTime<Utc>, zone: &Zone) -> Result<DateTime<Utc>, String> {
    if let Ok(with_offset) = DateTime::parse_from_rfc3339(text) {
        return Ok(with_offset.to_utc());
    }
    let (spaced, here) = (text.replace('T', " "), zone.at(now).naive_local());
    let dated = ["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"]
        .iter()
        .find_map(|form| NaiveDateTime::parse_from_str(&spaced, form).ok());
    let coming = || {
        let today = here.date().and_time(NaiveTime::parse_from_str(text, "%H:%M").ok()?);
        Some(if today > here { today } else { today + TimeDelta::days(1) })
    };
    let time = dated.or_else(coming).ok_or("write `at` as 2026-01-31 08:30")?;
    zone.when_clocks_show(time).ok_or_else(|| "the clocks skip that time".to_owned())
}

fn first_run(
    cron: &str,
    now: DateTime<Utc>,
    zone: &Zone,
    is_admin: bool,
) -> Result<DateTime<Utc>, String> {
    let schedule = cron.parse::<Crontab>().map_err(|error| error.to_string())?;
    let runs = std::iter::successors(schedule.next_after(now, zone), |run| {
        schedule.next_after(*run, zone)
    });
    let runs: Vec<_> = runs.take(RUNS_CHECKED).collect();
    if !is_admin && runs.iter().zip(runs.iter().skip(1)).any(|(a, b)| *b - *a < MIN_GAP_FOR_MEMBERS)
    {
        return Err("a member's reminder may repeat once an hour at most".to_owned());
    }
    runs.first().copied().ok_or_else(|| "that schedule never comes".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(at: Option<&str>, cron: Option<&str>) -> String {
        // A Friday, and 20:00 there.
        let (now, zone) =
            ("2026-01-02T12:00:00Z".parse().unwrap(), "Asia/Shanghai".parse().unwrap());
        When { at, in_seconds: Some(0), cron }
            .first(now, &zone, false)
            .map_or_else(|fault| fault, |due| due.to_string())
    }

    #[test]
    fn times_are_read_in_the_zone() {
        for at in ["2026-01-03 09:00", "2026-01-03T09:00:00", "09:00", "2026-01-03T01:00:00Z"] {
            assert_eq!(first(Some(at), None), "2026-01-03 01:00:00 UTC");
        }
        assert_eq!(first(None, Some("0 9 * * 0")), "2026-01-04 01:00:00 UTC");
    }

    #[test]
    fn what_cannot_be_is_named() {
        for (at, cron, fault) in [
            (Some("2026-01-02 19:59"), None, "it is now 2026-01-02 20:00:00"),
            (Some("tomorrow"), None, "write `at` as"),
            (Some("2099-01-01 00:00"), None, "five years"),
            (Some("09:00"), Some("0 9 * * *"), "exactly one"),
            (None, Some("0,1 9 * * 1"), "once an hour"),
            (None, Some("0 0 30 2 *"), "never"),
        ] {
            assert!(first(at, cron).contains(fault), "{}", first(at, cron));
        }
    }
}
