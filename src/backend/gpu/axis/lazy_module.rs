//! Loads a module of the library's kernels when one of them is first launched.

use std::ffi::CStr;
use std::sync::{Arc, Mutex, OnceLock};

use crate::backend::gpu::binaries::LibraryModule;
use crate::backend::gpu::driver::{Device, Function, Module};
use crate::base::error::{Error, Result};
use crate::base::sync::lock;

pub struct LazyModule {
    pub device: Arc<Device>,
    builds: &'static LibraryModule,
    module: Mutex<Option<Arc<Module>>>,
    /// Each kernel is looked up only when it is needed, since newer drivers load its code only then.
    functions: Vec<(&'static CStr, OnceLock<Function>)>,
}

impl LazyModule {
    pub fn new(device: &Arc<Device>, builds: &'static LibraryModule, names: &[&'static CStr]) -> Self {
        let functions = names.iter().map(|name| (*name, OnceLock::new())).collect();
        Self { device: device.clone(), builds, module: Mutex::default(), functions }
    }

    pub fn function(&self, name: &'static CStr) -> Result<&Function> {
        let Some((_, slot)) = self.functions.iter().find(|(known, _)| *known == name) else {
            return Err(Error::failed(format!("there is no kernel {name:?}")));
        };
        if let Some(function) = slot.get() {
            return Ok(function);
        }
        let mut module = lock(&self.module);
        let function = match &*module {
            Some(module) => module.function(name),
            None => module.insert(self.builds.load(&self.device)?).function(name),
        }?;
        Ok(slot.get_or_init(|| function))
    }
}
