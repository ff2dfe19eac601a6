//! The formula language, in which users write a view's `map` and `color` and element-wise operations on arrays.
//!
//! `lex`, `layout`, `statements` and `parse` turn text into a `Formula`, which is a list of nodes. `cpu` evaluates that
//! list row by row, and `ptx` compiles it for the GPU's driver. Both take their functions from `maths`. `integer` does
//! the same two jobs in exact integer arithmetic. `batch` and `ptx_loops` supply the loops for either arithmetic, and
//! `suspects` and `exposure` give the warnings.

mod assignment;
pub mod batch;
mod build;
mod context;
pub mod cpu;
mod exposure;
mod foreign;
mod functions;
pub mod integer;
mod layout;
mod lex;
#[cfg(test)]
mod loop_tests;
pub mod map;
pub mod maths;
mod names;
mod node;
mod parse;
pub mod ptx;
pub mod ptx_loops;
#[cfg(test)]
pub mod random_programs;
#[cfg(test)]
pub mod reference;
mod span;
mod statements;
mod suspects;
#[cfg(test)]
mod tests;

pub use context::{Context, ValueKind, input};
pub use node::{Binary, BitOperation, FormulaLoop, FormulaStep, Id, LoopVariable, Node, Unary};
pub use span::TextSpan;

use crate::base::error::Error;

/// A parsed formula, as a list of operations in the order in which they are evaluated.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    /// The source text, which error messages quote.
    pub text: String,
    /// The operations. Each is needed for the result or for a loop's condition, and equal ones are shared.
    pub nodes: Vec<Node>,
    /// The order in which the nodes are computed. Without loops, it is one step that holds them all.
    steps: Vec<FormulaStep>,
    /// The span of each loop's keyword, in the order of the text.
    loops: Vec<TextSpan>,
    /// The most iterations that all loops together may run for one element.
    max_iterations: u32,
    /// The span of the text that each node comes from.
    spans: Vec<TextSpan>,
    /// The type of the result.
    pub kind: ValueKind,
    /// The node that gives each component of the result.
    pub outputs: Vec<Id>,
    /// The name and the default value of each parameter, in the order of their declarations.
    pub parameters: Vec<(String, f64)>,
    /// Remarks on text that is valid but probably a mistake, each with a quotation.
    pub warnings: Vec<String>,
}

impl Formula {
    /// Returns whether the result depends on an input, given by its index in `Context::inputs`.
    pub fn uses(&self, input: usize) -> bool {
        self.nodes.contains(&Node::Input(input))
    }

    /// Returns whether a formula for pictures reads the view's own colours.
    pub fn reads_pixels(&self) -> bool {
        (input::RED..input::FIRST_UNIFORM).any(|input| self.uses(input))
    }

    /// Returns whether a formula for pictures is animated: it uses the time `t` or the frame number `n`.
    pub fn is_animated(&self) -> bool {
        self.uses(input::FIRST_UNIFORM + 2) || self.uses(input::FIRST_UNIFORM + 3)
    }

    pub fn has_loops(&self) -> bool {
        !self.loops.is_empty()
    }

    /// Lowers the limit on iterations, so that a test reaches it quickly.
    #[cfg(any(test, fuzzing))]
    #[must_use]
    pub fn with_max_iterations(self, max_iterations: u32) -> Self {
        Self { max_iterations, ..self }
    }

    /// Returns an error that quotes the formula, with a caret under the loop with this index.
    pub fn loop_error(&self, index: usize, message: &str) -> Error {
        Error::loop_failed(self.loops.get(index).copied().unwrap_or_default().quote(&self.text, message))
    }

    /// Returns the error for a loop that has exceeded the limit on iterations. `element` says what it ran for.
    pub fn overrun_error(&self, culprit: usize, element: &str) -> Error {
        let limit = self.max_iterations;
        let message = format!(
            "this loop does not end within the limit of {limit} iterations for one {element}, which all loops share; \
             check its condition, or shorten it"
        );
        self.loop_error(culprit, &message)
    }

    /// Returns an error that quotes the formula, with a caret under the text that a node comes from.
    pub fn error_at(&self, node: Id, message: &str) -> Error {
        self.spans.get(node).copied().unwrap_or_default().error(&self.text, message)
    }
}
