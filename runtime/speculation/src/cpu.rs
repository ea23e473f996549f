//! What differs between x86-64 and AArch64.

use core::arch::{asm, naked_asm};
use core::ffi::c_void;
use core::sync::atomic::{AtomicUsize, Ordering};

use takt_region::Failure;

/// Lets work be given up at any instruction. It holds the stack pointer to go back to, or 0.
#[derive(Default)]
pub struct Guard(AtomicUsize);

impl Guard {
    /// Nothing in `work` may need to be dropped.
    pub fn run<W: FnMut() -> Result<(), Failure>>(&self, mut work: W) -> Result<(), Failure> {
        unsafe extern "C" fn call<W: FnMut() -> Result<(), Failure>>(work: *mut c_void) -> u64 {
            unsafe { (*work.cast::<W>())() }.map_or_else(|it| it as u64, |()| 0)
        }
        match unsafe { enter((&raw mut work).cast(), self.0.as_ptr(), call::<W>) } {
            0 => Ok(()),
            failure => Err(unsafe { core::mem::transmute::<u64, Failure>(failure) }),
        }
    }

    pub fn is_armed(&self) -> bool {
        self.0.load(Ordering::Relaxed) != 0
    }

    /// # Safety
    /// This thread is in [`Self::run`].
    pub unsafe fn abandon(&self, failure: Failure) -> ! {
        unsafe { leave(failure as u64, self.0.as_ptr()) }
    }

    /// Has the thread abandon its work once the signal's handler returns.
    ///
    /// # Safety
    /// `interrupted` is the context of a signal that came to this thread in [`Self::run`].
    pub unsafe fn abandon_from(&self, interrupted: &mut libc::ucontext_t, failure: Failure) {
        let (target, guard) = (leave as *const () as u64, self.0.as_ptr() as u64);
        divert(
            &mut interrupted.uc_mcontext,
            target,
            [failure as u64, guard],
        );
    }
}

type Work = unsafe extern "C" fn(*mut c_void) -> u64;

pub use target::FloatState;
use target::{divert, enter, leave};
pub use target::{prefetch, prefetch_for_writing, probe_write, top_bits};

#[cfg(target_arch = "x86_64")]
mod target {
    use super::*;

    #[unsafe(naked)]
    pub unsafe extern "C" fn enter(argument: *mut c_void, guard: *mut usize, work: Work) -> u64 {
        naked_asm!(
            "push rbp; push rbx; push r12; push r13; push r14; push r15; push rsi",
            "mov [rsi], rsp",
            "call rdx",
            "mov rdi, rax; mov rsi, [rsp]",
            "jmp {}",
            sym leave
        )
    }

    #[unsafe(naked)]
    pub unsafe extern "C" fn leave(result: u64, guard: *mut usize) -> ! {
        naked_asm!(
            "mov rsp, [rsi]; mov qword ptr [rsi], 0; mov rax, rdi",
            "pop rsi; pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
            "ret"
        )
    }

    pub fn divert(state: &mut libc::mcontext_t, target: u64, arguments: [u64; 2]) {
        state.gregs[libc::REG_RIP as usize] = target as i64;
        state.gregs[libc::REG_RDI as usize] = arguments[0] as i64;
        state.gregs[libc::REG_RSI as usize] = arguments[1] as i64;
    }

    /// Faults as a write would, but changes nothing, whatever other threads write.
    pub unsafe fn probe_write(address: u64) {
        unsafe { asm!("lock or byte ptr [{}], 0", in(reg) address, options(nostack)) }
    }

    pub fn prefetch(address: u64) {
        unsafe {
            asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }

    pub fn prefetch_for_writing(address: u64) {
        unsafe {
            asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }

    /// Of each of the 64 bytes.
    pub fn top_bits(line: &[u64; 8]) -> u64 {
        use core::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
        let bits =
            |pair: &[u64; 2]| unsafe { _mm_movemask_epi8(_mm_loadu_si128(pair.as_ptr().cast())) }
                as u64;
        line.as_chunks()
            .0
            .iter()
            .rev()
            .fold(0, |all, pair| all << 16 | bits(pair))
    }

    /// The modes and the raised exceptions of SSE and of the x87.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct FloatState {
        sse: u32,
        control: u16,
        status: u16,
    }

    const RAISED: u16 = 0x3f;

    impl FloatState {
        pub fn current() -> Self {
            let mut state = Self::default();
            unsafe {
                asm!(
                    "stmxcsr [{}]; fnstcw [{}]; fnstsw ax",
                    in(reg) &mut state.sse, in(reg) &mut state.control, out("ax") state.status,
                    options(nostack)
                );
            }
            Self {
                status: state.status & RAISED,
                ..state
            }
        }

        /// It also empties the x87's stack, which abandoned work may have left values on.
        pub fn install(self) {
            let environment = [
                self.control.into(),
                self.status.into(),
                0xffff_u32,
                0,
                0,
                0,
                0,
            ];
            unsafe {
                asm!("ldmxcsr [{}]; fldenv [{}]", in(reg) &self.sse, in(reg) &environment, options(nostack));
            }
        }

        pub fn traps(self) -> bool {
            (self.sse >> 7) as u16 & self.control & RAISED != RAISED
        }

        pub fn with_exceptions_of(self, other: Self) -> Self {
            Self {
                sse: self.sse | other.sse & u32::from(RAISED),
                status: self.status | other.status,
                ..self
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod target {
    use super::*;

    #[unsafe(naked)]
    pub unsafe extern "C" fn enter(argument: *mut c_void, guard: *mut usize, work: Work) -> u64 {
        naked_asm!(
            "stp x29, x30, [sp, #-176]!",
            "stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]",
            "stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]",
            "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]",
            "stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]",
            "str x1, [sp, #160]; mov x9, sp; str x9, [x1]",
            "blr x2",
            "ldr x1, [sp, #160]",
            "b {}",
            sym leave
        )
    }

    #[unsafe(naked)]
    pub unsafe extern "C" fn leave(result: u64, guard: *mut usize) -> ! {
        naked_asm!(
            "ldr x9, [x1]; mov sp, x9; str xzr, [x1]",
            "ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]",
            "ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]",
            "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]",
            "ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]",
            "ldp x29, x30, [sp], #176",
            "ret"
        )
    }

    pub fn divert(state: &mut libc::mcontext_t, target: u64, arguments: [u64; 2]) {
        /// Set between a branch and its landing pad, which `leave` lacks.
        const BRANCH_TYPE: u64 = 3 << 10;
        state.pc = target;
        state.pstate &= !BRANCH_TYPE;
        state.regs[..2].copy_from_slice(&arguments);
    }

    /// Faults as a write would, but changes nothing, whatever other threads write.
    pub unsafe fn probe_write(address: u64) {
        unsafe {
            asm!(
                "2: ldxrb {value:w}, [{address}]; stxrb {failed:w}, {value:w}, [{address}]",
                "cbnz {failed:w}, 2b",
                address = in(reg) address, value = out(reg) _, failed = out(reg) _, options(nostack)
            );
        }
    }

    pub fn prefetch(address: u64) {
        unsafe {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }

    /// Of each of the 64 bytes.
    pub fn top_bits(line: &[u64; 8]) -> u64 {
        let bits =
            |word: u64| (word & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081) >> 56;
        line.iter()
            .rev()
            .fold(0, |all, &word| all << 8 | bits(word))
    }

    pub fn prefetch_for_writing(address: u64) {
        unsafe {
            asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }

    /// FPCR and FPSR.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct FloatState {
        control: u64,
        status: u64,
    }

    impl FloatState {
        pub fn current() -> Self {
            let (control, status);
            unsafe {
                asm!("mrs {}, fpcr; mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack))
            };
            Self { control, status }
        }

        pub fn install(self) {
            unsafe {
                asm!("msr fpcr, {}; msr fpsr, {}", in(reg) self.control, in(reg) self.status, options(nostack));
            }
        }

        pub fn traps(self) -> bool {
            const TRAPS: u64 = 0x9f00;
            self.control & TRAPS != 0
        }

        pub fn with_exceptions_of(self, other: Self) -> Self {
            Self {
                status: self.status | other.status,
                ..self
            }
        }
    }
}
