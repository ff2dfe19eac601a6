//! Writes a function as a block of PTX, and its slow path as a PTX function that the block calls.

use super::backend::{Backend, Fast, Whole};
use super::register::{Code, Register};

/// Writes the block that computes the register `result` from the registers `arguments`.
pub struct Block<'a, const IS_DOUBLE: bool> {
    pub code: &'a Code<IS_DOUBLE>,
    pub name: &'a str,
    pub result: &'a str,
    pub arguments: &'a [&'a str],
}

impl<'a, const IS_DOUBLE: bool> Block<'a, IS_DOUBLE> {
    /// Copies the arguments, of which a function of one gets the same twice.
    fn load(&self) -> [Register<'a, IS_DOUBLE>; 2] {
        [self.arguments.first(), self.arguments.last()]
            .map(|name| self.code.number("mov.b", format_args!("{}", name.unwrap_or(&"0"))))
    }

    fn finish(&self, value: Register<'a, IS_DOUBLE>) -> String {
        self.code.line(format_args!("mov.b{} {}, {value};", Code::<IS_DOUBLE>::WIDTH, self.result));
        self.code.block()
    }
}

impl<'a, const IS_DOUBLE: bool> Backend<Register<'a, IS_DOUBLE>> for Block<'a, IS_DOUBLE> {
    type Output = String;

    fn whole(self, function: impl Whole<Register<'a, IS_DOUBLE>>) -> String {
        let [a, b] = self.load();
        self.finish(function(a, b))
    }

    fn with_slow_path(
        self,
        fast: impl Fast<Register<'a, IS_DOUBLE>>,
        _: impl Whole<Register<'a, IS_DOUBLE>>,
    ) -> String {
        let [a, b] = self.load();
        let ((value, is_rare), done) = (fast(a, b), self.code.label());
        let callee = slow_path_name::<IS_DOUBLE>(self.name);
        self.code.line(format_args!("@!{is_rare} bra {done};\ncall ({value}), {callee}, ({a}, {b});\n{done}:"));
        self.finish(value)
    }
}

/// Writes the slow path, if the function has one.
pub struct SlowPath<'a, const IS_DOUBLE: bool> {
    pub code: &'a Code<IS_DOUBLE>,
    pub name: &'a str,
}

impl<'a, const IS_DOUBLE: bool> Backend<Register<'a, IS_DOUBLE>> for SlowPath<'a, IS_DOUBLE> {
    type Output = Option<String>;

    fn whole(self, _: impl Whole<Register<'a, IS_DOUBLE>>) -> Option<String> {
        None
    }

    fn with_slow_path(
        self,
        _: impl Fast<Register<'a, IS_DOUBLE>>,
        slow: impl Whole<Register<'a, IS_DOUBLE>>,
    ) -> Option<String> {
        let body = Block { code: self.code, name: self.name, result: "%result", arguments: &["%a", "%b"] }.whole(slow);
        let (name, kind) = (slow_path_name::<IS_DOUBLE>(self.name), format!(".reg .b{}", Code::<IS_DOUBLE>::WIDTH));
        Some(format!(".func ({kind} %result) {name}({kind} %a, {kind} %b)\n{{\n{body}ret;\n}}\n"))
    }
}

fn slow_path_name<const IS_DOUBLE: bool>(function: &str) -> String {
    format!("maths_slow_{function}_f{}", Code::<IS_DOUBLE>::WIDTH)
}
