//! Parses expressions into a formula's nodes, by precedence climbing.

use std::collections::HashSet;

use super::build::{NodeBuilder, Value};
use super::functions::{Builtin, CONSTANTS, FUNCTIONS};
use super::lex::{FormulaToken, tokens};
use super::names::{DefinedNames, NameBinding};
use super::suspects::Suspects;
use super::{Binary, Context, Formula, Id, Node, TextSpan, Unary, ValueKind, foreign, layout};
use crate::base::error::Result;
use crate::base::limits::{MAX_FORMULA_DEPTH, MAX_FORMULA_NODES};
use crate::base::spec::nearest;

/// The precedence of comparisons. A higher precedence binds more tightly.
const COMPARISON_PRECEDENCE: u8 = 4;
/// The precedence of a leading sign. Only a power binds more tightly.
const SIGN_PRECEDENCE: u8 = 7;

pub struct Parser<'a> {
    text: &'a str,
    /// The remaining tokens in reverse order, so the next one is last. `End` is never removed.
    tokens: Vec<(FormulaToken, TextSpan)>,
    context: Context,
    pub builder: NodeBuilder,
    /// The variables and parameters that have been defined so far.
    pub names: DefinedNames,
    /// Each spelling that the text reads somewhere, as opposed to only assigning it.
    read_spellings: HashSet<String>,
    /// The names of the `for` loops' counters, in lower case.
    counters: HashSet<String>,
    pub last_assigned: Option<String>,
    pub parameters: Vec<(String, f64)>,
    suspects: Suspects,
    /// The number of enclosing blocks, brackets and operators.
    pub depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, context: Context) -> Result<Self> {
        let mut tokens = layout::with_blocks(text, tokens(text)?)?;
        let reads = tokens.windows(2).filter(|pair| pair[1].0 != FormulaToken::Symbol("="));
        let read_spellings = reads.filter_map(|pair| pair[0].0.name().map(str::to_owned)).collect();
        let headers = tokens.windows(2).filter(|pair| pair[0].0 == FormulaToken::Header("for"));
        let counters = headers.filter_map(|pair| pair[1].0.name().map(str::to_lowercase)).collect();
        tokens.reverse();
        let (builder, names, last_assigned, parameters, suspects) = Default::default();
        Ok(Self {
            text,
            tokens,
            context,
            builder,
            names,
            read_spellings,
            counters,
            last_assigned,
            parameters,
            suspects,
            depth: 0,
        })
    }

    pub fn finish(self, result: Value) -> Formula {
        let warnings = self.suspects.warnings(self.text, self.context, &self.builder.nodes, &self.parameters);
        self.builder.finish(self.text, result, self.parameters, warnings)
    }

    pub fn token(&self, ahead: usize) -> &FormulaToken {
        &self.tokens[self.tokens.len().saturating_sub(ahead + 1)].0
    }

    pub fn peek(&self, ahead: usize) -> (FormulaToken, TextSpan) {
        self.tokens[self.tokens.len().saturating_sub(ahead + 1)].clone()
    }

    pub fn advance(&mut self) -> (FormulaToken, TextSpan) {
        let next = self.peek(0);
        self.tokens.pop_if(|(token, _)| *token != FormulaToken::End);
        next
    }

    /// Consumes the next token if it is `symbol`, and returns whether it was.
    pub fn accept(&mut self, symbol: &'static str) -> bool {
        self.tokens.pop_if(|(token, _)| *token == FormulaToken::Symbol(symbol)).is_some()
    }

    pub fn refuse<T>(&self, span: TextSpan, message: &str) -> Result<T> {
        Err(span.error(self.text, message))
    }

    /// Consumes a symbol that must follow a value, or fails with advice about the likely mistake.
    pub fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.accept(symbol) {
            return Ok(());
        }
        let (token, span) = self.peek(0);
        let message = match token {
            _ if token.is_word("xor") => &foreign::advice("xor").unwrap_or_default(),
            _ if token.is_word("for") => &foreign::advice("for").unwrap_or_default(),
            _ if symbol == "else" => "`else` is missing here; or, to start a block, end the `if` with `:` or `{`",
            FormulaToken::Number(_) | FormulaToken::Name(_) | FormulaToken::Symbol("(") => {
                "an operator is missing here; to multiply, write `*`"
            }
            FormulaToken::Symbol("=") => "to compare, write `==`",
            FormulaToken::Symbol(",") => {
                "a comma only parts a function's arguments; a decimal takes a point, as in 0.5"
            }
            FormulaToken::Symbol(")") if symbol == ";" => "this bracket closes nothing; remove it",
            _ if token.is_assignment() => "only a name at the start of a statement can be assigned to",
            _ => &format!("`{symbol}` is missing here"),
        };
        self.refuse(span, message)
    }

    /// Parses the last line, which is the result.
    pub fn result(&mut self) -> Result<Value> {
        let (start, result) = (self.peek(0).1, self.expression()?);
        if self.peek(0).0 != FormulaToken::End {
            self.expect(";")?;
        }
        while self.accept(";") {}
        if self.peek(0).0 != FormulaToken::End {
            return self
                .refuse(start, "this value is not used; name it with `let`, since only the last line is the result");
        }
        if !self.context.result_kinds.contains(&result.kind) {
            let wanted: Vec<_> = self.context.result_kinds.iter().map(|kind| kind.describe()).collect();
            return self.refuse(
                start,
                &format!("this gives {}, but must give {}", result.kind.describe(), wanted.join(", or ")),
            );
        }
        Ok(result)
    }

    /// Runs `parse` one level deeper. The depth is limited so that no text can overflow the stack.
    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        if self.depth == MAX_FORMULA_DEPTH {
            let message =
                format!("this is nested too deeply; the limit is {MAX_FORMULA_DEPTH} levels, so name parts with `let`");
            return self.refuse(self.peek(0).1, &message);
        }
        self.depth += 1;
        let value = parse(self);
        self.depth -= 1;
        value
    }

    /// Parses an expression, which may be a conditional: `condition ? a : b` or `a if condition else b`.
    pub fn expression(&mut self) -> Result<Value> {
        let (first, span) = (self.operation(1)?, self.peek(0).1);
        let is_c_style = self.accept("?");
        if !is_c_style && !self.accept("if") {
            return Ok(first);
        }
        let second = self.nested(Self::expression)?;
        self.expect(if is_c_style { ":" } else { "else" })?;
        let third = self.nested(Self::expression)?;
        let values = if is_c_style { [first, second, third] } else { [second, first, third] };
        self.combine(span, &values, |builder, v| builder.select(v[0], v[1], v[2]))
    }

    /// Parses a chain of binary operators whose precedence is at least `level`.
    fn operation(&mut self, level: u8) -> Result<Value> {
        let (mut left, mut compared) = (self.operand()?, None);
        while let (FormulaToken::Symbol(symbol), span) = self.peek(0) {
            let precedence = match symbol {
                "or" => 1,
                "and" => 2,
                "<" | "<=" | ">" | ">=" | "==" | "!=" => COMPARISON_PRECEDENCE,
                "+" | "-" => 5,
                "*" | "/" | "//" | "%" => 6,
                "^" => SIGN_PRECEDENCE + 1,
                _ => 0,
            };
            if precedence < level {
                break;
            }
            self.advance();
            let right = if symbol == "^" {
                self.nested(|parser| parser.operation(SIGN_PRECEDENCE))?
            } else {
                self.operation(precedence + 1)?
            };
            // As in Python, a < b < c means a < b and b < c.
            let middle = std::mem::replace(&mut compared, (precedence == COMPARISON_PRECEDENCE).then(|| right.clone()));
            left = match middle.filter(|_| precedence == COMPARISON_PRECEDENCE) {
                Some(middle) => {
                    let second = self.infix(symbol, span, [middle, right])?;
                    self.combine(span, &[left, second], |b, v| infix(b, "and", v[0], v[1]))?
                }
                None => self.infix(symbol, span, [left, right])?,
            };
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value> {
        let (token, span) = self.advance();
        self.builder.span = span;
        match token {
            FormulaToken::Number(node) => Ok(self.builder.add(node).into()),
            FormulaToken::Symbol(sign @ ("-" | "+" | "not")) => {
                let value = self.nested(|parser| {
                    parser.operation(if sign == "not" { COMPARISON_PRECEDENCE } else { SIGN_PRECEDENCE })
                })?;
                self.suspects.operators.push((span, [value.parts[0]; 2]));
                self.combine(span, &[value], |builder, v| match sign {
                    "-" => builder.unary(Unary::Negate, v[0]),
                    "not" => builder.not(v[0]),
                    _ => v[0],
                })
            }
            FormulaToken::Symbol("(") => {
                self.nested(Self::expression).and_then(|value| self.expect(")").map(|()| value))
            }
            FormulaToken::Symbol("if") if self.accept("(") => self.call("if", span),
            FormulaToken::Name(name) if self.accept("(") => self.call(&name.to_lowercase(), span),
            FormulaToken::Name(name) => self.variable(&name, span),
            FormulaToken::Symbol(word @ ("if" | "else")) => {
                self.refuse(span, &foreign::advice(word).unwrap_or_default())
            }
            _ => self.refuse(span, "a number, a name or `(` is missing here"),
        }
    }

    /// Returns the value of a name that an expression reads.
    pub fn variable(&mut self, name: &str, span: TextSpan) -> Result<Value> {
        let Some(binding) = self.binding(name) else { return self.unknown(name, span) };
        if !binding.is_assigned {
            return self.refuse(span, &format!("this has no value yet; start it before the block, as in `{name} = 0`"));
        }
        let found = self.own_name(name).map(|(spelling, _)| spelling.as_str());
        match (found, self.names.latest_spelling(name)) {
            (Some(own), _) if own != name && self.is_built_in(name) => {
                let message = format!("this means your `{own}`, which hides the built-in `{name}`; rename `{own}`");
                self.suspects.hidden.get_or_insert((span, message));
            }
            // Two names are clearly meant in `for n in range(N)`.
            (own, Some(latest)) if own != Some(latest) && !self.counters.contains(&name.to_lowercase()) => {
                let message = format!("`{name}` and `{latest}` are two names; if you mean one, spell it in one way");
                self.suspects.case.get_or_insert((span, message));
            }
            _ => {}
        }
        Ok(binding.value)
    }

    /// Finds the user's definition of a name. A built-in name in the exact case wins over a definition in another, as
    /// in `T = 2; t/T`. But a definition that is never read in its own spelling must be meant, as in `param T = 2; t`.
    fn own_name(&self, name: &str) -> Option<&(String, NameBinding)> {
        let is_meant = |spelling: &str| !self.read_spellings.contains(spelling) || !self.is_built_in(name);
        self.names.find(name).filter(|(spelling, _)| spelling == name || is_meant(spelling))
    }

    fn has_input(&self, name: &str) -> bool {
        self.context.inputs.iter().any(|names| names.contains(&name))
    }

    fn is_built_in(&self, name: &str) -> bool {
        self.has_input(name)
            || CONSTANTS.iter().any(|(known, _)| *known == name)
            || (["pixel", "luma"].contains(&name) && self.has_input("r"))
    }

    /// Looks up a name among the user's definitions, and then among the built-in names.
    pub fn binding(&mut self, name: &str) -> Option<NameBinding> {
        let own = self.own_name(name).map(|(_, binding)| binding.clone());
        own.or_else(|| {
            let name = name.to_lowercase();
            let value = self.built_in(&name)?;
            if ["r", "g", "b", "luma", "pixel"].contains(&name.as_str())
                && self.has_input("r")
                && !self.suspects.levels.contains(&value.parts[0])
            {
                self.suspects.levels.push(value.parts[0]);
            }
            Some(value.into())
        })
    }

    /// Looks up a name among the inputs and the constants, then `pixel` and `luma`.
    fn built_in(&mut self, name: &str) -> Option<Value> {
        if let Some(truth) = ["false", "true"].iter().position(|known| *known == name) {
            return Some(self.builder.integer(truth as i64).into());
        }
        if let Some(input) = self.context.inputs.iter().position(|names| names.contains(&name)) {
            return Some(self.builder.add(Node::Input(input)).into());
        }
        if let Some((_, value)) = CONSTANTS.iter().find(|(known, _)| *known == name) {
            return Some(self.builder.real(*value).into());
        }
        let red = self.context.inputs.iter().position(|names| names.contains(&"r"))?;
        let parts = [0, 1, 2].map(|channel| self.builder.add(Node::Input(red + channel)));
        match name {
            "pixel" => Some(Value { kind: ValueKind::Colour, parts: parts.to_vec() }),
            "luma" => {
                let [r, g, b] =
                    [0, 1, 2].map(|i| self.builder.with_real(Binary::Multiply, parts[i], [0.299, 0.587, 0.114][i]));
                let sum = self.builder.binary(Binary::Add, r, g);
                Some(self.builder.binary(Binary::Add, sum, b).into())
            }
            _ => None,
        }
    }

    /// Fails with the error for an unknown name, which suggests a similar one.
    fn unknown(&self, name: &str, span: TextSpan) -> Result<Value> {
        let name = name.to_lowercase();
        let name = name.as_str();
        // A type in front of a name, as in `float a = 1`, is a declaration from C.
        let is_type = ["int", "float", "bool"].contains(&name) && self.token(0).name().is_some();
        let advice = foreign::advice(if is_type { "var" } else { name });
        if let Some(advice) = advice.filter(|_| !self.text[..span.start].trim_end().ends_with("//")) {
            return self.refuse(span, &if is_type { advice.replacen("var", name, 1) } else { advice });
        }
        if FUNCTIONS.iter().any(|(names, _)| names.contains(&name)) {
            return self.refuse(span, &format!("`{name}` is a function; give it arguments, as in {name}(x)"));
        }
        let inputs = self.context.inputs.iter().filter_map(|names| names.first().copied());
        let mut known: Vec<&str> = inputs.chain(["pi"]).collect();
        known.extend(known.contains(&"r").then_some(["pixel", "luma"]).into_iter().flatten());
        let advice = match nearest(name, self.names.sorted().into_iter().chain(known.iter().copied())) {
            _ if self.text[..span.start].trim_end().ends_with("//") => {
                "`//` divides here; a comment starts with `#`".to_owned()
            }
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use {}, or define it with `let` or `param`", known.join(", ")),
        };
        self.refuse(span, &format!("this name is unknown; {advice}"))
    }

    /// Parses the arguments of a call, after its opening bracket, and applies the function.
    fn call(&mut self, name: &str, span: TextSpan) -> Result<Value> {
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(names, _)| names.contains(&name)) else {
            if let Some(advice) = foreign::advice(name).filter(|_| self.names.find(name).is_none()) {
                return self.refuse(span, &advice);
            }
            let advice = match nearest(name, FUNCTIONS.iter().flat_map(|(names, _)| names.iter().copied())) {
                _ if self.binding(name).is_some() => format!("to multiply, write `{name}*(`"),
                Some(near) => format!("did you mean `{near}`?"),
                None => {
                    format!("known: {}", FUNCTIONS.iter().map(|(names, _)| names[0]).collect::<Vec<_>>().join(", "))
                }
            };
            return self.refuse(span, &format!("this function is unknown; {advice}"));
        };
        let mut values = vec![self.nested(Self::expression)?];
        let mut commas = Vec::new();
        while let (FormulaToken::Symbol(","), comma) = self.peek(0) {
            self.advance();
            commas.push(comma);
            values.push(self.nested(Self::expression)?);
        }
        self.expect(")")?;
        let wanted = match function {
            Builtin::Unary(_) => 1,
            Builtin::Binary(_) => 2,
            Builtin::Fold(_) => values.len().max(2),
            Builtin::Composed(count, _) | Builtin::Constructor(count, ..) => count,
        };
        let is_spaced = commas.iter().any(|comma| self.text[comma.start + 1..].starts_with(' '));
        for &comma in &commas {
            // `min` and `max` take any number of arguments, so their count cannot reveal a decimal comma. Mixed
            // spacing does, as in `max(x, 0,5)`.
            let is_misread = |rest: &str| {
                matches!(function, Builtin::Fold(_)) && is_spaced && rest.trim_start().starts_with([',', ')'])
            };
            if self.after_decimals(comma).is_some_and(|rest| values.len() > wanted || is_misread(rest)) {
                return self.refuse(comma, "this looks like a decimal comma; write a point, or put a space after it");
            }
        }
        if values.len() != wanted {
            let advice = if name.ends_with("tan") && values.len() == 2 { "; did you mean `atan2`?" } else { "" };
            let plural = if wanted == 1 { "" } else { "s" };
            return self
                .refuse(span, &format!("`{name}` takes {wanted} argument{plural}, not {}{advice}", values.len()));
        }
        match function {
            Builtin::Unary(operation) => self.combine(span, &values, |b, v| b.unary(operation, v[0])),
            Builtin::Binary(operation) | Builtin::Fold(operation) => self
                .combine(span, &values, |b, v| v[1..].iter().fold(v[0], |sum, &next| b.binary(operation, sum, next))),
            Builtin::Composed(_, build) => self.combine(span, &values, build),
            Builtin::Constructor(..) if values.iter().any(|value| value.kind != ValueKind::Number) => {
                self.refuse(span, &format!("`{name}` takes plain numbers"))
            }
            Builtin::Constructor(_, kind, make) => {
                self.builder.span = span;
                let parts = make(&mut self.builder, &values.iter().map(|value| value.parts[0]).collect::<Vec<_>>());
                self.check_size(span).map(|()| Value { kind, parts })
            }
        }
    }

    /// If a comma stands between two integers with no space, as in `0,5`, returns the text after the second integer.
    fn after_decimals(&self, comma: TextSpan) -> Option<&str> {
        let (before, after) = (&self.text[..comma.start], &self.text[comma.start + 1..]);
        let is_digit = |letter: char| letter.is_ascii_digit();
        let (head, rest) = (before.trim_end_matches(is_digit), after.trim_start_matches(is_digit));
        let is_part = head.ends_with(|letter: char| letter.is_alphabetic() || "._".contains(letter));
        (head != before && rest != after && !is_part && !rest.starts_with('.')).then_some(rest)
    }

    /// Applies an infix operator, and notes it as a possible mistake.
    pub fn infix(&mut self, symbol: &str, span: TextSpan, values: [Value; 2]) -> Result<Value> {
        self.suspects.operators.push((span, [values[0].parts[0], values[1].parts[0]]));
        self.combine(span, &values, |builder, v| infix(builder, symbol, v[0], v[1]))
    }

    /// Returns the value whose type the others can take, or fails if they mix two types that are not numbers.
    pub fn widest<'v>(&self, span: TextSpan, values: &'v [Value]) -> Result<&'v Value> {
        let widest = values.iter().find(|value| value.kind != ValueKind::Number).unwrap_or(&values[0]);
        if let Some(other) = values.iter().find(|value| ![ValueKind::Number, widest.kind].contains(&value.kind)) {
            return self.refuse(span, &format!("this mixes {}, and {}", widest.kind.describe(), other.kind.describe()));
        }
        Ok(widest)
    }

    /// Applies an operation to each component of its operands. A plain number is broadcast to every component.
    fn combine(
        &mut self,
        span: TextSpan,
        values: &[Value],
        build: impl Fn(&mut NodeBuilder, &[Id]) -> Id,
    ) -> Result<Value> {
        let widest = self.widest(span, values)?;
        self.builder.span = span;
        let operands = |part: usize| values.iter().map(|value| value.part(part)).collect::<Vec<_>>();
        let parts = (0..widest.parts.len()).map(|part| build(&mut self.builder, &operands(part))).collect();
        self.check_size(span).map(|()| Value { kind: widest.kind, parts })
    }

    pub fn check_size(&self, span: TextSpan) -> Result<()> {
        if self.builder.nodes.len() > MAX_FORMULA_NODES { self.refuse_size(span) } else { Ok(()) }
    }

    pub fn refuse_size<T>(&self, span: TextSpan) -> Result<T> {
        self.refuse(span, &format!("the formula is too large; the limit is {MAX_FORMULA_NODES} operations"))
    }
}

/// Adds the nodes for an infix operator. `and` and `or` give 1 or 0.
fn infix(builder: &mut NodeBuilder, symbol: &str, a: Id, b: Id) -> Id {
    let (operation, a, b) = match symbol {
        "and" | "or" => {
            let (no, yes, not_b) = (builder.integer(0), builder.integer(1), builder.not(b));
            let b = builder.not(not_b);
            return if symbol == "and" { builder.select(a, b, no) } else { builder.select(a, yes, b) };
        }
        "+" => (Binary::Add, a, b),
        "-" => (Binary::Subtract, a, b),
        "*" => (Binary::Multiply, a, b),
        "/" => (Binary::Divide, a, b),
        "//" => (Binary::FloorDivide, a, b),
        "%" => (Binary::Mod, a, b),
        "^" => (Binary::Power, a, b),
        "<" => (Binary::Less, a, b),
        ">" => (Binary::Less, b, a),
        "<=" => (Binary::LessOrEqual, a, b),
        ">=" => (Binary::LessOrEqual, b, a),
        _ => (Binary::Equal, a, b),
    };
    let result = builder.binary(operation, a, b);
    if symbol == "!=" { builder.not(result) } else { result }
}
