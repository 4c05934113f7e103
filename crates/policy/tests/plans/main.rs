//! What every plan must do, and what a checkpoint keeps.

mod checkpoint;
mod faults;
mod frame;
mod history;
mod horizon;
mod in_hand;
mod properties;
mod results;
mod state;
mod steps;
mod supplement;
mod texts;
mod words;
