//! Writes a formula's loops as PTX, in either arithmetic. Each thread counts its iterations against the limit.

use super::{Formula, FormulaLoop, FormulaStep, Id};

/// A thread runs `LoopGuard::poll` after this many iterations.
const POLL_ITERATIONS: u32 = 1024;

/// The instructions with which a kernel keeps its loops from running for too long.
#[derive(Default)]
pub struct LoopGuard {
    /// These run now and then during a loop, and may end the thread.
    pub poll: String,
    /// These run before a thread that has exceeded the limit ends. `%culprit` is the index of the loop to blame.
    pub overrun: String,
}

/// Writes the instructions of a formula's nodes.
pub trait NodeEmitter {
    fn text(&mut self, text: &str);
    fn node(&mut self, id: Id);
    fn assign(&mut self, variable: Id, from: Id);
    /// Jumps to a label if a condition is false.
    fn leave_unless(&mut self, condition: Id, label: &str);
}

/// Writes all of a formula's steps.
pub fn emit_steps(emitter: &mut dyn NodeEmitter, formula: &Formula, guard: &LoopGuard) {
    let (limit, loops) = (formula.max_iterations, formula.loops.len());
    if loops > 0 {
        emitter.text(&format!(
            "{{\n.reg .b32 %spent, %checkpoint, %culprit, %entry<{loops}>;\n.reg .pred %within;
            mov.u32 %spent, 0;\nmov.u32 %checkpoint, {};",
            POLL_ITERATIONS.min(limit)
        ));
    }
    LoopWriter { emitter, guard, limit, enclosing: Vec::new() }.steps(&formula.steps);
    if loops > 0 {
        emitter.text("}");
    }
}

struct LoopWriter<'a> {
    emitter: &'a mut dyn NodeEmitter,
    guard: &'a LoopGuard,
    limit: u32,
    /// The indices of the loops that are being written, the outermost first.
    enclosing: Vec<usize>,
}

impl LoopWriter<'_> {
    fn steps(&mut self, steps: &[FormulaStep]) {
        for step in steps {
            match step {
                FormulaStep::Nodes(nodes) => nodes.clone().for_each(|id| self.emitter.node(id)),
                FormulaStep::Loop(repeated) => self.repeat(repeated),
            }
        }
    }

    fn repeat(&mut self, repeated: &FormulaLoop) {
        let (index, weight, limit) = (repeated.index, repeated.weight, self.limit);
        self.enclosing.push(index);
        repeated.starts.iter().for_each(|&(variable, first)| self.emitter.assign(variable, first));
        self.emitter.text(&format!("mov.u32 %entry{index}, %spent;\nhead{index}:\n.pragma \"nounroll\";"));
        repeated.head.clone().for_each(|id| self.emitter.node(id));
        self.emitter.leave_unless(repeated.condition, &format!("done{index}"));
        // The checkpoint never lies beyond the limit, so most iterations need only one comparison.
        self.emitter.text(&format!(
            "add.u32 %spent, %spent, {weight};
            setp.le.u32 %within, %spent, %checkpoint;\n@%within bra body{index};
            setp.le.u32 %within, %spent, {limit};\n@%within bra poll{index};
            mov.u32 %culprit, {};",
            self.enclosing[0]
        ));
        for inner in &self.enclosing[1..] {
            self.emitter.text(&format!(
                "sub.u32 %checkpoint, %spent, %entry{inner};\nsetp.gt.u32 %within, %checkpoint, {};
                @%within mov.u32 %culprit, {inner};",
                limit / 2
            ));
        }
        let LoopGuard { poll, overrun } = self.guard;
        self.emitter.text(&format!(
            "{overrun}\nret;\npoll{index}:
            add.u32 %checkpoint, %spent, {POLL_ITERATIONS};\nmin.u32 %checkpoint, %checkpoint, {limit};
            {poll}\nbody{index}:"
        ));
        self.steps(&repeated.body);
        repeated.updates.iter().for_each(|update| self.emitter.assign(update.node, update.next));
        self.emitter.text(&format!("bra head{index};\ndone{index}:"));
        self.enclosing.pop();
    }
}
