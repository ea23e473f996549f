//! The macros that avr-gcc defines for a device, where clang lacks them or has them wrong.

use std::ffi::OsString;

use super::device::Device;

#[rustfmt::skip]
const BUILTINS: [&str; 11] = [
    "CLI", "DELAY_CYCLES", "FMUL", "FMULS", "FMULSU", "INSERT_BITS", "NOP", "SEI", "SLEEP", "SWAP", "WDR",
];

pub fn for_every_device() -> impl Iterator<Item = OsString> {
    let builtins = BUILTINS.map(|name| format!("-D__BUILTIN_AVR_{name}").into());
    builtins.into_iter().chain(["-D__WITH_AVRLIBC__".into()])
}

pub fn of(device: &Device) -> Vec<OsString> {
    let number = device.architecture().trim_start_matches("avr");
    let is = |numbers: &[&str]| numbers.contains(&number);
    let xmega = number
        .strip_prefix("xmega")
        .and_then(|it| it.parse::<u8>().ok());
    let is_mega = is(&["3", "31", "35", "5", "51", "6"]) || xmega.is_some();
    let has_jump = is_mega && !device.has("-mshort-calls");
    let has_elpmx = is(&["51", "6"]) || xmega >= Some(4);
    let has_elpm = has_elpmx || number == "31";
    let has_wide_pc = number == "6" || xmega >= Some(6);
    let has_rampd = matches!(xmega, Some(5 | 7));
    let (lacks_sph, skips_wrongly) = (device.has("-msp8"), device.has("-mskip-bug"));
    let has_short_sp = lacks_sph || device.has("-mtiny-stack");
    let truths = [
        ("ASM_ONLY", number == "1"),
        ("MEGA", is_mega),
        ("XMEGA", xmega.is_some()),
        ("ENHANCED", is(&["4", "5", "51", "6"]) || xmega.is_some()),
        ("HAVE_JMP_CALL", has_jump),
        ("SHORT_CALLS", device.has("-mshort-calls")),
        ("HAVE_ELPM", has_elpm),
        ("HAVE_ELPMX", has_elpmx),
        ("HAVE_RAMPZ", has_elpm),
        ("HAVE_RAMPD", has_rampd),
        ("HAVE_RAMPX", has_rampd),
        ("HAVE_RAMPY", has_rampd),
        ("HAVE_EIJMP_EICALL", has_wide_pc),
        ("3_BYTE_PC", has_wide_pc),
        ("2_BYTE_PC", !has_wide_pc),
        ("SP8", lacks_sph),
        ("HAVE_SPH", !lacks_sph),
        ("HAVE_8BIT_SP", has_short_sp),
        ("HAVE_16BIT_SP", !has_short_sp),
        ("ISA_RMW", device.has("-mrmw")),
        ("ERRATA_SKIP", skips_wrongly),
        ("ERRATA_SKIP_JMP_CALL", skips_wrongly && has_jump),
    ];
    let mut flags = Vec::from_iter(
        truths.map(|(name, holds)| format!("-{}__AVR_{name}__", if holds { 'D' } else { 'U' })),
    );
    let is_reduced = number == "tiny";
    flags.push(format!(
        "-D__AVR_SFR_OFFSET__={}",
        if xmega.is_some() || is_reduced {
            "0x0"
        } else {
            "0x20"
        }
    ));
    match number {
        "tiny" => flags.extend(
            [
                "-D__AVR_TINY_PM_BASE_ADDRESS__=0x4000",
                "-D__AVR_PM_BASE_ADDRESS__=0x4000",
            ]
            .map(String::from),
        ),
        "xmega3" => flags.push("-D__AVR_PM_BASE_ADDRESS__=0x8000".into()),
        "1" => flags.extend(["-U__AVR_ARCH__", "-D__AVR_ARCH__=1"].map(String::from)),
        _ => {}
    }
    // clang misspells the names of three devices.
    flags.extend(
        [
            "-U__AVR_AT90c8534__",
            "-U__AVR_ATA6616c__",
            "-U__AVR_AT000__",
        ]
        .map(String::from),
    );
    flags.extend(
        device
            .has("-mno-interrupts")
            .then(|| "-D__NO_INTERRUPTS__".into()),
    );
    // The qualifiers for the 64 KB banks of flash, as address spaces.
    for bank in 0..device.flash_banks().min(6) {
        let suffix = if bank == 0 {
            String::new()
        } else {
            bank.to_string()
        };
        flags.push(format!("-D__FLASH{suffix}"));
        flags.push(format!(
            "-D__flash{suffix}=__attribute__((__address_space__({})))",
            bank + 1
        ));
    }
    flags.extend(device.own_macros());
    flags.into_iter().map(OsString::from).collect()
}
