//! Logs each distinct message about an input once, however often the input is reopened.

use std::sync::{Arc, Mutex};

use log::Level;

const MAX_MESSAGES: usize = 64;

#[derive(Clone, Default)]
pub struct OnceLogger {
    /// The input's name, which starts each message.
    pub name: String,
    pub logged: Arc<Mutex<Vec<String>>>,
}

impl OnceLogger {
    pub fn log(&self, level: Level, text: String) {
        if let Some(mut logged) =
            self.logged.lock().ok().filter(|logged| logged.len() < MAX_MESSAGES && !logged.contains(&text))
        {
            log::log!(level, "{}: {text}", self.name);
            logged.push(text);
        }
    }
}
