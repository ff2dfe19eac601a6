//! Finds the places in a formula that are valid, but probably do not mean what their writer thinks.

use super::{Binary, Context, Id, Node, TextSpan, Unary};

/// The inputs that are always whole numbers.
const WHOLE_INPUTS: [&str; 8] = ["x", "y", "w", "h", "n", "sw", "sh", "i"];
/// A larger constant next to `^` is more likely a pattern of bits than a part of a power.
const LARGEST_USUAL_POWER: i64 = 16;

/// What is known about a node's values.
#[derive(Clone, Copy, Default)]
struct NodeFacts {
    is_whole: bool,
    /// It is 0 or 1.
    is_condition: bool,
    varies: bool,
}

/// The warnings about a formula, and the operators that may turn out to deserve one.
#[derive(Default)]
pub struct Suspects {
    /// The span of each operator, and its operands.
    pub operators: Vec<(TextSpan, [Id; 2])>,
    /// The nodes of the view's own colours, which range from 0 to 1.
    pub levels: Vec<Id>,
    /// The first name whose meaning depends on its letter case, with the warning about it.
    pub case: Option<(TextSpan, String)>,
    /// The first built-in name that is hidden by a definition in another case, with the warning about it.
    pub hidden: Option<(TextSpan, String)>,
}

impl Suspects {
    /// Returns the warnings in the order of the text, with at most one of each kind.
    pub fn warnings(self, text: &str, context: Context, nodes: &[Node], parameters: &[(String, f64)]) -> Vec<String> {
        let facts = facts(context, nodes, parameters);
        let mut found: Vec<_> = self.case.into_iter().chain(self.hidden).collect();
        for (span, [a, b]) in self.operators {
            let is_over = |id: Id, limit| matches!(nodes[id], Node::Integer(value) if value > limit);
            let is_bits = |id: Id| facts[id].is_whole && (facts[id].varies || is_over(id, LARGEST_USUAL_POWER));
            let are_conditions = facts[a].is_condition && facts[b].is_condition;
            let is_byte_level = |level, limit| self.levels.contains(&level) && is_over(limit, 1);
            let message = match &text[span.start..span.end] {
                "^" | "^=" if is_bits(a) && is_bits(b) => {
                    "`^` raises to a power; write bitxor(a, b) for bits, or `**` if you mean a power"
                }
                "&" | "&=" if !are_conditions => {
                    "`&` is the logical `and`, which gives 0 or 1; write bitand(a, b) for bits, or `and` if you mean it"
                }
                "|" | "|=" if !are_conditions => {
                    "`|` is the logical `or`, which gives 0 or 1; write bitor(a, b) for bits, or `or` if you mean it"
                }
                "~" if !are_conditions => {
                    "`~` is the logical `not`, which gives 0 or 1; write bitnot(a) for bits, or `not` if you mean it"
                }
                "<" | "<=" | ">" | ">=" | "==" | "!=" | "-" if is_byte_level(a, b) || is_byte_level(b, a) => {
                    "the view's colours range from 0 to 1, not to 255; divide this number by 255"
                }
                _ => continue,
            };
            if found.iter().all(|(_, known)| known != message) {
                found.push((span, message.to_owned()));
            }
        }
        found.sort_by_key(|(span, _)| span.start);
        found.iter().map(|(span, message)| span.quote(text, message)).collect()
    }
}

fn facts(context: Context, nodes: &[Node], parameters: &[(String, f64)]) -> Vec<NodeFacts> {
    let constant = |value: f64| NodeFacts {
        is_whole: value.fract() == 0.0,
        is_condition: value == 0.0 || value == 1.0,
        varies: false,
    };
    let both = |a: NodeFacts, b: NodeFacts| NodeFacts {
        is_whole: a.is_whole && b.is_whole,
        is_condition: a.is_condition && b.is_condition,
        varies: a.varies || b.varies,
    };
    let mut facts: Vec<NodeFacts> = Vec::with_capacity(nodes.len());
    for &node in nodes {
        facts.push(match node {
            Node::Integer(value) => constant(value as f64),
            Node::Real(bits) => constant(f64::from_bits(bits)),
            Node::Parameter(index) => constant(parameters[index].1),
            Node::Unassigned => constant(0.0),
            Node::Input(input) => {
                let is_whole =
                    context.is_integer || context.inputs[input].iter().any(|name| WHOLE_INPUTS.contains(name));
                NodeFacts { is_whole, is_condition: false, varies: true }
            }
            // A loop's variable is taken to stay whole if it starts so.
            Node::Variable(first) => NodeFacts { is_whole: facts[first].is_whole, is_condition: false, varies: true },
            Node::Unary(Unary::Floor | Unary::Round, a) => NodeFacts { is_whole: true, ..facts[a] },
            Node::Unary(Unary::Negate | Unary::Abs, a) => NodeFacts { is_condition: false, ..facts[a] },
            Node::Unary(_, a) => both(facts[a], NodeFacts::default()),
            Node::Binary(operation, a, b) => {
                let both = both(facts[a], facts[b]);
                match operation {
                    Binary::Less | Binary::LessOrEqual | Binary::Equal => {
                        NodeFacts { varies: both.varies, ..constant(1.0) }
                    }
                    Binary::Multiply | Binary::Min | Binary::Max => both,
                    Binary::Add | Binary::Subtract | Binary::Mod | Binary::Power => {
                        NodeFacts { is_condition: false, ..both }
                    }
                    Binary::Divide | Binary::Atan2 | Binary::Hypot => {
                        NodeFacts { varies: both.varies, ..NodeFacts::default() }
                    }
                    Binary::FloorDivide | Binary::Bits(_) | Binary::ShiftLeft | Binary::ShiftRight => {
                        NodeFacts { is_whole: true, ..both }
                    }
                }
            }
            Node::Select(condition, a, b) => {
                let either = both(facts[a], facts[b]);
                NodeFacts { varies: either.varies || facts[condition].varies, ..either }
            }
        });
    }
    facts
}
