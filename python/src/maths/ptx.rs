//! Writes a function as a block of PTX, and its slow path as a PTX function that the block calls.

use super::backend::{Backend, Fast, Whole};
use super::function::Function;
use super::register::{Code, Register};

impl Function {
    /// Returns a block of PTX that reads the registers `arguments`, and writes the register `result` last. Its own
    /// registers and labels are local to it, so a kernel can hold it many times.
    pub fn ptx(self, is_double: bool, result: &str, arguments: &[&str]) -> String {
        if is_double { self.block::<true>(result, arguments).0 } else { self.block::<false>(result, arguments).0 }
    }

    /// Returns what a PTX module must declare once, before its kernel, if it uses this function.
    pub fn ptx_declarations(self, is_double: bool) -> Vec<String> {
        let declarations = if is_double { self.declarations::<true>() } else { self.declarations::<false>() };
        declarations.into_iter().flatten().collect()
    }

    /// Returns the block, and the declaration of its constants.
    fn block<const IS_DOUBLE: bool>(self, result: &str, arguments: &[&str]) -> (String, Option<String>) {
        let (code, name) = (&Code::<IS_DOUBLE>::new(self.name()), self.name());
        (self.define(Block { code, name, result, arguments }), code.constants())
    }

    fn declarations<const IS_DOUBLE: bool>(self) -> [Option<String>; 2] {
        let code = &Code::<IS_DOUBLE>::new(&format!("slow_{}", self.name()));
        [self.block::<IS_DOUBLE>("", &[]).1, self.define(SlowPath { code, name: self.name() })]
    }
}

/// Writes the block that computes the register `result` from the registers `arguments`.
struct Block<'a, const IS_DOUBLE: bool> {
    code: &'a Code<IS_DOUBLE>,
    name: &'a str,
    result: &'a str,
    arguments: &'a [&'a str],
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
struct SlowPath<'a, const IS_DOUBLE: bool> {
    code: &'a Code<IS_DOUBLE>,
    name: &'a str,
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
        let constants = self.code.constants().unwrap_or_default();
        Some(format!("{constants}.func ({kind} %result) {name}({kind} %a, {kind} %b)\n{{\n{body}ret;\n}}\n"))
    }
}

fn slow_path_name<const IS_DOUBLE: bool>(function: &str) -> String {
    format!("maths_slow_{function}_f{}", Code::<IS_DOUBLE>::WIDTH)
}
