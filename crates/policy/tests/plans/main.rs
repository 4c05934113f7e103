//! What every plan must do, and what a checkpoint keeps.

mod checkpoint;
mod faults;
mod frame;
mod history;
mod properties;
mod supplement;
