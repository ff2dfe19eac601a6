//! Parses the statements that give names their values: `a = 1`, `a += 1`, `a, b = b, a` and `param a = 1`.

use super::build::Value;
use super::lex::FormulaToken::{End, Name, Number, Symbol};
use super::parse::Parser;
use super::{Node, TextSpan};
use crate::base::error::Result;
use crate::base::limits::MAX_FORMULA_PARAMETERS;

impl Parser<'_> {
    /// Parses an assignment, or returns false if none comes next.
    pub fn assignment(&mut self) -> Result<bool> {
        let (is_parameter, is_let) = (self.accept("param"), self.accept("let"));
        let span = self.peek(0).1;
        match self.targets() {
            Some((names, "=")) if !is_parameter => self.plain_assignment(names)?,
            Some((names, symbol)) if names.len() == 1 && is_parameter == (symbol == "=") => {
                let operator = self.advance().1;
                let value = if is_parameter {
                    self.parameter(&names[0], span)?
                } else {
                    let values = [self.variable(&names[0], span)?, self.expression()?];
                    self.infix(symbol.trim_end_matches('='), operator, values)?
                };
                self.assign(&names[0], value);
            }
            None if !is_parameter && !is_let => return Ok(false),
            None => return self.refuse(span, "a name and `=` are missing, as in `let size = 8`"),
            Some(_) => return self.refuse(span, "this takes one name, as in `size += 8` or `param size = 8`"),
        }
        if !matches!(self.token(0), Symbol("}") | End) {
            self.expect(";")?;
        }
        Ok(true)
    }

    /// If a list of names and an assignment's operator come next, consumes the names and returns both.
    fn targets(&mut self) -> Option<(Vec<String>, &'static str)> {
        let is_listed = |at: &usize| matches!((self.token(*at), self.token(at + 1)), (Name(_), Symbol(",")));
        let last = 2 * (0..).step_by(2).take_while(is_listed).count();
        let (Name(_), operator @ &Symbol(symbol)) = (self.token(last), self.token(last + 1)) else { return None };
        let is_assignment = operator.is_assignment();
        is_assignment.then(|| ((0..=last).filter_map(|_| self.advance().0.name().map(str::to_owned)).collect(), symbol))
    }

    /// Parses the rest of `a = 1`, `a = b = 1` or `a, b = 1, 2`. All values are computed before any name changes.
    fn plain_assignment(&mut self, names: Vec<String>) -> Result<()> {
        let (mut lists, span) = (vec![names], self.advance().1);
        while let Some((names, symbol)) = self.targets() {
            if symbol != "=" {
                return self.refuse(self.peek(0).1, "this must be a statement of its own; put a `;` before its name");
            }
            lists.push(names);
            self.advance();
        }
        let mut values = vec![self.expression()?];
        while lists[0].len() > 1 && self.accept(",") {
            values.push(self.expression()?);
        }
        for names in lists {
            if names.len() != values.len() {
                let message = format!("each name needs one value, but there are {} and {}", names.len(), values.len());
                return self.refuse(span, &message);
            }
            names.iter().zip(&values).for_each(|(name, value)| self.assign(name, value.clone()));
        }
        Ok(())
    }

    fn assign(&mut self, name: &str, value: Value) {
        self.names.define(name, value.into());
        self.last_assigned = Some(name.to_owned());
    }

    /// Parses the default value after `param NAME =`, and declares the parameter.
    fn parameter(&mut self, name: &str, span: TextSpan) -> Result<Value> {
        if self.depth > 0 {
            return self.refuse(span, "a parameter cannot be declared inside a block; move it to the top");
        }
        let sign = if self.accept("-") { -1.0 } else { 1.0 };
        let default = match (self.advance(), self.token(0)) {
            ((Number(Node::Integer(integer)), _), Symbol(";") | End) => integer as f64,
            ((Number(Node::Real(bits)), _), Symbol(";") | End) => f64::from_bits(bits),
            ((_, span), _) => {
                return self.refuse(span, "a parameter's default is one plain number, as in `param arms = 8`");
            }
        };
        // Settings name a parameter by a key, and keys ignore letter case.
        let key = name.to_lowercase();
        if self.parameters.iter().any(|(known, _)| *known == key) {
            let message = "this parameter is declared twice; keep one, or use names that differ in more than case";
            return self.refuse(span, message);
        }
        if self.parameters.len() == MAX_FORMULA_PARAMETERS {
            return self.refuse(span, &format!("there are too many parameters; the limit is {MAX_FORMULA_PARAMETERS}"));
        }
        self.parameters.push((key, sign * default));
        self.builder.span = span;
        Ok(self.builder.add(Node::Parameter(self.parameters.len() - 1)).into())
    }
}
