//! Turns signals into requests: SIGINT and SIGTERM stop the run, and SIGHUP reloads its settings.

use std::time::Duration;

use crossbeam_channel::Receiver;

use crate::base::error::{Error, Result};
use crate::base::sync::Flag;
use crate::os::process::exit_at_once;
use crate::os::signals::Signals;

/// The process exits this long after a stop signal at the latest, even if it hangs in opening a pipe or in logging.
const STOP_GRACE: Duration = Duration::from_millis(1750);

/// Starts the signal thread. Returns the flag that a stop raises, and a channel of requests to reload.
pub fn watch() -> Result<(Flag, Receiver<()>)> {
    let failure =
        |error| Error::failed(format!("cannot watch for signals: {error}; raise the limit on files or tasks"));
    let mut signals = Signals::catch().map_err(failure)?;
    let (stop, (reload, reloads)) = (Flag::default(), crossbeam_channel::bounded(1));
    let raised = stop.clone();
    let watcher = move || {
        signals.wait_for_stop(|| _ = reload.try_send(()));
        raised.raise();
        std::thread::sleep(STOP_GRACE);
        exit_at_once(0)
    };
    std::thread::Builder::new().name("signals".to_owned()).spawn(watcher).map_err(failure)?;
    Ok((stop, reloads))
}
