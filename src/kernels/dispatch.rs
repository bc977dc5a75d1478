//! Choosing an instruction set at run time.
//!
//! pulp, which faer brings in, has the same job. Like this module, it never blocks while detecting, and lets a caller
//! choose a level. It isn't used here for these reasons, which hold for pulp 0.22:
//!
//! - Its AVX-512 level, `V4`, lacks VNNI, which the 8-bit kernels need.
//! - A level with VNNI can be declared, but any AVX-512 needs pulp's cargo feature `x86-v4`. Cargo would turn that on
//!   for faer too, whose sums would move to wider registers and so round differently.
//! - Its `vectorize` passes a closure's captures as plain integers. The compiler then no longer knows that a `&mut`
//!   slice overlaps no other, and tests for overlap before a vector loop on every call. `vectorized!` avoids that.

use once_cell::race::OnceRef;

/// The instruction sets that kernels are written for, the slowest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) enum Level {
    Portable,
    Avx2,
    Avx512,
}

/// An instruction set that this processor has.
///
/// Only detection makes one, so a kernel that is given an `Isa` may use its instructions without checking again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Isa(Level);

impl Isa {
    /// The fastest instruction set that this processor has.
    #[inline]
    pub fn best() -> Self {
        // Threads race to fill this cell instead of waiting for each other, so a query in a forked child can't block.
        static BEST: OnceRef<Level> = OnceRef::new();
        Self(*BEST.get_or_init(detect))
    }

    /// Every instruction set that this processor has, the slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let best = Self::best().level();
        [Level::Portable, Level::Avx2, Level::Avx512].into_iter().filter(move |&level| level <= best).map(Self)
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

/// The best level of this processor. It is a reference because that is what a racing cell can hold.
fn detect() -> &'static Level {
    #[cfg(target_arch = "x86_64")]
    {
        let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt");
        let has_avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni");
        // Each level includes those below it, because `Isa::available` offers them all.
        if has_avx2 && has_avx512 {
            return &Level::Avx512;
        }
        if has_avx2 {
            return &Level::Avx2;
        }
    }
    &Level::Portable
}

/// Compiles safe functions once for each instruction set, and calls the best version.
///
/// The versions do the same operations in the same order, so their results are identical. Only code that is inlined
/// into the body gets the wider instructions, so mark what it calls `#[inline(always)]`.
macro_rules! vectorized {
    ($(
        $(#[$meta:meta])*
        $visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $output:ty)?
        $body:block
    )+) => {$(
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
                    // SAFETY: `detect` gives this level only if the processor has the features of `avx512`.
                    $crate::kernels::Level::Avx512 => return unsafe { avx512($($argument),*) },
                    // SAFETY: `detect` gives this level only if the processor has the features of `avx2`.
                    $crate::kernels::Level::Avx2 => return unsafe { avx2($($argument),*) },
                    $crate::kernels::Level::Portable => {}
                }
            }
            portable($($argument),*)
        }
    )+};
}
pub(crate) use vectorized;
