//! Builds a formula's list of nodes. It shares common subexpressions, and removes the nodes that the result does not
//! need.

use std::collections::HashMap;
use std::ops::Range;

use super::{Binary, Formula, FormulaLoop, FormulaStep, Id, LoopVariable, Node, TextSpan, Unary, ValueKind};
use crate::base::limits::{MAX_LOOP_ITERATIONS, OPERATIONS_PER_ITERATION};

/// The value of an expression: one node for a number, or one for each component of a colour, a position or a ray.
#[derive(Clone, Debug)]
pub struct Value {
    pub kind: ValueKind,
    pub parts: Vec<Id>,
}

impl Value {
    /// Returns one component. A number stands for every component.
    pub fn part(&self, index: usize) -> Id {
        self.parts[index % self.parts.len()]
    }
}

/// A loop whose nodes are being added.
pub struct OpenLoop {
    index: usize,
    /// The steps that come before the loop in its block.
    earlier_steps: Vec<FormulaStep>,
}

impl From<Id> for Value {
    fn from(id: Id) -> Self {
        Self { kind: ValueKind::Number, parts: vec![id] }
    }
}

#[derive(Default)]
pub struct NodeBuilder {
    pub nodes: Vec<Node>,
    spans: Vec<TextSpan>,
    /// The index of each node so far, so that an equal node is reused.
    ids: HashMap<Node, Id>,
    /// The span of text that is recorded for the nodes that are added next.
    pub span: TextSpan,
    /// The steps of the innermost open loop's body, or else of the whole formula.
    steps: Vec<FormulaStep>,
    /// The first node that belongs to no step yet.
    first_new: Id,
    loops: Vec<TextSpan>,
    /// The condition of each loop, and the next value of each variable.
    conditions: Vec<Id>,
    next_values: HashMap<Id, Id>,
}

impl NodeBuilder {
    pub fn add(&mut self, node: Node) -> Id {
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.spans.push(self.span);
            self.nodes.len() - 1
        })
    }

    /// Adds a node that is not shared with an equal one.
    fn add_distinct(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        self.spans.push(self.span);
        self.nodes.len() - 1
    }

    pub fn variable(&mut self, first: Id) -> Id {
        self.add_distinct(Node::Variable(first))
    }

    pub fn unassigned(&mut self) -> Id {
        self.add_distinct(Node::Unassigned)
    }

    pub fn integer(&mut self, value: i64) -> Id {
        self.add(Node::Integer(value))
    }

    pub fn real(&mut self, value: f64) -> Id {
        self.add(Node::Real(value.to_bits()))
    }

    pub fn unary(&mut self, operation: Unary, a: Id) -> Id {
        self.add(Node::Unary(operation, a))
    }

    pub fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        match (operation, self.nodes[b]) {
            (Binary::Power, Node::Integer(exponent @ 0..=16)) => self.power(a, exponent),
            _ => self.add(Node::Binary(operation, a, b)),
        }
    }

    /// Adds a binary operation whose second operand is a constant.
    pub fn with_real(&mut self, operation: Binary, a: Id, b: f64) -> Id {
        let b = self.real(b);
        self.binary(operation, a, b)
    }

    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.add(Node::Select(condition, then, otherwise))
    }

    pub fn not(&mut self, a: Id) -> Id {
        let zero = self.integer(0);
        self.binary(Binary::Equal, a, zero)
    }

    /// Raises to a small integer power by repeated squaring, which is faster than `pow` and exact for integers.
    fn power(&mut self, base: Id, exponent: i64) -> Id {
        match exponent {
            0 => self.integer(1),
            1 => base,
            _ => {
                let half = self.power(base, exponent / 2);
                let square = self.binary(Binary::Multiply, half, half);
                if exponent % 2 == 0 { square } else { self.binary(Binary::Multiply, square, base) }
            }
        }
    }

    /// Returns the nodes that have been added since the last call.
    pub fn take_new_nodes(&mut self) -> Range<Id> {
        std::mem::replace(&mut self.first_new, self.nodes.len())..self.nodes.len()
    }

    /// Ends the present list of steps, and returns it.
    fn take_steps(&mut self) -> Vec<FormulaStep> {
        let nodes = self.take_new_nodes();
        self.steps.push(FormulaStep::Nodes(nodes));
        std::mem::take(&mut self.steps)
    }

    /// Starts a loop, whose variables must have been added.
    pub fn open_loop(&mut self, span: TextSpan) -> OpenLoop {
        self.loops.push(span);
        OpenLoop { index: self.loops.len() - 1, earlier_steps: self.take_steps() }
    }

    pub fn close_loop(&mut self, open: OpenLoop, head: Range<Id>, condition: Id, variables: Vec<LoopVariable>) {
        let mut updates: Vec<_> = variables.iter().copied().filter(|variable| variable.next != variable.node).collect();
        for update in &mut updates {
            // In a swap, one variable's next value is another variable. `min(v, v)` copies it before either changes.
            if variables.iter().any(|variable| variable.node == update.next) {
                update.next = self.binary(Binary::Min, update.next, update.next);
            }
        }
        self.conditions.push(condition);
        self.next_values.extend(updates.iter().map(|update| (update.node, update.next)));
        // A node inside the loop has no valid value after it, so it must not be shared with a later one.
        self.ids.retain(|_, id| *id < head.start);
        let start = |variable: &LoopVariable| Some((variable.node, *self.nodes[variable.node].operands().next()?));
        let (starts, body) = (variables.iter().filter_map(start).collect(), self.take_steps());
        self.steps = open.earlier_steps;
        let index = open.index;
        self.steps.push(FormulaStep::Loop(FormulaLoop { index, starts, head, condition, body, updates, weight: 1 }));
    }

    /// Returns the formula, without the nodes that the result does not need. Every loop stays, since it may not end.
    pub fn finish(
        mut self,
        text: &str,
        result: Value,
        parameters: Vec<(String, f64)>,
        warnings: Vec<String>,
    ) -> Formula {
        let (mut steps, mut needed) = (self.take_steps(), vec![false; self.nodes.len()]);
        let mut pending = [&result.parts[..], &self.conditions].concat();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut needed[id], true) {
                pending.extend(self.nodes[id].operands().map(|operand| *operand));
                pending.extend(self.next_values.get(&id));
            }
        }
        let (mut nodes, mut spans, mut new_ids) = (Vec::new(), Vec::new(), Vec::new());
        for ((mut node, span), &needed) in self.nodes.into_iter().zip(self.spans).zip(&needed) {
            new_ids.push(nodes.len());
            if needed {
                node.operands().for_each(|operand| *operand = new_ids[*operand]);
                nodes.push(node);
                spans.push(span);
            }
        }
        new_ids.push(nodes.len());
        renumber(&mut steps, &new_ids, &needed);
        Formula {
            text: text.to_owned(),
            nodes,
            steps,
            loops: self.loops,
            max_iterations: MAX_LOOP_ITERATIONS,
            spans,
            kind: result.kind,
            outputs: result.parts.iter().map(|&id| new_ids[id]).collect(),
            parameters,
            warnings,
        }
    }
}

/// Makes the steps refer to the nodes that remain, and weighs each loop. Returns the number of nodes in the steps that
/// are not loops.
fn renumber(steps: &mut [FormulaStep], new_ids: &[Id], needed: &[bool]) -> usize {
    let move_range = |nodes: &mut Range<Id>| {
        *nodes = new_ids[nodes.start]..new_ids[nodes.end];
        nodes.len()
    };
    let mut count = 0;
    for step in steps {
        match step {
            FormulaStep::Nodes(nodes) => count += move_range(nodes),
            FormulaStep::Loop(FormulaLoop { starts, head, condition, body, updates, weight, .. }) => {
                starts.retain(|(variable, _)| needed[*variable]);
                updates.retain(|update| needed[update.node]);
                let pairs = starts.iter_mut().map(|(variable, first)| [variable, first]);
                let pairs = pairs.chain(updates.iter_mut().map(|update| [&mut update.node, &mut update.next]));
                pairs.flatten().chain([condition]).for_each(|id| *id = new_ids[*id]);
                let head = move_range(head);
                *weight = (head + renumber(body, new_ids, needed)).div_ceil(OPERATIONS_PER_ITERATION).max(1) as u32;
                // Even a loop that runs no iteration computes its condition once.
                count += head;
            }
        }
    }
    count
}
