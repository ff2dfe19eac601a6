//! Runs the functions' PTX on the CPU, with the approximate instructions as far off as the PTX manual lets them be.

use std::collections::HashMap;

use super::super::{Call, Function};

#[derive(Clone, Copy)]
enum Operation {
    /// Computes on numbers. Rounding a float64 result to float32 gives what the same float32 operation would.
    Float(fn(f64, f64) -> f64),
    Approximate(fn(f64) -> f64),
    Compare(fn(&f64, &f64) -> bool),
    Bits(fn(u64, u64, u64) -> u64),
    Fma,
    /// Jumps if the predicate has this value.
    Branch(bool),
    Call,
}

/// A block of PTX or a PTX function. Each register, constant and label has a slot, which its operands name.
pub struct Program {
    is_double: bool,
    instructions: Vec<(Operation, [usize; 4])>,
    slots: Vec<u64>,
    callee: Option<Box<Program>>,
}

fn operation(opcode: &str, is_double: bool) -> Operation {
    use Operation::{Approximate, Bits, Compare, Float, Fma};
    match opcode.replace(if is_double { "64" } else { "32" }, "").as_str() {
        "add.rn.f" => Float(|a, b| a + b),
        "sub.rn.f" => Float(|a, b| a - b),
        "mul.rn.f" => Float(|a, b| a * b),
        "div.rn.f" => Float(|a, b| a / b),
        "sqrt.rn.f" => Float(|a, _| a.sqrt()),
        "neg.f" => Float(|a, _| -a),
        "abs.f" => Float(|a, _| a.abs()),
        "copysign.f" => Float(|sign, size| size.copysign(sign)),
        "cvt.rmi.f.f" => Float(|a, _| a.floor()),
        "cvt.rni.f.f" => Float(|a, _| a.round_ties_even()),
        "fma.rn.f" => Fma,
        "rcp.approx.ftz.f" => Approximate(|a| 1.0 / a),
        "rsqrt.approx.ftz.f" => Approximate(|a| 1.0 / a.sqrt()),
        "setp.lt.f" => Compare(f64::lt),
        "setp.le.f" => Compare(f64::le),
        "setp.eq.f" => Compare(f64::eq),
        "setp.ne.b" => Bits(|a, b, _| (a != b).into()),
        "selp.f" => Bits(|a, b, mask| if mask == 1 { a } else { b }),
        "mov.b" => Bits(|a, _, _| a),
        "and.b" | "and.pred" => Bits(|a, b, _| a & b),
        "or.pred" => Bits(|a, b, _| a | b),
        "not.pred" => Bits(|a, _, _| a ^ 1),
        "xor.b" => Bits(|a, b, _| a ^ b),
        "add.u" => Bits(|a, b, _| a.wrapping_add(b)),
        "shl.b" => Bits(|a, b, _| a << b),
        "shr.u" => Bits(|a, b, _| a >> b),
        _ => panic!("the interpreter lacks {opcode}"),
    }
}

impl Program {
    pub fn new(function: Function, is_double: bool) -> Self {
        let block =
            function.ptx(is_double, &[Call { arguments: ["%a", "%b"][..function.arity()].into(), result: "%result" }]);
        let (slow_path, constants): (Vec<_>, Vec<_>) =
            function.ptx_declarations(is_double).into_iter().partition(|text| text.contains(".func"));
        let callee = slow_path.first().map(|text| Box::new(Self::parse(text, is_double)));
        Self { callee, ..Self::parse(&(constants.concat() + &block), is_double) }
    }

    fn parse(text: &str, is_double: bool) -> Self {
        let array = text.lines().find(|line| line.starts_with(".const")).unwrap_or_default();
        let constants: Vec<&str> = array.split([' ', ',', '{', '}']).filter(|word| word.starts_with("0x")).collect();
        let mut names = HashMap::from([("%result", 0), ("%a", 1), ("%b", 2)]);
        let mut slot = |name| {
            let next = names.len();
            *names.entry(name).or_insert(next)
        };
        let (mut instructions, mut labels) = (Vec::new(), Vec::new());
        for line in text.lines().filter(|line| !line.starts_with(['{', '}', '.']) && *line != "ret;") {
            let words: Vec<&str> = line.split([' ', ',', ';', '(', ')', '@']).filter(|word| !word.is_empty()).collect();
            let (operation, operands) = match words[..] {
                [label] => {
                    labels.push((slot(label.trim_end_matches(':')), instructions.len() as u64));
                    continue;
                }
                [mask, "bra", label] => {
                    (Operation::Branch(!mask.starts_with('!')), vec![label, mask.trim_start_matches('!')])
                }
                ["ld.const.b64", result, address] => {
                    let (name, offset) = address.trim_matches(['[', ']']).split_once('+').unwrap();
                    assert!(array.contains(name));
                    (Operation::Bits(|a, _, _| a), vec![result, constants[offset.parse::<usize>().unwrap() / 8]])
                }
                ["call", result, _, a, b] => (Operation::Call, vec![result, a, b]),
                _ => (operation(words[0], is_double), words[1..].to_vec()),
            };
            instructions
                .push((operation, std::array::from_fn(|index| operands.get(index).map_or(0, |name| slot(name)))));
        }
        let mut slots = vec![0; names.len()];
        for (name, index) in names {
            slots[index] =
                name.strip_prefix("0x").map_or(name.parse(), |hex| u64::from_str_radix(hex, 16)).unwrap_or(0);
        }
        for (index, position) in labels {
            slots[index] = position;
        }
        Self { is_double, instructions, slots, callee: None }
    }

    fn number(&self, bits: u64) -> f64 {
        if self.is_double { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
    }

    fn bits(&self, number: f64) -> u64 {
        if self.is_double { number.to_bits() } else { (number as f32).to_bits().into() }
    }

    /// Flushes subnormals and moves the result by up to an ULP. The float64 instructions work on the upper 32 bits.
    fn approximate(&self, function: fn(f64) -> f64, bits: u64, random: &mut fastrand::Rng) -> u64 {
        let (unit, least) = if self.is_double { (1 << 32, f64::MIN_POSITIVE) } else { (1, f32::MIN_POSITIVE.into()) };
        let flushed = |x: f64| if x.abs() < least { 0.0 * x } else { x };
        let result = flushed(function(flushed(self.number(bits / unit * unit))));
        if result.is_normal() { (self.bits(result) / unit + random.u64(0..3) - 1) * unit } else { self.bits(result) }
    }

    pub fn run(&mut self, a: f64, b: f64, random: &mut fastrand::Rng) -> f64 {
        (self.slots[1], self.slots[2]) = (self.bits(a), self.bits(b));
        let mut position = 0;
        while let Some(&(operation, [target, a, b, c])) = self.instructions.get(position) {
            position += 1;
            let (a, b, c) = (self.slots[a], self.slots[b], self.slots[c]);
            let (x, y, z) = (self.number(a), self.number(b), self.number(c));
            self.slots[target] = match operation {
                Operation::Float(function) => self.bits(function(x, y)),
                Operation::Approximate(function) => self.approximate(function, a, random),
                Operation::Compare(function) => function(&x, &y).into(),
                Operation::Bits(function) => {
                    function(a, b, c) & if self.is_double { u64::MAX } else { u32::MAX.into() }
                }
                Operation::Fma if self.is_double => x.mul_add(y, z).to_bits(),
                Operation::Fma => (x as f32).mul_add(y as f32, z as f32).to_bits().into(),
                Operation::Call => {
                    let result = self.callee.as_mut().unwrap().run(x, y, random);
                    self.bits(result)
                }
                Operation::Branch(when) => {
                    if (a == 1) == when {
                        position = self.slots[target] as usize;
                    }
                    continue;
                }
            };
        }
        self.number(self.slots[0])
    }
}
