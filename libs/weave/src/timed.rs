//! From a compiled function with timed accesses to its schedule.

use takt_avr::Locations;

use crate::Loader;
use crate::code::Code;
use crate::error::Error;
use crate::inline::callee_of;
use crate::machine::registers;
use crate::op::{NO_LINE, Op};
use crate::schedule::{Schedule, expose_counts, gaps_of, motion};

impl Loader<'_> {
    /// The function of the open file, whose result has this many bytes. It may be late.
    pub fn timed(&mut self, name: &str, result_bytes: usize) -> Result<Schedule, Error> {
        let machine = self.machine;
        let result = registers(26 - result_bytes.next_multiple_of(2).min(8)..26);
        let code = self.root(name, result | machine.preserved() | machine.zero())?;
        let mut code = self.with_known_gaps(code)?;
        // What the caller needs is live, and so is safe.
        let spare = machine.registers() - machine.zero();
        code.tighten(spare);
        motion::fit(code, spare)
    }

    /// `live` is what its returns hand to the caller.
    pub(crate) fn root(&mut self, name: &str, live: Locations) -> Result<Code, Error> {
        self.function(name, live).map_err(|cause| Error::Callee {
            line: NO_LINE,
            name: Some(name.to_owned()),
            cause,
        })
    }

    /// With the callees in its gaps inlined.
    pub(crate) fn with_known_gaps(&mut self, mut code: Code) -> Result<Code, Error> {
        code.split_after(|op| Op::is_border(op) || callee_of(op).is_some());
        let gaps = gaps_of(&code, &code.graph());
        for (node, callee) in code.calls() {
            if gaps.contains(node)
                || callee.is_some_and(|it| self.is_private(&self.names.expression(it).name))
            {
                let line = code.last_op(node).line();
                code.inline(node, &self.flat_callee(callee, line, &mut Vec::new())?)?;
            }
        }
        expose_counts(&mut code);
        Ok(code)
    }
}
