//! Writes a function as a block of PTX, and its slow path as a PTX function that the block calls.

use super::backend::{Backend, Fast, Whole};
use super::function::Function;
use super::register::{Code, Register};

/// The registers of one element: those that a function reads, and the one that it writes.
pub struct Call<'a> {
    pub arguments: Vec<&'a str>,
    pub result: &'a str,
}

impl Function {
    /// Returns a block of PTX that computes the function for several elements, and writes their results last. Its own
    /// registers and labels are local to it, so a kernel can hold it many times.
    pub fn ptx(self, is_double: bool, calls: &[Call]) -> String {
        if is_double { self.block::<true>(calls).0 } else { self.block::<false>(calls).0 }
    }

    /// Returns what a PTX module must declare once, before its kernel, if it uses this function.
    pub fn ptx_declarations(self, is_double: bool) -> Vec<String> {
        let declarations = if is_double { self.declarations::<true>() } else { self.declarations::<false>() };
        declarations.into_iter().flatten().collect()
    }

    /// Returns the block, and the declaration of its constants.
    fn block<const IS_DOUBLE: bool>(self, calls: &[Call]) -> (String, Option<String>) {
        let (code, name) = (&Code::<IS_DOUBLE>::new(self.name()), self.name());
        (self.define(Block { code, name, calls }), code.constants())
    }

    fn declarations<const IS_DOUBLE: bool>(self) -> [Option<String>; 2] {
        let code = &Code::<IS_DOUBLE>::new(&format!("slow_{}", self.name()));
        [self.block::<IS_DOUBLE>(&[parameters()]).1, self.define(SlowPath { code, name: self.name() })]
    }
}

/// Returns the parameters of a slow path.
fn parameters() -> Call<'static> {
    Call { arguments: vec!["%a", "%b"], result: "%result" }
}

/// Writes the block that computes each call's result from its arguments.
struct Block<'a, 'c, const IS_DOUBLE: bool> {
    code: &'a Code<IS_DOUBLE>,
    name: &'a str,
    calls: &'c [Call<'c>],
}

impl<'a, const IS_DOUBLE: bool> Block<'a, '_, IS_DOUBLE> {
    /// Copies the arguments, of which a function of one gets the same twice.
    fn load(&self) -> Vec<[Register<'a, IS_DOUBLE>; 2]> {
        let copy = |name: Option<&&str>| self.code.number("mov.b", format_args!("{}", name.unwrap_or(&"0")));
        self.calls.iter().map(|call| [call.arguments.first(), call.arguments.last()].map(copy)).collect()
    }

    fn finish(&self, values: Vec<Register<'a, IS_DOUBLE>>) -> String {
        for (call, value) in self.calls.iter().zip(values) {
            self.code.line(format_args!("mov.b{} {}, {value};", Code::<IS_DOUBLE>::WIDTH, call.result));
        }
        self.code.block()
    }
}

impl<'a, const IS_DOUBLE: bool> Backend<Register<'a, IS_DOUBLE>> for Block<'a, '_, IS_DOUBLE> {
    type Output = String;

    fn whole(self, function: impl Whole<Register<'a, IS_DOUBLE>>) -> String {
        self.finish(self.code.interleaved(&self.load(), |&[a, b]| function(a, b)))
    }

    fn with_slow_path(
        self,
        fast: impl Fast<Register<'a, IS_DOUBLE>>,
        _: impl Whole<Register<'a, IS_DOUBLE>>,
    ) -> String {
        let (arguments, callee) = (self.load(), slow_path_name::<IS_DOUBLE>(self.name));
        let (values, are_rare): (Vec<_>, Vec<_>) =
            self.code.interleaved(&arguments, |&[a, b]| fast(a, b)).into_iter().unzip();
        let all_done = self.code.label();
        if let Some(is_any_rare) = are_rare.iter().copied().reduce(|any, is_rare| any | is_rare) {
            self.code.line(format_args!("@!{is_any_rare} bra {all_done};"));
        }
        for ((value, is_rare), [a, b]) in values.iter().zip(are_rare).zip(arguments) {
            let done = self.code.label();
            self.code.line(format_args!("@!{is_rare} bra {done};\ncall ({value}), {callee}, ({a}, {b});\n{done}:"));
        }
        self.code.line(format_args!("{all_done}:"));
        self.finish(values)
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
        let body = Block { code: self.code, name: self.name, calls: &[parameters()] }.whole(slow);
        let (name, kind) = (slow_path_name::<IS_DOUBLE>(self.name), format!(".reg .b{}", Code::<IS_DOUBLE>::WIDTH));
        let constants = self.code.constants().unwrap_or_default();
        Some(format!("{constants}.func ({kind} %result) {name}({kind} %a, {kind} %b)\n{{\n{body}ret;\n}}\n"))
    }
}

fn slow_path_name<const IS_DOUBLE: bool>(function: &str) -> String {
    format!("maths_slow_{function}_f{}", Code::<IS_DOUBLE>::WIDTH)
}
