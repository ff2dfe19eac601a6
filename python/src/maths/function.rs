//! The list of functions, which ties each name to its definition.

use super::backend::Backend;
use super::real::Real;
use super::{exact, exponential, inverse_trigonometric, logarithmic, powers, special, trigonometric};

/// Each row gives a function's variant, its name in NumPy or `math`, its arity, its definition, and any slow path.
macro_rules! functions {
    ($($variant:ident $name:literal $arity:tt $module:ident::$function:ident $(or $slow:ident)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function {
            $($variant,)*
        }

        impl Function {
            pub(super) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(super) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$variant => $arity,)*
                }
            }

            pub(super) fn define<R: Real, B: Backend<R>>(self, backend: B) -> B::Output {
                match self {
                    $(Self::$variant => functions!(@define backend $arity $module $function $($slow)?),)*
                }
            }
        }
    };
    (@define $backend:ident $arity:tt $module:ident $function:ident) => {
        $backend.whole(functions!(@closure $arity $module $function))
    };
    (@define $backend:ident $arity:tt $module:ident $fast:ident $slow:ident) => {
        $backend.with_slow_path(functions!(@closure $arity $module $fast), functions!(@closure $arity $module $slow))
    };
    (@closure 1 $module:ident $function:ident) => { #[inline(always)] |a: R, _: R| $module::$function(a) };
    (@closure 2 $module:ident $function:ident) => { #[inline(always)] |a: R, b: R| $module::$function(a, b) };
}

functions! {
    Sin "sin" 1 trigonometric::sin or sin_of_huge;
    Cos "cos" 1 trigonometric::cos or cos_of_huge;
    Tan "tan" 1 trigonometric::tan or tan_of_huge;
    Arcsin "arcsin" 1 inverse_trigonometric::arcsin;
    Arccos "arccos" 1 inverse_trigonometric::arccos;
    Arctan "arctan" 1 inverse_trigonometric::arctan;
    Arctan2 "arctan2" 2 inverse_trigonometric::arctan2 or arctan2_of_extreme;
    Sinh "sinh" 1 exponential::sinh;
    Cosh "cosh" 1 exponential::cosh;
    Tanh "tanh" 1 exponential::tanh;
    Arcsinh "arcsinh" 1 logarithmic::arcsinh;
    Arccosh "arccosh" 1 logarithmic::arccosh;
    Arctanh "arctanh" 1 logarithmic::arctanh;
    Exp "exp" 1 exponential::exp;
    Exp2 "exp2" 1 exponential::exp2;
    Expm1 "expm1" 1 exponential::expm1;
    Log "log" 1 logarithmic::log;
    Log2 "log2" 1 logarithmic::log2;
    Log10 "log10" 1 logarithmic::log10;
    Log1p "log1p" 1 logarithmic::log1p;
    Logaddexp "logaddexp" 2 logarithmic::logaddexp;
    Logaddexp2 "logaddexp2" 2 logarithmic::logaddexp2;
    Cbrt "cbrt" 1 powers::cbrt;
    Hypot "hypot" 2 powers::hypot or hypot_of_extreme;
    Power "power" 2 powers::power;
    Erf "erf" 1 special::erf;
    Erfc "erfc" 1 special::erfc;
    Gamma "gamma" 1 special::gamma;
    Lgamma "lgamma" 1 special::lgamma;
    Fmod "fmod" 2 exact::fmod or long_fmod;
    Remainder "remainder" 2 exact::remainder or long_remainder;
    FloorDivide "floor_divide" 2 exact::floor_divide or long_floor_divide;
    Nextafter "nextafter" 2 exact::nextafter;
    Ldexp "ldexp" 2 exact::ldexp;
}

impl Function {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|function| function.name() == name)
    }
}
