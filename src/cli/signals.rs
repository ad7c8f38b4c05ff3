//! The first SIGINT or SIGTERM asks the run to stop cleanly, and a second ends it at once.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::Blame;

pub fn stop_flag() -> Arc<AtomicBool> {
    static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // Without a handler the signal kills the run, which the next one recovers from.
            let _ = flag::register_conditional_shutdown(
                signal,
                Blame::Interrupted as i32,
                stop.clone(),
            );
            let _ = flag::register(signal, stop.clone());
        }
        crate::source::stop_reading_on(stop.clone());
        stop
    });
    STOP.clone()
}
