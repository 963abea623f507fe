//! What must hold on every chat platform. Each scenario runs the real binary once for each.
//!
//! A new adapter adds its stand-in to `support/scene.rs`, and one line to the macro here.

/// Makes the tests `qq::NAME`, `telegram::NAME` and so on of each named `async fn(Platform)`.
macro_rules! on_every_platform {
    ($($scenario:ident),+ $(,)?) => {
        on_every_platform!(qq = Qq: $($scenario)+);
        on_every_platform!(telegram = Telegram: $($scenario)+);
        on_every_platform!(qq_bot = QqBot: $($scenario)+);
        on_every_platform!(satori = Satori: $(
            #[ignore = "needs a Python with tests/python/requirements.txt, named in TEST_PYTHON"]
            $scenario
        )+);
    };
    ($module:ident = $platform:ident: $($(#[$attribute:meta])* $scenario:ident)+) => {
        mod $module {
            $(
                #[tokio::test]
                $(#[$attribute])*
                async fn $scenario() {
                    super::$scenario(crate::prelude::Platform::$platform).await;
                }
            )+
        }
    };
}

mod approvals;
mod features;
mod messages;
mod pairing;
mod script_calls;
