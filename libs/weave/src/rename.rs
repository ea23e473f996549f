//! Puts values into other registers.

use takt_avr::analysis::{Liveness, Webs};
use takt_avr::{Locations, Reg};
use takt_flow::Node;

use crate::code::{Code, Exit};

impl Code {
    /// The same code with the result of one operation in each other register that can hold it.
    pub fn renamings(
        &self,
        node: Node,
        index: usize,
        spare: Locations,
    ) -> impl Iterator<Item = Code> {
        let function = self.as_function();
        let webs = Webs::of(&function, &Liveness::of(&function));
        let written = self[node].ops[index].writes().registers().next();
        let web = written.and_then(|reg| webs.operands[node][index].written(reg));
        let web = web.filter(|it| !webs.incoming.contains(it));
        // One that is not used at all is in nobody's way.
        let mut registers = Vec::from_iter(spare.registers().filter(|&it| Some(it) != written));
        let used = self.used();
        registers.sort_by_key(|&it| (used.contains(it), it.is_upper()));
        registers.into_iter().filter_map(move |to| {
            let web = web?;
            let mut taken = webs.interference[web].iter().map(|&it| webs.cells[it]);
            if taken.any(|it| it == to.into()) || webs.clobbered[web].overlaps(to) {
                return None;
            }
            let mut renamed = self.clone();
            for (node, block) in renamed.blocks.iter_mut() {
                let mut operands = webs.operands[node].iter();
                for (op, operands) in block.ops.iter_mut().zip(&mut operands) {
                    let read = |reg: Reg| {
                        if operands.read(reg) == Some(web) {
                            to
                        } else {
                            reg
                        }
                    };
                    *op = op.renamed(read, |reg| {
                        if operands.written(reg) == Some(web) {
                            to
                        } else {
                            reg
                        }
                    })?;
                }
                let exit = operands.next()?;
                if exit.all().any(|it| it.1 == web) && !matches!(block.exit, Exit::Branch { .. }) {
                    return None;
                }
                block.exit = block
                    .exit
                    .renamed(|reg| if exit.read(reg) == Some(web) { to } else { reg });
            }
            Some(renamed)
        })
    }
}
