//! Takes a [`Program`] through the phases that change branches too.

use cranelift_entity::EntityRef;
use takt_avr::code::Action;
use takt_avr::ordinary::{Foreign, Ordinary, Transfer};
use takt_avr::{Core, Device, Instruction, Locations};
use takt_flow::{Graph, Node};

use crate::generator::Program;
use crate::lines_of;

/// The assembly of the result, and its steps.
pub fn improved(program: &Program, phases: &str) -> (String, usize) {
    let mut code = program.function.clone();
    for steps in code.blocks.values_mut() {
        steps.pop_if(|it| it.action == Action::Exit(Locations::NONE));
    }
    // A program's branch falls through when its flag is set.
    let successors = code.graph.nodes().map(|block| {
        let mut successors = code.graph.successors(block).to_vec();
        successors.sort_by_key(|&it| it != Node::new(block.index() + 1));
        successors
    });
    code.graph = Graph::new(Vec::from_iter(successors));
    let foreign = program.texts.iter().map(|text| Foreign {
        bytes: 4 * text.lines().count() as u32,
        ..Foreign::default()
    });
    let mut function = Ordinary {
        code,
        foreign: foreign.collect(),
        symbols: Vec::new(),
        device: Device {
            core: Core::Classic,
            wide_pc: false,
        },
        has_jmp: true,
        is_for_size: phases.len().is_multiple_of(2),
    };
    function.improve(phases);
    let (mut lines, mut steps) = (Vec::new(), 0);
    for (index, block) in function.finish(None).0.iter().enumerate() {
        let label = |to: usize| format!("{to}{}", if to > index { 'f' } else { 'b' });
        lines.push(format!("{index}:"));
        lines.extend(block.steps.iter().flat_map(|it| lines_of(it, program)));
        lines.extend(block.transfers.iter().map(|&transfer| match transfer {
            Transfer::Branch { flag, set, to } => format!(
                "brb{} {}, {}",
                if set { 's' } else { 'c' },
                flag.index(),
                label(to)
            ),
            Transfer::Skip(test) => Instruction::Skip(test).to_string(),
            Transfer::Jump { to, .. } => format!("rjmp {}", label(to)),
        }));
        steps += block.steps.len() + block.transfers.len();
    }
    (lines.join("\n"), steps)
}
