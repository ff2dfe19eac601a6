//! Parses a formula's statements: assignments, `if`, `for` and `while`.
//!
//! Only loops remain as control flow. Every branch of an `if` is computed, and each name then selects its value from
//! the branch that applies. In the same way, `break` and `continue` select the values with which an iteration ends.

use super::build::Value;
use super::lex::FormulaToken::{End, Header, Name, Symbol};
use super::names::NameBinding;
use super::parse::Parser;
use super::{Binary, Context, Formula, Id, LoopVariable, Node, TextSpan, Unary, ValueKind};
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_FORMULA_BLOCKS, MAX_FORMULA_BYTES, MAX_FORMULA_DEPTH, MAX_FORMULA_NODES};

/// The most components that a value has.
const MAX_PARTS: usize = 3;

impl Formula {
    /// Parses a formula for one use. A syntax error quotes the text, with a caret under the mistake.
    pub fn parse(text: &str, context: Context) -> Result<Self> {
        if text.len() > MAX_FORMULA_BYTES {
            return Err(Error::invalid(format!("the formula is too long; the limit is {MAX_FORMULA_BYTES} bytes")));
        }
        let mut statements =
            StatementParser { parser: Parser::new(text, context)?, flow: ControlFlow::default(), blocks: 0 };
        let result = statements.program()?;
        Ok(statements.parser.finish(result))
    }
}

/// One way through an `if` or an iteration, with the values that it leaves in the names that the statement assigns.
struct BranchOutcome {
    /// The outcome applies if this is true, and no earlier outcome applies. `None` is always true.
    condition: Option<Id>,
    bindings: Vec<NameBinding>,
}

/// Says when the present statement runs, within the innermost loop.
#[derive(Default)]
struct ControlFlow {
    /// The names that the loop assigns, or `None` outside all loops.
    loop_names: Option<Vec<String>>,
    /// The conditions of the enclosing branches, combined. `None` is always true.
    path: Option<Id>,
    /// The `break` and `continue` statements so far, each with whether it is a `break`.
    exits: Vec<(BranchOutcome, bool)>,
    /// The present block has come to a `break` or a `continue`.
    has_left: bool,
}

struct StatementParser<'a> {
    parser: Parser<'a>,
    flow: ControlFlow,
    blocks: usize,
}

impl StatementParser<'_> {
    /// Parses the whole text: any number of statements, then the expression that is the result.
    fn program(&mut self) -> Result<Value> {
        while self.statement()? {
            while self.parser.accept(";") {}
            if let (End, span) = self.parser.peek(0) {
                let advice = match (self.blocks, &self.parser.last_assigned) {
                    (0, Some(name)) => format!("end with a line such as `{name}`"),
                    _ => "it is the last line, after all blocks. On one line, put each block in braces".to_owned(),
                };
                return self.parser.refuse(span, &format!("the result is missing; {advice}"));
            }
        }
        self.parser.result()
    }

    /// Parses one statement, or returns false if none comes next.
    fn statement(&mut self) -> Result<bool> {
        while self.parser.accept(";") {}
        let (token, span) = self.parser.peek(0);
        let stands_alone = self.parser.depth > 0 && matches!(self.parser.peek(1).0, Symbol(";" | "}"));
        match token {
            Header("if") => self.branches(span)?,
            Header("for" | "while") => self.repetition(span)?,
            Header(_) => {
                let message = "this follows no block of an `if`; on one line, write `if c { … } else { … }`";
                return self.parser.refuse(span, message);
            }
            _ if stands_alone && token.is_word("pass") => _ = self.parser.advance(),
            _ if stands_alone && (token.is_word("break") || token.is_word("continue")) => {
                let Some(names) = &self.flow.loop_names else {
                    return self.parser.refuse(span, "this is outside any `for` or `while` loop; remove it");
                };
                if !std::mem::replace(&mut self.flow.has_left, true) {
                    let outcome = BranchOutcome { condition: self.flow.path, bindings: self.bindings(names) };
                    self.flow.exits.push((outcome, token.is_word("break")));
                }
                self.parser.advance();
            }
            _ => return self.parser.assignment(),
        }
        Ok(true)
    }

    fn block(&mut self) -> Result<()> {
        let span = self.parser.peek(0).1;
        self.parser.expect("{")?;
        self.blocks += 1;
        if self.blocks > MAX_FORMULA_BLOCKS {
            return self.parser.refuse(span, &format!("there are too many blocks; the limit is {MAX_FORMULA_BLOCKS}"));
        }
        if self.parser.depth == MAX_FORMULA_DEPTH {
            return self
                .parser
                .refuse(span, &format!("this is nested too deeply; the limit is {MAX_FORMULA_DEPTH} levels"));
        }
        self.parser.depth += 1;
        while self.statement()? {}
        if !self.parser.accept("}") {
            let span = self.parser.peek(0).1;
            self.parser.expression()?;
            if self.parser.peek(0).0 != Symbol("}") {
                self.parser.expect(";")?;
            }
            let message = "this value is not used; assign it to a name, and put the result after the block. On one \
                           line, only braces can end a block";
            return self.parser.refuse(span, message);
        }
        self.parser.depth -= 1;
        Ok(())
    }

    /// Parses an `if`, with any `elif` and `else`.
    fn branches(&mut self, span: TextSpan) -> Result<()> {
        let (names, _) = self.prepare_names(span)?;
        let (before, outer_path, had_left) = (self.bindings(&names), self.flow.path, self.flow.has_left);
        let (mut outcomes, mut remaining) = (Vec::new(), outer_path);
        loop {
            let is_else = self.parser.advance().0 == Header("else") && !self.parser.accept("if");
            let condition = (!is_else).then(|| self.number("a condition")).transpose()?;
            (self.flow.path, self.flow.has_left) = (self.both(remaining, condition), false);
            self.block()?;
            // The values of a branch that has left the iteration are in `exits`.
            if !self.flow.has_left {
                outcomes.push(BranchOutcome { condition, bindings: self.bindings(&names) });
            }
            self.bind(&names, before.clone());
            let Some(condition) = condition else { break };
            let separators = (0..).take_while(|&ahead| self.parser.token(ahead) == &Symbol(";")).count();
            if !matches!(self.parser.token(separators), Header("elif" | "else")) {
                outcomes.push(BranchOutcome { condition: None, bindings: before });
                break;
            }
            while self.parser.accept(";") {}
            let otherwise = self.parser.builder.not(condition);
            remaining = self.both(remaining, Some(otherwise));
        }
        (self.flow.path, self.flow.has_left) = (outer_path, had_left || outcomes.is_empty());
        if let Some(last) = outcomes.pop() {
            let merged = self.merge(span, &outcomes, last.bindings)?;
            self.bind(&names, merged);
        }
        Ok(())
    }

    /// Parses a `for` or a `while` loop.
    fn repetition(&mut self, span: TextSpan) -> Result<()> {
        let (names, may_break) = self.prepare_names(span)?;
        let range = (self.parser.advance().0 == Header("for")).then(|| self.range()).transpose()?;
        let (entry, mut carried) = (self.entry_condition(), self.bindings(&names));
        let builder = &mut self.parser.builder;
        builder.span = span;
        let (zero, one) = (builder.integer(0), builder.integer(1));
        // A variable carries whether the loop goes on, if anything but its own condition can say that it does not.
        let running = entry.or(may_break.then_some(one)).map(|first| builder.variable(first));
        let counter =
            range.as_ref().map(|range| builder.variable(if range.has_whole_step { range.start } else { zero }));
        carried
            .iter_mut()
            .flat_map(|binding| &mut binding.value.parts)
            .for_each(|part| *part = builder.variable(*part));
        self.bind(&names, carried.clone());

        let open = self.parser.builder.open_loop(span);
        let mut variables = Vec::new();
        let own_condition = match range.zip(counter) {
            Some((range, counter)) => self.count(&range, counter, &mut variables),
            None => self.number("a condition")?,
        };
        let condition = self.both(running, Some(own_condition)).unwrap_or(own_condition);
        let head = self.parser.builder.take_new_nodes();
        let inner = ControlFlow { loop_names: Some(names.clone()), ..ControlFlow::default() };
        let outer = std::mem::replace(&mut self.flow, inner);
        self.block()?;
        let (exits, breaks): (Vec<_>, Vec<_>) = std::mem::replace(&mut self.flow, outer).exits.into_iter().unzip();

        let ends = self.merge(span, &exits, self.bindings(&names))?;
        if let Some(node) = running {
            let choices = exits.iter().zip(breaks).rev();
            let next = choices.fold(one, |rest, (exit, is_break)| {
                self.select(exit.condition, if is_break { zero } else { one }, rest)
            });
            variables.push(LoopVariable { node, next });
        }
        for ((name, binding), end) in names.iter().zip(&mut carried).zip(ends) {
            let (before, after) = (binding.value.kind, end.value.kind);
            if !binding.is_assigned {
                binding.value.parts.truncate(end.value.parts.len());
                (binding.value.kind, binding.is_assigned) = (after, end.is_assigned);
            } else if ![before, ValueKind::Number].contains(&after) {
                let (before, after) = (before.describe(), after.describe());
                let message = format!("`{name}` starts as {before}, but this loop makes it {after}; start it as that");
                return self.parser.refuse(span, &message);
            }
            let pairs = binding.value.parts.iter().zip(end.value.parts.iter().cycle());
            variables.extend(pairs.map(|(&node, &next)| LoopVariable { node, next }));
        }
        self.parser.builder.close_loop(open, head, condition, variables);
        self.bind(&names, carried);
        self.parser.check_size(span)
    }

    /// Parses `NAME in range(…)`.
    fn range(&mut self) -> Result<LoopRange> {
        let parser = &mut self.parser;
        let [(name, span), within, range, bracket] = [(); 4].map(|()| parser.advance());
        let is_range = within.0.is_word("in") && (range.0.is_word("range") || range.0.is_word("arange"));
        let (Name(name), true, Symbol("(")) = (name, is_range, bracket.0) else {
            return parser.refuse(span, "a `for` loop counts through a range, as in `for i in range(8)`");
        };
        let mut limits = vec![self.number("a range's limit")?];
        while self.parser.accept(",") {
            limits.push(self.number("a range's limit")?);
        }
        self.parser.expect(")")?;
        let builder = &mut self.parser.builder;
        let (start, stop, step) = match limits[..] {
            [stop] => (builder.integer(0), stop, builder.integer(1)),
            [start, stop] => (start, stop, builder.integer(1)),
            [start, stop, step] => (start, stop, step),
            _ => return self.parser.refuse(range.1, "`range` takes a start, a stop and a step at most"),
        };
        let range = LoopRange { name, start, stop, step, has_whole_step: self.whole_constant(step).is_some() };
        match self.whole_constant(step) {
            Some(0) => self.parser.refuse(span, "this range's step is 0, so the loop would never end"),
            _ => Ok(range),
        }
    }

    /// Gives a range's name its value for one iteration, and returns the condition that the value is in the range.
    fn count(&mut self, range: &LoopRange, counter: Id, variables: &mut Vec<LoopVariable>) -> Id {
        let (step, builder) = (self.whole_constant(range.step), &mut self.parser.builder);
        let (zero, one) = (builder.integer(0), builder.integer(1));
        // A step that may be a fraction is multiplied, because adding it up would add up its rounding errors too.
        let (value, increment) = if range.has_whole_step {
            (counter, range.step)
        } else {
            let offset = builder.binary(Binary::Multiply, counter, range.step);
            (builder.binary(Binary::Add, range.start, offset), one)
        };
        variables.push(LoopVariable { node: counter, next: builder.binary(Binary::Add, counter, increment) });
        self.parser.names.define(&range.name, Value::from(value).into());
        let [below, above, falls] = [(value, range.stop), (range.stop, value), (range.step, zero)]
            .map(|(a, b)| builder.binary(Binary::Less, a, b));
        match step {
            Some(1..) => below,
            Some(_) => above,
            None => {
                // A step of 0 never ends, so it is reported like any other endless loop.
                let rising = builder.select(range.step, below, one);
                builder.select(falls, above, rising)
            }
        }
    }

    fn whole_constant(&self, id: Id) -> Option<i64> {
        let nodes = &self.parser.builder.nodes;
        match nodes[id] {
            Node::Integer(value) => Some(value),
            Node::Unary(Unary::Negate, a) if matches!(nodes[a], Node::Integer(_)) => Some(-self.whole_constant(a)?),
            _ => None,
        }
    }

    /// Parses an expression that must be a plain number. `what` names its purpose.
    fn number(&mut self, what: &str) -> Result<Id> {
        let (span, value) = (self.parser.peek(0).1, self.parser.expression()?);
        match value.kind {
            ValueKind::Number => Ok(value.parts[0]),
            kind => self.parser.refuse(span, &format!("{what} is a number, but this is {}", kind.describe())),
        }
    }

    /// Looks ahead through the statement at the next header, and gives each name that it assigns a binding. Returns
    /// those names, and whether the statement may hold a `break`.
    fn prepare_names(&mut self, span: TextSpan) -> Result<(Vec<String>, bool)> {
        let parser = &mut self.parser;
        let (mut names, mut may_break, mut depth) = (Vec::new(), false, 0);
        for at in 0.. {
            match parser.token(at) {
                End => break,
                Symbol("{") => depth += 1,
                Symbol("}") if depth > 1 => depth -= 1,
                Symbol("}") => {
                    let next = (at + 1..).map(|at| parser.token(at)).find(|token| **token != Symbol(";"));
                    if !matches!(next, Some(Header("elif" | "else"))) {
                        break;
                    }
                    depth = 0;
                }
                Header("for") => names.extend(parser.token(at + 1).name()),
                token if token.is_assignment() => {
                    let is_target = |&target: &usize| target + 1 == at || parser.token(target + 1) == &Symbol(",");
                    let targets = (0..at).rev().step_by(2).take_while(is_target);
                    names.extend(targets.map_while(|target| parser.token(target).name()));
                }
                token => may_break |= token.is_word("break"),
            }
        }
        names.sort_unstable();
        names.dedup();
        if names.len() > MAX_FORMULA_NODES {
            return parser.refuse_size(span);
        }
        let names: Vec<String> = names.into_iter().map(str::to_owned).collect();
        parser.builder.span = span;
        let unassigned = Value { kind: ValueKind::Number, parts: vec![parser.builder.unassigned(); MAX_PARTS] };
        let mut binding =
            |name| parser.binding(name).unwrap_or(NameBinding { value: unassigned.clone(), is_assigned: false });
        let bindings = names.iter().map(|name| binding(name)).collect();
        self.bind(&names, bindings);
        self.parser.check_size(span).map(|()| (names, may_break))
    }

    /// Returns the bindings of names that `prepare_names` has returned.
    fn bindings(&self, names: &[String]) -> Vec<NameBinding> {
        names.iter().filter_map(|name| Some(self.parser.names.find(name)?.1.clone())).collect()
    }

    fn bind(&mut self, names: &[String], bindings: Vec<NameBinding>) {
        names.iter().zip(bindings).for_each(|(name, binding)| self.parser.names.define(name, binding));
    }

    /// Returns the condition under which the present statement runs, since a loop must not run where it is skipped.
    fn entry_condition(&mut self) -> Option<Id> {
        let (zero, one) = (self.parser.builder.integer(0), self.parser.builder.integer(1));
        let exits: Vec<_> = self.flow.exits.iter().rev().map(|(exit, _)| exit.condition).collect();
        exits.into_iter().fold(self.flow.path, |rest, exit| Some(self.select(exit, zero, rest.unwrap_or(one))))
    }

    /// Returns `a and b`, in which a fault in `b` counts only where `a` is true.
    fn both(&mut self, a: Option<Id>, b: Option<Id>) -> Option<Id> {
        let zero = self.parser.builder.integer(0);
        b.map(|b| self.select(a, b, zero)).or(a)
    }

    fn select(&mut self, condition: Option<Id>, then: Id, otherwise: Id) -> Id {
        match condition {
            Some(condition) if then != otherwise => self.parser.builder.select(condition, then, otherwise),
            _ => then,
        }
    }

    /// Gives each name its value from the first outcome that applies, or else from `rest`.
    fn merge(
        &mut self,
        span: TextSpan,
        outcomes: &[BranchOutcome],
        mut rest: Vec<NameBinding>,
    ) -> Result<Vec<NameBinding>> {
        for outcome in outcomes.iter().rev() {
            for (then, otherwise) in outcome.bindings.iter().zip(&mut rest) {
                let values = [then, otherwise].into_iter().filter(|binding| binding.is_assigned);
                let values: Vec<_> = values.map(|binding| binding.value.clone()).collect();
                let widest = if values.is_empty() { &then.value } else { self.parser.widest(span, &values)? };
                let parts = (0..widest.parts.len())
                    .map(|part| self.select(outcome.condition, then.value.part(part), otherwise.value.part(part)));
                let value = Value { kind: widest.kind, parts: parts.collect() };
                *otherwise = NameBinding { value, is_assigned: !values.is_empty() };
            }
            self.parser.check_size(span)?;
        }
        Ok(rest)
    }
}

/// The name and the range of a `for` loop.
struct LoopRange {
    name: String,
    start: Id,
    stop: Id,
    step: Id,
    /// The step is a constant integer.
    has_whole_step: bool,
}
