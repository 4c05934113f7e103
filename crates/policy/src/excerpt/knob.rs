use std::sync::{
    Mutex,
    atomic::{AtomicU32, Ordering::Relaxed},
};
pub static ALL: Mutex<Vec<(&'static str, &'static AtomicU32)>> = Mutex::new(Vec::new());
macro_rules! k {
    ($name:ident, $default:expr) => {{
        static SLOT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(u32::MAX);
        match SLOT.load(std::sync::atomic::Ordering::Relaxed) {
            u32::MAX => crate::excerpt::knob::register(stringify!($name), &SLOT, $default),
            bits => f32::from_bits(bits),
        }
    }};
}
pub fn register(name: &'static str, slot: &'static AtomicU32, default: f32) -> f32 {
    let value = std::env::var(format!("K_{name}")).ok().and_then(|v| v.parse().ok()).unwrap_or(default);
    slot.store(value.to_bits(), Relaxed);
    ALL.lock().unwrap().push((name, slot));
    value
}
impl crate::Memo {
    #[doc(hidden)]
    pub fn knobs() -> Vec<(&'static str, &'static AtomicU32)> {
        ALL.lock().unwrap().clone()
    }
}
