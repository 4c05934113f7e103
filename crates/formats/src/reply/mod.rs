//! What a provider's reply says about the request: its usage, or why it failed.

mod failure;
mod usage;

pub(crate) use self::usage::usage_in;
pub use self::{
    failure::{Failure, classify},
    usage::{UsageMeter, usage},
};
