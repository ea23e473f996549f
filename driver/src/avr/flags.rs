//! avr-gcc's flags that clang lacks or ignores. One that only tunes gcc is accepted; one that changes
//! what a program means is honoured or refused.

use std::ffi::OsString;

use crate::arguments::{Argument, Role};
use crate::invocation::Invocation;
use crate::sources::Source;
use crate::{Error, Language, Result};

/// Each name stands for `-NAME` and its negation. With a final `*`, for all that start so.
#[rustfmt::skip]
const TUNING: &[&str] = &[
    "maccumulate-args", "mbranch-cost=*", "mstrict-X", "morder*", "mshort-calls", "mabsdata",
    "mdeb", "mlog=*", "mfract-convert-truncate", "mgas-isr-prologues", "mmain-is-OS_task", "mdouble=32", "mlong-double=32",
    "-param*", "fira-*", "fipa-*", "ftree-*", "fsched*", "fsel*", "fgcse*", "fcse-*", "flto-*", "floop-*", "fdump-*",
    "fgraphite*", "fvar-tracking*", "fbranch-count-reg", "fbranch-probabilities", "fbranch-target-*", "fargument-*",
    "fif-conversion*", "fpeephole*", "frerun-*", "fmodulo-sched*", "fisolate-erroneous-*", "fdevirtualize*",
    "femit-struct-debug-*", "falign-jumps*", "falign-labels*", "falign-loops*", "finline-limit*", "freorder-*",
    "fvect-cost-model*", "fsimd-cost-model=*", "fstack-reuse=*", "fopt-info*", "ftrack-macro-expansion*", "fabi-*",
    "faggressive-loop-optimizations", "fauto-inc-dec", "fbtr-bb-exclusive", "fcaller-saves", "fcanonical-system-headers",
    "fcode-hoisting", "fcombine-stack-adjustments", "fcompare-elim", "fconserve-space", "fconserve-stack",
    "fcprop-registers", "fcrossjumping", "fdce", "fdeclone-ctor-dtor", "fdefault-inline", "fdefer-pop",
    "fdelayed-branch", "fdelete-dead-exceptions", "fdiagnostics-show-caret", "fdse", "fearly-inlining",
    "feliminate-dwarf2-dups", "femit-class-debug-always", "fenforce-eh-specs", "fexpensive-optimizations",
    "ffat-lto-objects", "ffloat-store", "fforce-addr", "fforward-propagate", "ffunction-cse", "fgnu-unique",
    "fguess-branch-probability", "fhoist-adjacent-loads", "findirect-inlining", "finline-atomics",
    "finline-functions-called-once", "finline-small-functions", "fivopts", "flifetime-dse*", "flive-range-shrinkage",
    "flra-remat", "fmerge-constants", "fmerge-debug-strings", "fmove-loop-invariants", "fnothrow-opt",
    "foptimize-register-move", "foptimize-strlen", "fpartial-inlining", "fpch-deps", "fpeel-loops",
    "fpredictive-commoning", "fprefetch-loop-arrays", "fpretty-templates", "free", "fregmove", "frename-registers",
    "freschedule-modulo-scheduled-loops", "fsection-anchors", "fshort-double", "fshrink-wrap", "fsplit-ivs-in-unroller",
    "fsplit-wide-types", "fssa-phiopt", "fstdarg-opt", "fstrength-reduce", "fstrict-volatile-bitfields",
    "fthread-jumps", "ftracer", "funit-at-a-time", "funroll-all-loops", "funsafe-loop-optimizations",
    "funswitch-loops", "fuse-linker-plugin", "fvariable-expansion-in-unroller", "fvpt", "fweb", "fwhole-program",
    "fworking-directory", "fzee",
];

/// What clang takes in their place.
#[rustfmt::skip]
const RESPELLED: &[(&str, &[&str])] = &[
    ("-fsingle-precision-constant", &["-Xclang", "-cl-single-precision-constant"]),
    ("-fno-single-precision-constant", &[]),
    ("-fno-toplevel-reorder", &["-femit-all-decls", "-fkeep-persistent-storage-variables"]),
    ("-ftoplevel-reorder", &[]),
    ("-fno-keep-inline-functions", &[]),
    ("-fno-freestanding", &["-fhosted"]),
    ("-fno-hosted", &["-ffreestanding"]),
    ("-freg-struct-return", &[]),
    ("-gstabs", &["-g"]),
    ("-gstabs+", &["-g"]),
    ("-gcoff", &["-g"]),
    ("-mno-int8", &[]),
];

#[rustfmt::skip]
const REFUSED: &[(&str, &str)] = &[
    ("-mint8", "`int` always has 16 bits; use int8_t and uint8_t"),
    ("-mdouble=64", "`double` always has 32 bits"),
    ("-mlong-double=64", "`long double` always has 32 bits"),
    ("-fpcc-struct-return", "small structures are always returned in registers"),
    ("-fkeep-inline-functions", "mark the functions to keep `__attribute__((used))`"),
    ("-fleading-underscore", "name such symbols with `asm(\"_name\")`"),
    ("-fplan9-extensions", "-fms-extensions allows unnamed members"),
    ("-specs", "give the flags that the file holds, or name a device's pack with -B"),
    ("--specs", "give the flags that the file holds, or name a device's pack with -B"),
];

/// These describe the device, so the driver reads them as it reads the device's specs.
const OF_DEVICE: &[&str] = &[
    "mn-flash=*",
    "mrmw",
    "msp8",
    "mtiny-stack",
    "mskip-bug",
    "minterrupts",
];

/// clang refuses by default what avr-gcc only warns of.
#[rustfmt::skip]
const TOLERATED: &[&str] = &[
    "implicit-function-declaration", "implicit-int", "int-conversion", "incompatible-pointer-types",
    "incompatible-function-pointer-types", "return-mismatch",
];

/// avr-gcc says nothing of these, so a program that builds with `-Werror` may draw them.
#[rustfmt::skip]
const UNKNOWN_TO_GCC: &[&str] = &[
    "absolute-value", "address-of-packed-member", "bitfield-constant-conversion", "c++14-extensions", "c++17-extensions",
    "c++20-extensions", "c23-extensions", "c99-designator", "cast-function-type-mismatch", "constant-conversion",
    "constant-logical-operand", "deprecated-copy", "deprecated-non-prototype", "duplicate-decl-specifier",
    "enum-conversion", "expansion-to-defined", "gnu", "header-guard", "ignored-attributes",
    "implicit-const-int-float-conversion", "incompatible-library-redeclaration", "inconsistent-missing-override",
    "initializer-overrides", "literal-conversion", "main-return-type", "misleading-indentation", "mismatched-tags",
    "null-dereference", "null-pointer-arithmetic", "null-pointer-subtraction", "overloaded-virtual",
    "parentheses-equality", "section", "self-assign", "shift-negative-value", "string-plus-int",
    "tautological-compare", "typedef-redefinition", "unknown-attributes", "unknown-pragmas",
    "unterminated-string-initialization", "unused-command-line-argument", "unused-const-variable",
    "unused-private-field", "vla-cxx-extension",
];

/// They go before the user's flags.
pub fn diagnostics(invocation: &Invocation) -> impl Iterator<Item = OsString> {
    let is_strict = invocation.says("-Werror");
    let demoted = if is_strict { UNKNOWN_TO_GCC } else { TOLERATED };
    let always = [
        "-Wno-unknown-warning-option",
        "-Wno-register",
        "-Wno-deprecated-register",
        "-Wno-reserved-user-defined-literal",
        "-Wno-error=c++11-narrowing",
        "-Wno-error=dynamic-exception-spec",
        "-Wno-error=increment-bool",
    ];
    let demoted = demoted
        .iter()
        .map(|name| format!("-Wno-error={name}").into());
    always.into_iter().map(OsString::from).chain(demoted)
}

/// Leaves only flags that clang or the driver acts on.
pub fn translate(invocation: &mut Invocation, language: Language) -> Result<()> {
    let (mut has_unsigned_bit_fields, mut calls_prologues) = (false, false);
    let is_cxx = only_language(invocation, language).map(|it| it == Language::Cxx);
    for mut argument in std::mem::take(&mut invocation.arguments) {
        let word = argument.words[0].to_string_lossy().into_owned();
        if !matches!(argument.role, Role::Other | Role::Specs) {
            invocation.arguments.push(argument);
            continue;
        }
        let is_refused = |flag: &str| {
            word.strip_prefix(flag)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('='))
        };
        if let Some((_, way_out)) = REFUSED.iter().find(|it| is_refused(it.0)) {
            return Err(Error::Usage(format!(
                "`{word}` is not supported on AVR: {way_out}"
            )));
        }
        // Code that never touches a register suits either rule for who saves it.
        let reserves = ["-ffixed-", "-fcall-used-", "-fcall-saved-"];
        if let Some(name) = reserves
            .iter()
            .find_map(|it| word.strip_prefix(it))
            .filter(|&it| it != "point")
        {
            invocation.plugin_options.push(fixed_option(&word, name)?);
            continue;
        }
        match &*word {
            "-funsigned-bitfields" | "-fno-signed-bitfields" => has_unsigned_bit_fields = true,
            "-fsigned-bitfields" | "-fno-unsigned-bitfields" => has_unsigned_bit_fields = false,
            "-mcall-prologues" => calls_prologues = true,
            "-mno-call-prologues" => calls_prologues = false,
            _ if is_among(&word, TUNING) => {}
            // gcc ignores the standard of the other language, and makefiles pass it.
            _ if word.starts_with("-std=")
                && is_cxx.is_some_and(|it| it != word.contains("++")) => {}
            _ if let Some((_, words)) = RESPELLED.iter().find(|it| it.0 == word) => {
                invocation
                    .arguments
                    .extend(words.iter().map(|&it| other(it)));
            }
            _ => {
                if is_among(&word, OF_DEVICE) {
                    argument.role = Role::LinkSwitch;
                }
                invocation.arguments.push(argument);
            }
        }
    }
    (invocation.plugin_options)
        .extend(has_unsigned_bit_fields.then(|| "-takt-unsigned-bitfields".into()));
    (invocation.plugin_options).extend(calls_prologues.then(|| "-takt-call-prologues".into()));
    Ok(())
}

/// That of all the sources, if they have one.
fn only_language(invocation: &Invocation, driver: Language) -> Option<Language> {
    let sources = Source::all(invocation);
    let is_plain = driver == Language::C;
    match (
        sources.iter().all(Source::is_cxx),
        sources.iter().all(Source::is_c) && is_plain,
    ) {
        (true, false) => Some(Language::Cxx),
        (false, true) => Some(Language::C),
        _ => None,
    }
}

fn other(word: &str) -> Argument<Role> {
    Argument {
        role: Role::Other,
        value: OsString::new(),
        words: vec![word.into()],
    }
}

fn is_among(word: &str, names: &[&str]) -> bool {
    let Some((kind, name)) = word.strip_prefix('-').and_then(|it| it.split_at_checked(1)) else {
        return false;
    };
    let name = name.strip_prefix("no-").unwrap_or(name);
    names
        .iter()
        .filter_map(|it| it.strip_prefix(kind))
        .any(|known| match known.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == known,
        })
}

/// avr-gcc takes both `-ffixed-r2` and `-ffixed-2`.
fn fixed_option(flag: &str, name: &str) -> Result<OsString> {
    match name.strip_prefix('r').unwrap_or(name).parse::<u8>() {
        Ok(number @ ..32) => Ok(format!("-takt-fixed=r{number}").into()),
        _ => Err(Error::Usage(format!(
            "`{flag}` names no register of AVR; give one flag for each, from -ffixed-r2 to -ffixed-r31"
        ))),
    }
}
