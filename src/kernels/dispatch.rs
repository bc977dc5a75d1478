//! Choosing an instruction set at run time.

use once_cell::race::OnceNonZeroUsize;
use std::num::NonZeroUsize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) enum Level {
    Portable,
    Avx2,
    Avx512,
}

/// An instruction set that this processor has; holding one is the proof that kernels rely on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Isa(Level);

impl Isa {
    #[inline]
    pub fn best() -> Self {
        // A racing cell never blocks, which keeps queries safe in a forked child.
        static FOUND: OnceNonZeroUsize = OnceNonZeroUsize::new();
        Self(match FOUND.get_or_init(|| NonZeroUsize::MIN.saturating_add(detect() as usize)).get() - 1 {
            level if level == Level::Avx512 as usize => Level::Avx512,
            level if level == Level::Avx2 as usize => Level::Avx2,
            _ => Level::Portable,
        })
    }

    /// Every instruction set that this processor has, the slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Level::Portable, Level::Avx2, Level::Avx512].into_iter().filter(|&level| level <= Self::best().0).map(Self)
    }

    /// As the option `simd` spells it.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            Level::Avx2 => "avx2",
            Level::Avx512 => "avx512",
        }
    }

    #[inline]
    pub(crate) fn level(self) -> Level {
        self.0
    }
}

fn detect() -> Level {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        let wide = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        return if wide { Level::Avx512 } else { Level::Avx2 };
    }
    Level::Portable
}

/// Compiles safe functions once for each instruction set, and calls the best version.
///
/// The versions do the same operations in the same order, so their results are identical.
macro_rules! vectorized {
    ($($(#[$meta:meta])* $visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $output:ty)? $body:block)+) => {$(
        $(#[$meta])*
        #[inline]
        #[allow(unsafe_code)]
        $visibility fn $name($($argument: $type),*) $(-> $output)? {
            #[inline(always)]
            fn portable($($argument: $type),*) $(-> $output)? $body

            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,popcnt")]
                fn avx512($($argument: $type),*) $(-> $output)? {
                    portable($($argument),*)
                }
                #[target_feature(enable = "avx2,popcnt")]
                fn avx2($($argument: $type),*) $(-> $output)? {
                    portable($($argument),*)
                }
                match $crate::kernels::Isa::best().level() {
                    // SAFETY: the processor was found to have these features.
                    $crate::kernels::Level::Avx512 => return unsafe { avx512($($argument),*) },
                    // SAFETY: as above.
                    $crate::kernels::Level::Avx2 => return unsafe { avx2($($argument),*) },
                    $crate::kernels::Level::Portable => {}
                }
            }
            portable($($argument),*)
        }
    )+};
}
pub(crate) use vectorized;
