//! Assigns a row to each value of a program, and reuses rows so that few of them have to stay in the cache.

use std::collections::HashMap;

use super::operations::{RowLoop, row_loop};
use crate::dtype::DType;
use crate::elementwise::program::{Block, Operation, Program, Terminator};
use crate::maths::Function;

/// A function takes about as long as this many simple steps.
const FUNCTION_COST: usize = 10;

pub enum Action {
    Loop(RowLoop),
    Function(Function, DType),
}

/// One instruction. Its result's row is never one of its operands'.
pub struct Step {
    pub action: Action,
    pub result: usize,
    pub operands: [usize; 3],
}

/// An assignment to the lanes of a variable's row that are in the block.
pub struct Store {
    pub variable: usize,
    pub source: usize,
    pub size: usize,
}

pub struct PlannedBlock {
    pub steps: Vec<Step>,
    pub stores: Vec<Store>,
    pub terminator: Terminator,
    /// The row of the terminator's value.
    pub value: usize,
}

/// The rows are those of the inputs, then of the variables and the result, and then of constants and other values.
pub struct Plan {
    pub blocks: Vec<PlannedBlock>,
    pub input_count: usize,
    pub result: usize,
    pub result_size: usize,
    pub row_count: usize,
    /// The row of each constant, by its size and its bits.
    pub constants: HashMap<(usize, u64), usize>,
    pub has_loops: bool,
    /// An estimate of the work for one element, in simple steps.
    pub cost: usize,
}

impl Plan {
    pub fn new(program: &Program) -> Self {
        let result = program.inputs.len() + program.variables.len();
        let cost = |operation| if matches!(operation, Operation::Function(_)) { FUNCTION_COST } else { 1 };
        let mut plan = Self {
            blocks: Vec::new(),
            input_count: program.inputs.len(),
            result,
            result_size: program.output.size(),
            row_count: result + 1,
            constants: HashMap::new(),
            has_loops: program.has_loops(),
            cost: program.instructions().map(|instruction| cost(instruction.operation)).sum(),
        };
        let mut free = Vec::new();
        plan.blocks = program.blocks.iter().map(|block| plan.plan_block(block, &mut free)).collect();
        plan
    }

    fn new_row(&mut self) -> usize {
        self.row_count += 1;
        self.row_count - 1
    }

    fn constant_row(&mut self, size: usize, bits: u64) -> usize {
        let row = self.constants.get(&(size, bits)).copied().unwrap_or_else(|| self.new_row());
        self.constants.insert((size, bits), row);
        row
    }

    /// `free` holds the rows that no value is using.
    fn plan_block(&mut self, block: &Block, free: &mut Vec<usize>) -> PlannedBlock {
        let end = block.instructions.len();
        let mut last_use: Vec<usize> = (0..end).collect();
        for (index, instruction) in block.instructions.iter().enumerate() {
            instruction.operands.iter().for_each(|value| last_use[*value] = index);
        }
        block
            .stores
            .iter()
            .map(|store| store.1)
            .chain(block.terminator.value())
            .for_each(|value| last_use[value] = end);

        let (mut steps, mut rows, mut in_use) = (Vec::new(), Vec::<usize>::new(), Vec::<(usize, usize)>::new());
        for (index, instruction) in block.instructions.iter().enumerate() {
            // A unary loop is given its one operand again in place of the others.
            let operand = |place: usize| instruction.operands.get(place).or(instruction.operands.first());
            let (mut operation, mut operands) =
                (instruction.operation, [0, 1, 2].map(|place| operand(place).map_or(0, |value| rows[*value])));
            let is_stored = |variable| block.stores.iter().any(|store| store.0 == variable);
            let existing = match operation {
                Operation::Input(input) => Some(input),
                Operation::Constant(bits) => Some(self.constant_row(instruction.result_type.size(), bits)),
                // The stores would overwrite this value before it is used, so it is copied, by a cast to its own type.
                Operation::Load(variable) if last_use[index] == end && is_stored(variable) => {
                    (operation, operands) = (Operation::Cast, [self.input_count + variable; 3]);
                    None
                }
                Operation::Load(variable) => Some(self.input_count + variable),
                _ => None,
            };
            let result = existing.or_else(|| free.pop()).unwrap_or_else(|| self.new_row());
            rows.push(result);
            if existing.is_none() {
                let action = match operation {
                    Operation::Function(function) => Some(Action::Function(function, instruction.result_type)),
                    _ => row_loop(operation, instruction.operand_type, instruction.result_type).map(Action::Loop),
                };
                steps.extend(action.map(|action| Step { action, result, operands }));
                in_use.push((result, last_use[index]));
            }
            free.extend(in_use.extract_if(.., |(_, last)| *last <= index).map(|(row, _)| row));
        }
        free.extend(in_use.into_iter().map(|(row, _)| row));

        let store = |&(variable, value): &(usize, usize)| Store {
            variable: self.input_count + variable,
            source: rows[value],
            size: block.instructions[value].result_type.size(),
        };
        let value = block.terminator.value().map_or(0, |value| rows[value]);
        PlannedBlock { steps, stores: block.stores.iter().map(store).collect(), terminator: block.terminator, value }
    }
}
