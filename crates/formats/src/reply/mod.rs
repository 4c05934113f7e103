//! What a provider's reply says about the request: its usage, or why it failed.

mod failure;
mod providers_tools;
mod usage;

pub use self::{
    failure::{Failure, classify},
    usage::{UsageMeter, usage},
};
pub(crate) use self::{providers_tools::is_providers_tool, usage::usage_in};
