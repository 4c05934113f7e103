//! The real binary under races, crashes and damage. Nothing acknowledged is lost, and nothing is doubled.

#![cfg(unix)]

/// Runs each test, which takes a `Backend`, on both.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::home::Backend;

            #[test]
            fn sqlite() {
                super::$test(&Backend::Sqlite);
            }

            #[test]
            #[ignore = "needs PostgreSQL at THROUGHLINE_TEST_POSTGRES"]
            fn postgres() {
                super::$test(&Backend::postgres());
            }
        }
    )*};
}

mod copying;
mod crashes;
mod damage;
mod erasure;
mod history;
mod home;
mod migration;
mod pooling;
mod released;
mod service;
mod serving;
mod sharing;
mod tenants;
mod terminal;
mod upkeep;
