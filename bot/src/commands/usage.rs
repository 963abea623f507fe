//! `/usage [DAYS]`

use std::{collections::HashMap, sync::Arc};

use chrono::Days;
use vicky_core::{
    Account, ConversationKind, Language, Spending, Texts, Tool, ToolContext, ToolError, ToolSpec,
};

use crate::live_config::LiveConfig;

const MAX_DAYS: u64 = 92;
const TOP: usize = 5;

pub(super) fn command(live: Arc<LiveConfig>) -> Arc<dyn Tool> {
    let spec = ToolSpec::own_command("usage", Texts::help_usage);
    super::command(spec, move |context, text| {
        let currency = live.now().config.currency().to_owned();
        async move { report(&context, &text, &currency).await }
    })
}

async fn report(context: &ToolContext, text: &str, currency: &str) -> Result<String, ToolError> {
    let (language, chat, is_admin) =
        (context.language(), context.conversation(), context.speaker().is_admin());
    let days = if text.is_empty() {
        Some(1)
    } else {
        vicky_core::text::read_number(text)
            .filter(|days| context.speaker().moderates() && (1..=MAX_DAYS).contains(days))
    };
    let days = days.ok_or_else(|| ToolError::public(language.texts().usage_usage(MAX_DAYS)))?;
    let (today, mut totals) =
        (context.inbound().sent_at.date_naive(), HashMap::<Account, Spending>::new());
    for day in (0..days).filter_map(|back| today.checked_sub_days(Days::new(back))) {
        for (account, spending) in context.agent().spending(day).await.map_err(ToolError::new)? {
            *totals.entry(account).or_default() += spending;
        }
    }
    let limits = context.agent().settings(chat).limits;
    let you = (
        Account::User(context.user_id().clone()),
        language.texts().usage_you(),
        if is_admin { 0 } else { limits.user.tokens_per_day },
    );
    let you = Some(you).filter(|_| chat.kind() != ConversationKind::Console);
    let group = chat.group_id().map(|id| {
        (Account::Group(id.to_owned()), language.texts().usage_group(), limits.group.tokens_per_day)
    });
    let overall = is_admin.then_some((
        Account::Overall,
        language.texts().usage_overall(),
        limits.overall.tokens_per_day,
    ));
    let mut lines = vec![match days {
        1 => language.texts().usage_on_day(today),
        _ => language.texts().usage_in_days(days),
    }];
    let has_discount = totals.values().any(|spending| spending.discount > 0);
    for (account, label, budget) in you.into_iter().chain(group).chain(overall) {
        let spending = totals.remove(&account).unwrap_or_default();
        lines.push(format!(
            "{label}: {}",
            figures(spending, if days == 1 { budget } else { 0 }, currency, language)
        ));
    }
    // Others' numbers and groups are not for a group to read.
    if is_admin && chat.group_id().is_none() {
        let mut others: Vec<_> = totals.into_iter().collect();
        others.sort_by_key(|(account, spending)| {
            (std::cmp::Reverse(spending.tokens()), account.to_string())
        });
        for kind in ["group:", "user:", "script:"] {
            let top = others
                .iter()
                .filter(|(account, _)| account.to_string().starts_with(kind))
                .take(TOP);
            lines.extend(top.map(|(account, spending)| {
                format!("{account}: {}", figures(*spending, 0, currency, language))
            }));
        }
    }
    lines.extend(has_discount.then(|| language.texts().usage_discount().to_owned()));
    Ok(lines.join("\n"))
}

fn figures(spending: Spending, budget: u64, currency: &str, language: Language) -> String {
    let Spending { requests, input, cached, output, cost, embedded, .. } = spending;
    let tokens = if budget > 0 {
        format!("{} / {budget}", spending.tokens())
    } else {
        spending.tokens().to_string()
    };
    let hits = cached.saturating_mul(100) / input.max(1);
    let texts = language.texts();
    let mut rest = if embedded > 0 { texts.usage_embedded(embedded) } else { String::new() };
    if cost > 0.0 {
        rest += &format!("{}{currency}{cost:.4}", texts.list_separator());
        if spending.unpriced_tokens() > 0 {
            rest += &texts.usage_unpriced(spending.unpriced_tokens());
        }
    }
    texts.usage_figures(rest, hits, input, output, requests, tokens)
}
