//! A safe handle on one simavr core.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::slice;
use std::sync::Mutex;

#[repr(C)]
struct Fields {
    flash: *mut u8,
    flash_size: usize,
    data: *mut u8,
    data_size: usize,
    ram_start: usize,
    return_address_size: usize,
    flags: *mut [u8; 8],
    pc: *mut u32,
    cycle: *mut u64,
    running_handlers: *const u8,
}

unsafe extern "C" {
    fn avr_make_mcu_by_name(name: *const c_char) -> Option<NonNull<c_void>>;
    fn avr_init(avr: NonNull<c_void>) -> c_int;
    fn avr_terminate(avr: NonNull<c_void>);
    fn free(memory: NonNull<c_void>);
    fn takt_avr_fields(avr: NonNull<c_void>) -> Fields;
    fn takt_avr_step(avr: NonNull<c_void>) -> bool;
    fn takt_avr_never_sleep(avr: NonNull<c_void>);
    fn takt_avr_receive(avr: NonNull<c_void>, byte: u8);
    fn takt_avr_silence();
}

const INTERRUPT_FLAG: usize = 7;

/// simavr does not promise that cores can be made on several threads at once.
static CREATION: Mutex<()> = Mutex::new(());

/// Every pointer in `fields` is valid until `avr` is terminated, and simavr changes what they
/// point to only in methods that take `&mut self`.
pub struct Core {
    avr: NonNull<c_void>,
    fields: Fields,
}

/// Everything that instructions change, short of the peripherals' hidden state.
pub struct Snapshot {
    data: Vec<u8>,
    flags: [u8; 8],
    pc: u32,
}

impl Core {
    pub fn new(device: &str) -> Option<Self> {
        let name = CString::new(device).ok()?;
        let _alone = CREATION.lock().ok()?;
        // SAFETY: `name` is a C string, and `avr` is initialised before its fields are taken.
        unsafe {
            takt_avr_silence();
            let avr = avr_make_mcu_by_name(name.as_ptr())?;
            (avr_init(avr) == 0).then(|| {
                takt_avr_never_sleep(avr);
                let fields = takt_avr_fields(avr);
                Core { avr, fields }
            })
        }
    }

    /// Executes one instruction, and says whether the core is still running.
    ///
    /// simavr does not keep an access within the device's memory, so the caller checks first.
    pub fn step(&mut self) -> bool {
        // SAFETY: `avr` is live.
        unsafe { takt_avr_step(self.avr) }
    }

    pub fn flash(&self) -> &[u8] {
        // SAFETY: see `Core`.
        unsafe { slice::from_raw_parts(self.fields.flash, self.fields.flash_size) }
    }

    pub fn flash_mut(&mut self) -> &mut [u8] {
        // SAFETY: see `Core`.
        unsafe { slice::from_raw_parts_mut(self.fields.flash, self.fields.flash_size) }
    }

    /// The registers, the I/O space and RAM.
    pub fn data(&self) -> &[u8] {
        // SAFETY: see `Core`.
        unsafe { slice::from_raw_parts(self.fields.data, self.fields.data_size) }
    }

    pub fn data_mut(&mut self) -> &mut [u8] {
        // SAFETY: see `Core`.
        unsafe { slice::from_raw_parts_mut(self.fields.data, self.fields.data_size) }
    }

    pub fn ram_start(&self) -> usize {
        self.fields.ram_start
    }

    pub fn return_address_size(&self) -> usize {
        self.fields.return_address_size
    }

    /// In bytes.
    pub fn pc(&self) -> u32 {
        // SAFETY: see `Core`.
        unsafe { *self.fields.pc }
    }

    pub fn cycles(&self) -> u64 {
        // SAFETY: see `Core`.
        unsafe { *self.fields.cycle }
    }

    pub fn stall(&mut self, cycles: u64) {
        // SAFETY: see `Core`.
        unsafe { *self.fields.cycle += cycles }
    }

    pub fn interrupts_are_on(&self) -> bool {
        // SAFETY: see `Core`.
        unsafe { (*self.fields.flags)[INTERRUPT_FLAG] != 0 }
    }

    pub fn turn_interrupts_on(&mut self) {
        // SAFETY: see `Core`.
        unsafe { (*self.fields.flags)[INTERRUPT_FLAG] = 1 }
    }

    /// How many interrupt handlers have started and not returned.
    pub fn running_handlers(&self) -> u8 {
        // SAFETY: see `Core`.
        unsafe { *self.fields.running_handlers }
    }

    /// The byte starts to arrive at the first UART, if there is one.
    pub fn receive(&mut self, byte: u8) {
        // SAFETY: `avr` is live, and simavr ignores a signal that the device lacks.
        unsafe { takt_avr_receive(self.avr, byte) }
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            data: self.data().to_vec(),
            // SAFETY: see `Core`.
            flags: unsafe { *self.fields.flags },
            pc: self.pc(),
        }
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.data_mut().copy_from_slice(&snapshot.data);
        // SAFETY: see `Core`.
        unsafe {
            *self.fields.flags = snapshot.flags;
            *self.fields.pc = snapshot.pc;
        }
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        // SAFETY: simavr allocated `avr` with `malloc`, and nothing uses it after this.
        unsafe {
            avr_terminate(self.avr);
            free(self.avr);
        }
    }
}
