//! The programs in `examples/buses`, and the ways to build them.

use crate::build::{Build, Compiler, Level};
use crate::tools::suite_path;
use std::fmt;
use takt_simulator::Target;

#[derive(Clone, Copy)]
pub struct Example {
    pub name: &'static str,
    pub hertz: u64,
    /// Macros to define.
    pub options: &'static [&'static str],
}

pub const WS2812: Example = Example::new("ws2812", 8);
pub const WS2812_SERIAL: Example = Example::new("ws2812_serial", 16);
pub const SOFT_UART: Example = Example::new("soft_uart", 16);
pub const CAN: Example = Example::new("can", 16);
pub const MIL_1553: Example = Example::new("mil1553", 20);
pub const J1850: Example = Example::new("j1850", 16);

impl Example {
    const fn new(name: &'static str, megahertz: u64) -> Self {
        Example {
            name,
            hertz: megahertz * 1_000_000,
            options: &[],
        }
    }

    pub fn at(self, megahertz: u64) -> Self {
        let hertz = megahertz * 1_000_000;
        Example { hertz, ..self }
    }

    pub fn with(self, options: &'static [&'static str]) -> Self {
        Example { options, ..self }
    }

    pub fn all() -> Vec<Self> {
        let roles: [&[&str]; 4] = [&[], &["PID"], &["SEND"], &["SEND", "PID"]];
        let nodes = [CAN, MIL_1553, J1850].map(|bus| roles.map(|role| bus.with(role)));
        let strips = [WS2812, WS2812_SERIAL].map(|it| [it.at(8), it.at(16)]);
        [strips.as_flattened(), &[SOFT_UART], nodes.as_flattened()].concat()
    }

    /// As the file's first comment has it.
    pub fn build(self, compiler: Compiler) -> Build {
        let source = suite_path(&format!("../examples/buses/{}.c", self.name));
        let mut build = Build::new(compiler, Target::Atmega328p, Level::SIZE, &source);
        build.flags.push(format!("-DF_CPU={}", self.hertz));
        (build.flags).extend(self.options.iter().map(|name| format!("-D{name}")));
        build
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (megahertz, options) = (self.hertz / 1_000_000, self.options.join(" "));
        f.pad(format!("{} {megahertz} MHz {options}", self.name).trim_end())
    }
}
