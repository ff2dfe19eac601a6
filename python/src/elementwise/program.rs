//! A program: blocks of typed instructions that compute one element, joined by jumps.
//!
//! A value is the index of its instruction, and lives only in its block. Variables carry values between blocks. A jump
//! to the same or an earlier block closes a loop. Instructions never fail, so lanes that do not need one may run it too.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::dtype::DType;
use crate::maths::Function;

/// Blocks and failures are numbered in 16 bits, and the highest number is reserved.
const MAX_COUNT: usize = u16::MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Input(usize),
    /// A constant, as the bits of its type.
    Constant(u64),
    Load(usize),
    Cast,
    Where,
    Add,
    Subtract,
    Multiply,
    Minimum,
    Maximum,
    Negative,
    Absolute,
    Less,
    LessEqual,
    Equal,
    NotEqual,
    // These are for integers only. For floats, the first four are functions.
    FloorDivide,
    Remainder,
    Fmod,
    Power,
    LeftShift,
    RightShift,
    // These are for integers and bool.
    BitwiseAnd,
    BitwiseOr,
    BitwiseXor,
    Invert,
    // These are for floats only.
    Divide,
    Sqrt,
    Floor,
    Ceil,
    Rint,
    Trunc,
    Copysign,
    Function(Function),
}

impl Operation {
    /// Returns the operation of this NumPy name for operands of type `dtype`, and its number of operands.
    fn from_name(name: &str, dtype: DType) -> Option<(Self, usize)> {
        let (is_float, is_integer) = (dtype.is_float(), dtype.is_integer());
        let is_number = is_float || is_integer;
        Some(match name {
            "cast" => (Self::Cast, 1),
            "where" => (Self::Where, 3),
            "less" => (Self::Less, 2),
            "less_equal" => (Self::LessEqual, 2),
            "equal" => (Self::Equal, 2),
            "not_equal" => (Self::NotEqual, 2),
            "minimum" => (Self::Minimum, 2),
            "maximum" => (Self::Maximum, 2),
            "add" if is_number => (Self::Add, 2),
            "subtract" if is_number => (Self::Subtract, 2),
            "multiply" if is_number => (Self::Multiply, 2),
            "negative" if is_number => (Self::Negative, 1),
            "absolute" if is_number => (Self::Absolute, 1),
            "floor_divide" if is_integer => (Self::FloorDivide, 2),
            "remainder" if is_integer => (Self::Remainder, 2),
            "fmod" if is_integer => (Self::Fmod, 2),
            "power" if is_integer => (Self::Power, 2),
            "left_shift" if is_integer => (Self::LeftShift, 2),
            "right_shift" if is_integer => (Self::RightShift, 2),
            "bitwise_and" if !is_float => (Self::BitwiseAnd, 2),
            "bitwise_or" if !is_float => (Self::BitwiseOr, 2),
            "bitwise_xor" if !is_float => (Self::BitwiseXor, 2),
            "invert" if !is_float => (Self::Invert, 1),
            "divide" if is_float => (Self::Divide, 2),
            "sqrt" if is_float => (Self::Sqrt, 1),
            "floor" if is_float => (Self::Floor, 1),
            "ceil" if is_float => (Self::Ceil, 1),
            "rint" if is_float => (Self::Rint, 1),
            "trunc" if is_float => (Self::Trunc, 1),
            "copysign" if is_float => (Self::Copysign, 2),
            _ => Function::from_name(name).filter(|_| is_float).map(|found| (Self::Function(found), found.arity()))?,
        })
    }

    fn is_comparison(self) -> bool {
        matches!(self, Self::Less | Self::LessEqual | Self::Equal | Self::NotEqual)
    }
}

pub struct Instruction {
    pub operation: Operation,
    pub result_type: DType,
    /// The type of the last operand, or of the result if there is none.
    pub operand_type: DType,
    pub operands: Vec<usize>,
}

#[derive(Clone, Copy)]
pub enum Terminator {
    Jump(usize),
    Branch {
        condition: usize,
        then: usize,
        otherwise: usize,
    },
    Return(usize),
    /// Ends the call with one of the function's errors, by its number.
    Fail(u16),
}

impl Terminator {
    pub fn value(self) -> Option<usize> {
        match self {
            Self::Branch { condition: value, .. } | Self::Return(value) => Some(value),
            Self::Jump(_) | Self::Fail(_) => None,
        }
    }

    /// Returns whether this may go back to `block` or to an earlier one.
    pub fn closes_loop(self, block: usize) -> bool {
        match self {
            Self::Jump(next) => next <= block,
            Self::Branch { then, otherwise, .. } => then.min(otherwise) <= block,
            Self::Return(_) | Self::Fail(_) => false,
        }
    }
}

pub struct Block {
    pub instructions: Vec<Instruction>,
    /// Pairs of a variable and a value, which are all assigned at once when the block ends.
    pub stores: Vec<(usize, usize)>,
    pub terminator: Terminator,
}

pub struct Program {
    pub inputs: Vec<DType>,
    pub output: DType,
    pub variables: Vec<DType>,
    pub blocks: Vec<Block>,
}

/// Why an element has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StopCause {
    Failure(u16),
    TooManyIterations,
}

/// An element that has no result, by its index in the flattened output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stop {
    pub index: usize,
    pub cause: StopCause,
}

type InstructionTuple = (String, String, Vec<u64>);
type BlockTuple = (Vec<InstructionTuple>, Vec<(usize, usize)>, (String, usize, usize, usize));
/// A program as the compiler writes it: the types of its inputs, output and variables, and its blocks.
pub type ProgramTuple = (Vec<String>, String, Vec<String>, Vec<BlockTuple>);

fn malformed(what: impl std::fmt::Debug) -> PyErr {
    PyValueError::new_err(format!("the compiler wrote a malformed program at {what:?}; please report this"))
}

impl Program {
    /// Returns the program that copies its one input.
    pub fn identity(dtype: DType) -> Self {
        let input =
            Instruction { operation: Operation::Input(0), result_type: dtype, operand_type: dtype, operands: vec![] };
        let block = Block { instructions: vec![input], stores: vec![], terminator: Terminator::Return(0) };
        Self { inputs: vec![dtype], output: dtype, variables: vec![], blocks: vec![block] }
    }

    /// Reads a program, and checks every index and type in it, so that the backends need not.
    pub fn parse((inputs, output, variables, blocks): ProgramTuple) -> PyResult<Self> {
        let types = |names: &[String]| names.iter().map(|name| DType::from_name(name)).collect::<PyResult<_>>();
        let (inputs, output, variables) = (types(&inputs)?, DType::from_name(&output)?, types(&variables)?);
        let mut program = Self { inputs, output, variables, blocks: Vec::new() };
        if !(1..MAX_COUNT).contains(&blocks.len()) {
            return Err(malformed(blocks.len()));
        }
        program.blocks =
            blocks.iter().map(|block| program.parse_block(block, blocks.len())).collect::<PyResult<_>>()?;
        Ok(program)
    }

    fn parse_block(&self, (tuples, stores, end): &BlockTuple, block_count: usize) -> PyResult<Block> {
        let mut instructions = Vec::new();
        for tuple in tuples {
            let result_type = DType::from_name(&tuple.1)?;
            instructions
                .push(self.parse_instruction(tuple, result_type, &instructions).ok_or_else(|| malformed(tuple))?);
        }
        let type_of = |value: usize| instructions.get(value).map(|instruction| instruction.result_type);
        let fits = |&(variable, value): &(usize, usize)| {
            type_of(value).is_some_and(|dtype| self.variables.get(variable) == Some(&dtype))
        };
        if !stores.iter().all(fits) {
            return Err(malformed(stores));
        }
        let terminator = match (end.0.as_str(), end.1, end.2, end.3) {
            ("jump", next, ..) if next < block_count => Terminator::Jump(next),
            ("branch", condition, then, otherwise)
                if type_of(condition) == Some(DType::Bool) && then.max(otherwise) < block_count =>
            {
                Terminator::Branch { condition, then, otherwise }
            }
            ("return", value, ..) if type_of(value) == Some(self.output) => Terminator::Return(value),
            ("fail", failure, ..) if failure < MAX_COUNT => Terminator::Fail(failure as u16),
            _ => return Err(malformed(end)),
        };
        Ok(Block { instructions, stores: stores.clone(), terminator })
    }

    fn parse_instruction(
        &self,
        tuple: &InstructionTuple,
        result_type: DType,
        earlier: &[Instruction],
    ) -> Option<Instruction> {
        let leaf = |operation| Instruction { operation, result_type, operand_type: result_type, operands: Vec::new() };
        let has_type = |types: &[DType], index: u64| types.get(index as usize) == Some(&result_type);
        match (tuple.0.as_str(), &tuple.2[..]) {
            ("constant", &[bits]) => return Some(leaf(Operation::Constant(bits))),
            ("input", &[index]) if has_type(&self.inputs, index) => {
                return Some(leaf(Operation::Input(index as usize)));
            }
            ("load", &[index]) if has_type(&self.variables, index) => {
                return Some(leaf(Operation::Load(index as usize)));
            }
            _ => {}
        }
        let operands: Vec<usize> = tuple.2.iter().map(|value| *value as usize).collect();
        let types: Vec<DType> =
            operands.iter().map(|value| Some(earlier.get(*value)?.result_type)).collect::<Option<_>>()?;
        let operand_type = *types.last()?;
        let (operation, arity) = Operation::from_name(&tuple.0, operand_type)?;
        let mut wanted = vec![operand_type; arity];
        if operation == Operation::Where {
            wanted[0] = DType::Bool;
        }
        let gives = if operation.is_comparison() { DType::Bool } else { operand_type };
        let is_typed = types == wanted && (operation == Operation::Cast || result_type == gives);
        is_typed.then_some(Instruction { operation, result_type, operand_type, operands })
    }

    /// Returns the result's value if the program is one block that neither loops nor fails.
    pub fn straight_result(&self) -> Option<usize> {
        match self.blocks[0].terminator {
            Terminator::Return(value) => Some(value),
            _ => None,
        }
    }

    pub fn has_loops(&self) -> bool {
        self.blocks.iter().enumerate().any(|(index, block)| block.terminator.closes_loop(index))
    }

    /// Returns whether an element may be left without a result.
    pub fn can_stop(&self) -> bool {
        self.has_loops() || self.blocks.iter().any(|block| matches!(block.terminator, Terminator::Fail(_)))
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}
