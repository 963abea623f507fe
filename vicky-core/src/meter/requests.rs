//! The one way to a model: every request is paid for, and falls back when its model fails.

use std::sync::atomic::{AtomicBool, Ordering};

use chrono::{NaiveDate, Utc};

use super::limits::Payer;
use crate::{
    ProviderErrorKind as Kind,
    agent::{ending::TurnError, exchange::Exchange},
    meter::limits::{Account, Allowance, Spending},
    provider::{Answer, Model, OnDelta, Request, Usage},
    text::estimate_tokens,
    trace::TraceStep,
};

/// What a request is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Errand {
    Turn,
    /// A tool's own request.
    Aside,
    /// Work that a cheaper model can do.
    Background,
}

impl Exchange {
    pub(crate) fn payers(&self) -> Vec<Payer> {
        self.settings.limits.payers(&self.inbound)
    }

    /// A group's summary serves everyone's later turns, so whoever happens to speak when it is due does not pay.
    pub(crate) fn payers_of_upkeep(&self) -> Vec<Payer> {
        let mut payers = self.payers();
        if self.inbound.conversation.group_id().is_some() {
            payers.retain(|(account, _)| !matches!(account, Account::User(_)));
        }
        payers
    }

    /// Counts tokens that an embedding model has already billed, at `price` for a million.
    pub(crate) async fn count_embedding(
        &self,
        tokens: u64,
        price: Option<f64>,
    ) -> Result<(), TurnError> {
        let unlimited = |(account, _): Payer| (account, Allowance::default());
        let payers = Vec::from_iter(self.payers().into_iter().map(unlimited));
        let mut reservation = self.agent.meter().ledger.reserve(&payers, 0, self.today()).await?;
        reservation.charge = Some(Spending::of_embedding(tokens, price, self.settings.model.price));
        Ok(())
    }

    pub(crate) fn today(&self) -> NaiveDate {
        Utc::now().with_timezone(self.inbound.sent_at.offset()).date_naive()
    }

    /// A request outside the loop. A script's counts against that script's rate and budget too.
    pub(crate) async fn ask_aside(
        &self,
        request: &Request,
        script: Option<&str>,
    ) -> Result<Answer, TurnError> {
        let script = script.map(|it| (Account::Script(it.to_owned()), self.settings.limits.script));
        self.agent.meter().rates.admit(script.as_slice())?;
        let payers: Vec<_> = script.into_iter().chain(self.payers()).collect();
        self.complete(
            Errand::Aside,
            &payers,
            request.clone(),
            request.estimate_tokens(),
            OnDelta::default(),
        )
        .await
    }

    pub(crate) async fn ask_in_background(&self, request: Request) -> Result<Answer, TurnError> {
        let size = request.estimate_tokens();
        self.complete(Errand::Background, &self.payers(), request, size, OnDelta::default()).await
    }

    /// `input` is the estimated size of the request.
    pub(crate) async fn complete(
        &self,
        errand: Errand,
        payers: &[Payer],
        mut request: Request,
        input: usize,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, TurnError> {
        let conversation = &self.inbound.conversation;
        let choice = self.choice.get_or_try_init(|| self.agent.choice(conversation)).await?;
        if errand == Errand::Turn {
            request.thinking = choice.thinking;
        }
        let has_shown = AtomicBool::new(false);
        let show = |text: &str| {
            has_shown.store(true, Ordering::Relaxed);
            on_delta.text(text);
        };
        let on_delta = if on_delta.is_wanted() { OnDelta::new(&show) } else { on_delta };
        let (mut model, others) = self.line_up(errand, choice.model_in(&self.settings));
        let (mut others, mut rejection) = (others.into_iter(), None);
        loop {
            let outcome = self.pay_for(model, payers, &request, input as u64, on_delta).await;
            let Err(TurnError::Provider(error)) = &outcome else {
                return outcome.inspect(|_| model.note_health(true));
            };
            // Another model would be no cure for what the request itself is at fault for.
            if matches!(error.kind(), Kind::ContextOverflow | Kind::Moderated) {
                return outcome;
            }
            match error.kind() {
                Kind::Rejected => _ = rejection.get_or_insert_with(|| error.clone()),
                _ => model.note_health(false),
            }
            let Some(next) = others.next().filter(|_| !has_shown.load(Ordering::Relaxed)) else {
                // The turn must learn that its context was refused, whatever else has failed.
                return rejection.map_or(outcome, |it| Err(it.into()));
            };
            let (failed, name) = (&model.name, &next.name);
            tracing::warn!("the model {failed} failed, so {name} is asked: {error}");
            self.inbound.trace().into_iter().for_each(|trace| {
                trace.note(self.settings.language.texts().why_model_failed(failed, name));
            });
            model = next;
        }
    }

    /// The model to ask, and those to ask after it. Any that has just failed comes last.
    fn line_up<'a>(&'a self, errand: Errand, chosen: &'a Model) -> (&'a Model, Vec<&'a Model>) {
        let settings = &self.settings;
        let cheaper = settings.background.iter().filter(|_| errand == Errand::Background);
        let mut models: Vec<&Model> = Vec::new();
        for model in cheaper.chain([chosen]).chain(&settings.fallback) {
            if models.iter().all(|it| it.name != model.name) {
                models.push(model);
            }
        }
        models.sort_by_key(|model| model.is_cooling_down(settings.cool_down));
        (models.remove(0), models)
    }

    async fn pay_for(
        &self,
        model: &Model,
        payers: &[Payer],
        request: &Request,
        input: u64,
        on_delta: OnDelta<'_>,
    ) -> Result<Answer, TurnError> {
        // Tokenizers differ, so the estimate gets a margin.
        let most = input
            + input / 2
            + model.max_output_tokens.min(request.max_tokens.map_or(u64::MAX, Into::into));
        let mut reservation = self.agent.meter().ledger.reserve(payers, most, self.today()).await?;
        // A request that is given up has probably been read, and is billed.
        reservation.charge = Some(Spending::of(Usage::new(input, 0), model.price));
        let blind = (!model.vision).then(|| request.without_images());
        let answer = model.provider.complete(blind.as_ref().unwrap_or(request), on_delta).await;
        let answer = answer.inspect_err(|error| {
            reservation.charge.take_if(|_| error.kind() != Kind::Timeout);
        })?;
        let counted = answer.usage.filter(|usage| usage.input > 0);
        let usage = counted.unwrap_or_else(|| Usage::new(input, estimate_output(&answer)));
        reservation.charge = Some(Spending::of(usage, model.price));
        let Usage { input, cached, output, .. } = usage;
        self.agent.meter().tally.count(|it| {
            it.answers += 1;
            it.input_tokens = it.input_tokens.saturating_add(input);
            it.cached_tokens = it.cached_tokens.saturating_add(cached);
            it.output_tokens = it.output_tokens.saturating_add(output);
        });
        self.inbound.note(|| TraceStep::Tokens { input, cached, output });
        Ok(answer)
    }
}

fn estimate_output(answer: &Answer) -> u64 {
    let calls = answer.calls.iter().map(|call| estimate_tokens(&call.arguments.to_string()));
    (estimate_tokens(&answer.text) + estimate_tokens(&answer.reasoning) + calls.sum::<usize>())
        as u64
}
