//! Timers, tasks, schedules and the clock.

use std::{fmt::Write, time::Duration};

use chrono::{DateTime, Datelike};
use serde_json::{Value, json};
use vicky_core::{Crontab, Zone};

use super::{Topic, Type, function, give, storage::entry_options};
use crate::{
    api::{Arguments, Bridge, Declaration, Response},
    protocol::{Request, Schedule},
};

/// A repeating timer with no pause would keep a core busy.
const MIN_INTERVAL: Duration = Duration::from_millis(10);
/// A smaller time lies before 1974, and is surely meant as a delay.
const MIN_TIME_MS: f64 = 1e11;
const MAX_TIME_MS: f64 = 1e14;
const TASK_AFTER: &[&str] = &["fn: Task", "ms?: number"];

pub(super) const TOPIC: Topic = Topic {
    name: "time",
    summary: "Timers, background tasks, jobs and the clock. They run with a member's rights. Jobs outlast reloads and restarts, and the rest ends with the script.",
    functions: &[
        function(
            "ctx.setTimer",
            &["ms: number", "fn: Task"],
            "Timer",
            "Runs `fn` again and again.",
            |bridge, given| {
                let every = every(given)?;
                bridge.start_timer(given.function()?, every).map(Response::Timer)
            },
        )
        .keeping_functions(),
        function(
            "vicky.cron",
            &["schedule: string", "fn: Task"],
            "Timer",
            "Runs `fn` on a crontab schedule, such as `30 8 * * 1-5`, in the configured zone.",
            cron,
        )
        .keeping_functions(),
        function(
            "coroutine.launch",
            &["fn: Job"],
            "void",
            "Starts a background task, which may outlast the call.",
            |bridge, given| {
                bridge.start_timer(given.function()?, Schedule::Once(Duration::ZERO)).and(give(()))
            },
        )
        .keeping_functions(),
        function(
            "vicky.job",
            &["name: string", "fn: JobFunction"],
            "void",
            "Says what to do when a job of this name is due.",
            |bridge, given| bridge.declare(Declaration::Job(given.id()?, given.function()?)),
        )
        .keeping_functions(),
        function(
            "vicky.schedule",
            &["name: string", "timeMs: number", "data?: any", "owner?: EntryOptions"],
            "Promise<string>",
            "Stores a job for that time, in milliseconds since 1970, and gives its id. Name an owner as for `vicky.kv.set`.",
            schedule,
        ),
        function(
            "vicky.unschedule",
            &["id: string"],
            "Promise<boolean>",
            "Removes a job, and says whether it was there.",
            |bridge, given| bridge.request(Request::Unschedule(given.id()?)),
        ),
        function("vicky.sleep", &["ms: number"], "Promise<void>", "Waits.", |bridge, given| {
            bridge.request(Request::Sleep(given.delay()?))
        }),
        function("vicky.now", &[], "Now", "The time in the configured zone.", now),
        function(
            "vicky.formatTime",
            &["timeMs: number", "format: string", "zone?: string"],
            "string",
            "A time in a format of `strftime`, such as `%Y-%m-%d %H:%M`. Default: the configured zone.",
            format_time,
        ),
        function("setTimeout", TASK_AFTER, "number", "Runs `fn` once.", |bridge, given| {
            give(bridge.start_timer(given.function()?, Schedule::Once(given.delay()?))?)
        })
        .keeping_functions(),
        function(
            "setInterval",
            TASK_AFTER,
            "number",
            "Runs `fn` again and again.",
            |bridge, given| give(bridge.start_timer(given.function()?, every(given)?)?),
        )
        .keeping_functions(),
        function("clearTimeout", &["id?: number"], "void", "Cancels a timeout.", cancel),
        function("clearInterval", &["id?: number"], "void", "Cancels an interval.", cancel),
    ],
    types: &[
        Type::Callback("Task", &["...args: any"], "any"),
        Type::Record("Timer", &[("cancel: Task", "Stops it.")]),
        Type::Callback("JobFunction", &["data: any"], "any"),
        Type::Callback("Job", &["co: Coroutine"], "any"),
        Type::Record(
            "Coroutine",
            &[
                ("delay: Delay", "Pauses this task alone. It needs no `await`."),
                ("launch: Launch", "Starts another task."),
            ],
        ),
        Type::Callback("Delay", &["ms: number"], "Promise<void>"),
        Type::Callback("Launch", &["fn: Job"], "void"),
        Type::Record(
            "Now",
            &[
                ("date: string", "Such as `2026-01-31`."),
                ("time: string", "Such as `08:30:00`."),
                ("weekday: number", "0 is Sunday."),
                ("day: number", "Days since 1970, so yesterday is one less."),
                ("ms: number", "Milliseconds since 1970."),
            ],
        ),
    ],
};

fn every(given: &mut Arguments) -> Result<Schedule, String> {
    Ok(Schedule::Every(given.delay()?.max(MIN_INTERVAL)))
}

fn cancel(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    Ok(bridge.cancel_timer(given.take::<Value>()?.as_u64()))
}

fn cron(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let text: String = given.take()?;
    let crontab = text.parse::<Crontab>().map_err(|error| error.to_string())?;
    crontab.next_after(bridge.now(), &bridge.zone).ok_or("that day never comes")?;
    bridge.start_timer(given.function()?, Schedule::Cron(text)).map(Response::Timer)
}

fn now(bridge: &mut Bridge, _: &mut Arguments) -> Result<Response, String> {
    let now = bridge.zone.at(bridge.now());
    give(json!({
        "date": now.format("%Y-%m-%d").to_string(),
        "time": now.format("%H:%M:%S").to_string(),
        "weekday": now.weekday().num_days_from_sunday(),
        "day": now.date_naive().to_epoch_days(),
        "ms": now.timestamp_millis(),
    }))
}

/// Milliseconds since 1970. A `Date` arrives as its ISO text.
fn moment(value: Value) -> Result<f64, String> {
    let of_date = value.as_str().and_then(|text| DateTime::parse_from_rfc3339(text).ok());
    let millis = value.as_f64().or(of_date.map(|date| date.timestamp_millis() as f64));
    millis.ok_or_else(|| "expected milliseconds since 1970".to_owned())
}

fn schedule(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let (job, time) = (given.id()?, given.take_with(moment)?);
    if !(MIN_TIME_MS..MAX_TIME_MS).contains(&time) {
        return Err(
            "`timeMs` counts from 1970; for a delay, give vicky.now().ms + delay".to_owned()
        );
    }
    let (data, owner) = (given.take_packet(Ok)?, entry_options(given)?.owner);
    bridge.request(Request::Schedule { job, time_ms: time as i64, data, owner })
}

fn format_time(bridge: &mut Bridge, given: &mut Arguments) -> Result<Response, String> {
    let time = DateTime::from_timestamp_millis(given.take_with(moment)? as i64)
        .ok_or("that time is too far off")?;
    let (format, zone) = (given.take::<String>()?, given.take::<Option<String>>()?);
    let zone =
        zone.map(|zone| zone.parse::<Zone>()).transpose().map_err(|error| error.to_string())?;
    let mut text = String::new();
    write!(text, "{}", zone.as_ref().unwrap_or(&bridge.zone).at(time).format(&format))
        .map_err(|_| format!("`{format}` is no format of strftime"))?;
    give(text)
}
