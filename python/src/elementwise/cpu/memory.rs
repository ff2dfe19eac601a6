//! Moves elements between strided arrays and rows.

use bytemuck::Pod;

use super::row::{Row, with_size};
use crate::dtype::DType;
use crate::elementwise::layout::{Access, Layout};
use crate::tensor::Shape;

fn is_uniform(operand: &Access) -> bool {
    operand.strides.iter().all(|stride| *stride == 0)
}

/// Calls `visit` with the first lane, the length and the address of each stretch of a row of the layout that the
/// `count` elements from `start` on cover.
#[inline(always)]
fn stretches(layout: &Layout, operand: &Access, start: usize, count: usize, mut visit: impl FnMut(usize, usize, u64)) {
    let (last, mut position, mut rest) = (layout.row_axis(), Shape::from_slice(&layout.shape), start);
    let (shape, strides, position) = (&layout.shape[..], &operand.strides[..], &mut position[..]);
    let step = |address: u64, steps: isize, axis: usize| address.wrapping_add_signed((steps * strides[axis]) as i64);
    let mut address = operand.base;
    for axis in (0..=last).rev() {
        (position[axis], rest) = if axis == 0 { (rest, 0) } else { (rest % shape[axis], rest / shape[axis]) };
        address = step(address, position[axis] as isize, axis);
    }
    let mut lane = 0;
    loop {
        let len = (shape[last] - position[last]).min(count - lane);
        visit(lane, len, address);
        lane += len;
        if lane == count {
            return;
        }
        // The next stretch starts the next row, as the wheels of an odometer would.
        for axis in (0..=last).rev() {
            if axis < last && position[axis] + 1 < shape[axis] {
                (position[axis], address) = (position[axis] + 1, step(address, 1, axis));
                break;
            }
            (position[axis], address) = (0, step(address, -(position[axis] as isize), axis));
        }
    }
}

/// Fills the rows of the inputs that are the same for all elements.
///
/// # Safety
/// The layout must describe live memory.
pub unsafe fn read_uniform(layout: &Layout, rows: &mut [Row]) {
    for (operand, row) in layout.operands.iter().zip(rows).filter(|(operand, _)| is_uniform(operand)) {
        let (size, mut bytes) = (operand.dtype.size(), operand.base.to_le_bytes());
        if !operand.is_scalar {
            // SAFETY: the array has at least this one element.
            bytes[..size].copy_from_slice(unsafe { std::slice::from_raw_parts(operand.base as *const u8, size) });
        }
        row.fill(size, if operand.dtype == DType::Bool { u64::from(bytes[0] != 0) } else { u64::from_le_bytes(bytes) });
    }
}

/// Reads `count` elements from `start` on into the rows of the other inputs.
///
/// # Safety
/// The layout must describe live memory, and have those elements.
pub unsafe fn read(layout: &Layout, start: usize, count: usize, rows: &mut [Row]) {
    for (operand, row) in layout.operands.iter().zip(rows).filter(|(operand, _)| !is_uniform(operand)) {
        // SAFETY: the caller vouches for the elements.
        with_size!(operand.dtype.size(), T => unsafe { gather::<T>(layout, operand, start, row.get_mut(&(0..count))) });
        if operand.dtype == DType::Bool {
            // NumPy takes any byte but 0 as true.
            row.get_mut::<u8>(&(0..count)).iter_mut().for_each(|byte| *byte = 1.min(*byte));
        }
    }
}

unsafe fn gather<T: Pod>(layout: &Layout, operand: &Access, start: usize, values: &mut [T]) {
    let stride = operand.strides[layout.row_axis()];
    stretches(layout, operand, start, values.len(), |lane, len, address| {
        let (values, first) = (&mut values[lane..][..len], address as *const T);
        // SAFETY: the stretch lies within the array. NumPy's arrays need not be aligned, so no read assumes that.
        unsafe {
            if stride == size_of::<T>() as isize {
                first.cast::<u8>().copy_to_nonoverlapping(values.as_mut_ptr().cast(), size_of_val(values));
            } else if stride == 0 {
                values.fill(first.read_unaligned());
            } else {
                for (index, value) in values.iter_mut().enumerate() {
                    *value = first.byte_offset(index as isize * stride).read_unaligned();
                }
            }
        }
    });
}

/// Writes `count` lanes of a row to the output's elements from `start` on.
///
/// # Safety
/// The output must be live and writable, and have those elements.
pub unsafe fn write(layout: &Layout, start: usize, count: usize, row: &Row) {
    let Some(output) = layout.operands.last() else { return };
    // SAFETY: the caller vouches for the elements.
    with_size!(output.dtype.size(), T => unsafe { scatter::<T>(layout, output, start, row.get(&(0..count))) });
}

unsafe fn scatter<T: Pod>(layout: &Layout, operand: &Access, start: usize, values: &[T]) {
    let stride = operand.strides[layout.row_axis()];
    stretches(layout, operand, start, values.len(), |lane, len, address| {
        let (values, first) = (&values[lane..][..len], address as *mut T);
        // SAFETY: the stretch lies within the array, and no write assumes that it is aligned.
        unsafe {
            if stride == size_of::<T>() as isize {
                first.cast::<u8>().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values));
            } else {
                for (index, value) in values.iter().enumerate() {
                    first.byte_offset(index as isize * stride).write_unaligned(*value);
                }
            }
        }
    });
}
