//! The inputs that a formula may read and the type that it must return, for each place where formulas are used.

/// The type of a value in a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueKind {
    Number,
    Colour,
    /// A position in the camera's frame, in pixels.
    Position,
    /// A direction in the view's axes.
    Ray,
}

impl ValueKind {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Colour => "a colour, from rgb() or hsv()",
            Self::Position => "a position, from source(x, y)",
            Self::Ray => "a ray, from ray(x, y, z)",
        }
    }
}

/// The indices of the inputs of a formula for pictures.
pub mod input {
    pub const X: usize = 0;
    pub const Y: usize = 1;
    /// The index of the pixel's red component. Green and blue follow it.
    pub const RED: usize = 2;
    /// The index of the first input that is the same for every pixel. Those inputs are w, h, t, n, sw and sh.
    pub const FIRST_UNIFORM: usize = 5;
    pub const UNIFORMS: usize = 6;
}

/// The inputs and the result types that one use of formulas allows.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    /// The names of each input, by index. An input with no name is not available in this context.
    pub inputs: &'static [&'static [&'static str]],
    /// The types that the result may have.
    pub result_kinds: &'static [ValueKind],
    /// Every value is an integer.
    pub is_integer: bool,
}

impl Context {
    /// The context of a formula that draws a picture with no camera.
    pub const RENDER: Self = Self {
        inputs: &[&["x"], &["y"], &[], &[], &[], &["w"], &["h"], &["t"], &["n"]],
        result_kinds: &[ValueKind::Number, ValueKind::Colour],
        is_integer: false,
    };
    /// The context of a view's `color` formula, which recolours each pixel.
    pub const COLOR: Self = Self {
        inputs: &[&["x"], &["y"], &["r"], &["g"], &["b"], &["w"], &["h"], &["t"], &["n"]],
        result_kinds: &[ValueKind::Number, ValueKind::Colour],
        is_integer: false,
    };
    /// The context of a view's `map` formula, which chooses where each pixel is sampled.
    pub const MAP: Self = Self {
        inputs: &[&["x"], &["y"], &[], &[], &[], &["w"], &["h"], &["t"], &["n"], &["sw"], &["sh"]],
        result_kinds: &[ValueKind::Position, ValueKind::Ray],
        is_integer: false,
    };
}
