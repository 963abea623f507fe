//! What the agent itself says in a chat.

use crate::{
    ProviderErrorKind as Kind,
    agent::ending::TurnError,
    language::Language,
    meter::limits::{Account, LimitError},
    session::SessionError,
    tool::CallError,
};

/// The line for something that the person can put right, and the operator need not hear of.
pub(crate) fn refusal(language: Language, error: &TurnError) -> Option<String> {
    let texts = language.texts();
    let text = match error {
        TurnError::Busy => texts.refusal_busy(),
        TurnError::TooLong { limit } => {
            return Some(language.texts().refusal_too_long(limit));
        }
        TurnError::Interrupted => texts.refusal_interrupted(),
        TurnError::OutcomeUnknown { name } => {
            return Some(language.texts().refusal_outcome_unknown(name));
        }
        TurnError::Command(CallError::Failed(error)) => {
            return error.public_message().map(str::to_owned);
        }
        TurnError::Command(CallError::Forbidden(_)) => texts.refusal_forbidden(),
        TurnError::Command(CallError::Refused(_)) => texts.refusal_risky(),
        TurnError::Session(error) => match error {
            SessionError::Unknown => texts.session_unknown(),
            SessionError::Ambiguous => texts.session_ambiguous(),
            SessionError::NoSuchTurn => texts.session_no_such_turn(),
            SessionError::BadName => texts.session_bad_name(),
            SessionError::NothingOld => texts.session_nothing_old(),
            SessionError::Vetoed => texts.session_vetoed(),
        },
        _ => return None,
    };
    Some(text.to_owned())
}

pub(crate) fn limit_reached(language: Language, limit: &LimitError) -> &'static str {
    let texts = language.texts();
    match limit {
        LimitError::Rate(Account::User(_), _) => texts.limit_user_rate(),
        LimitError::Commands(..) => texts.limit_command_rate(),
        LimitError::Rate(..) => texts.limit_rate(),
        LimitError::Tokens(Account::User(_), _) => texts.limit_user_budget(),
        LimitError::Tokens(Account::Group(_), _) => texts.limit_group_budget(),
        LimitError::Tokens(..) => texts.limit_budget(),
    }
}

pub(crate) fn limit_in_figures(language: Language, limit: &LimitError) -> String {
    match limit {
        LimitError::Rate(account, turns) => {
            format!("{account}, {turns} {}", language.texts().unit_turns_per_minute())
        }
        LimitError::Commands(account, commands) => {
            format!("{account}, {commands} {}", language.texts().unit_commands_per_minute())
        }
        LimitError::Tokens(account, tokens) => {
            format!("{account}, {tokens} {}", language.texts().unit_tokens_per_day())
        }
    }
}

pub(crate) fn failure(language: Language, error: &TurnError, id: &str) -> String {
    let texts = language.texts();
    let what = match error {
        TurnError::Provider(error) => match error.kind() {
            Kind::NotConfigured => texts.error_not_configured(),
            Kind::Auth => texts.error_auth(),
            Kind::Quota => texts.error_quota(),
            Kind::RateLimit => texts.error_rate_limit(),
            Kind::Unavailable => texts.error_unavailable(),
            Kind::Timeout => texts.error_timeout(),
            Kind::ContextOverflow => texts.error_context_overflow(),
            Kind::Moderated => texts.error_moderated(),
            Kind::UnknownModel => texts.error_unknown_model(),
            Kind::Rejected | Kind::Malformed => texts.error_request(),
        },
        TurnError::EmptyAnswer => texts.error_empty_answer(),
        TurnError::Store(_) => texts.error_store(),
        TurnError::Command(CallError::Timeout(_)) => texts.error_command_timeout(),
        TurnError::Command(_) => texts.error_command(),
        _ => texts.error_other(),
    };
    language.texts().error_with_id(id, what)
}

pub(crate) fn unknown_command(language: Language, name: &str, has_help: bool) -> String {
    let hint = if has_help { language.texts().command_help_hint() } else { "" };
    language.texts().command_unknown(hint, name)
}

pub(crate) fn unfinished(language: Language) -> &'static str {
    language.texts().turn_unfinished()
}

/// The answer to a bare `/approve` that has approved nothing, with this many requests waiting.
pub(crate) fn code_needed(language: Language, waiting: usize) -> &'static str {
    match waiting {
        0 => language.texts().approve_nothing_waits(),
        1 => language.texts().approve_not_seen(),
        _ => language.texts().approve_several_wait(),
    }
}

pub(crate) fn no_request_named(language: Language) -> &'static str {
    language.texts().approve_no_request_named()
}

pub(crate) fn no_such_code(language: Language) -> &'static str {
    language.texts().approve_no_such_code()
}

pub(crate) fn stopping(language: Language) -> &'static str {
    language.texts().turn_shutting_down()
}

pub(crate) fn stopped(language: Language, turns: usize) -> &'static str {
    match turns {
        0 => language.texts().stop_nothing(),
        _ => language.texts().stop_done(),
    }
}

pub(crate) fn task_not_run(language: Language, creator: &crate::UserId, reason: &str) -> String {
    language.texts().reminder_task_not_run(creator, reason)
}
