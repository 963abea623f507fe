//! `vicky.render`. The renderer fetches nothing, so the host gets it the pictures that the script may fetch.

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};

use super::{instance::Instance, services::Answer, web::Web};
use crate::{
    Card, RenderError,
    packet::Packet,
    settings::{file_too_large, raised_by},
};

const MAX_FETCHED: usize = 50;
const FETCHES_AT_ONCE: usize = 4;

impl Instance<'_> {
    pub(super) fn render(&self, mut card: Card) -> Result<Answer, String> {
        let render = self.host.services.render.clone().ok_or("this program cannot draw")?;
        let (web, limits) = (self.web(), self.version.settings.limits);
        let too_large =
            file_too_large("the sum of a card's pictures", self.version.source.name(), &limits);
        let (budget, script) =
            (Arc::clone(&self.version.card_pictures), self.version.source.name().to_owned());
        let draw = async move {
            let drawn = match render(card.clone()).await {
                Err(RenderError::NeedsPictures(names)) => {
                    check(&web, &names)?;
                    if !names.iter().all(|_| budget.lock().spend()) {
                        let (limit, key) =
                            (limits.requests_per_minute, raised_by(&script, "requestsPerMinute"));
                        return Err(format!(
                            "vicky.render: a script's cards may fetch {limit} pictures a minute; {key}"
                        ));
                    }
                    // As in a browser, a picture that does not come leaves a gap.
                    let fetch = |name: String| {
                        web.get(name.clone()).map(|bytes| (name, bytes.unwrap_or_default()))
                    };
                    let (mut fetched, mut room) = (
                        stream::iter(names).map(fetch).buffer_unordered(FETCHES_AT_ONCE),
                        limits.file_bytes,
                    );
                    while let Some((name, bytes)) = fetched.next().await {
                        room = room.checked_sub(bytes.len()).ok_or_else(|| too_large.clone())?;
                        card.pictures.insert(name, bytes.into());
                    }
                    render(card).await
                }
                other => other,
            };
            drawn.map(Packet::of_bytes).map_err(|error| format!("vicky.render: {error}"))
        };
        Ok(draw.boxed())
    }
}

fn check(web: &Web, names: &[String]) -> Result<(), String> {
    if names.len() > MAX_FETCHED {
        return Err(format!("vicky.render: a card may fetch {MAX_FETCHED} pictures"));
    }
    names.iter().try_for_each(|name| match url::Url::parse(name) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            web.hosts.check(name).map_err(|_| {
                let host = url.host_str().unwrap_or_default();
                format!("vicky.render: a picture needs {host:?} in the script's `permissions.net`")
            })
        }
        _ => Err(format!("vicky.render: there is no picture `{name}`; give its bytes in `images`")),
    })
}
