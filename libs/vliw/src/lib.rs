//! Compiles a whole program for a clustered VLIW machine. [`compile`] lists the steps.

mod acyclic;
mod allocate;
mod balance;
mod dependence;
mod fabric;
mod finish;
mod heat;
mod homes;
pub mod ir;
mod modulo;
mod optimise;
mod options;
mod table;

use rustc_hash::FxHashMap;
use takt_vliw_machine::Machine;

use fabric::Fabric;
use finish::print::Printer;
use finish::{layout, post_pass};
use heat::Heat;
use homes::Homes;
use ir::flow::Flow;
use ir::linear::Forms;
use ir::liveness::Liveness;
use ir::{Block, End, Function, Program};
use optimise::{simple_loop, superblocks};
pub use options::{Method, Options, Ordering};

struct Context<'a> {
    fabric: &'a Fabric<'a>,
    options: &'a Options,
}

impl Context<'_> {
    /// A baseline keeps its clusters, and only its schedule is refined.
    fn may_reassign(&self) -> bool {
        self.fabric.clusters() > 1
            && matches!(self.options.method, Method::TwoStage | Method::Exact)
    }
}

/// Returns the assembly.
pub fn compile(
    Program {
        names,
        data,
        mut functions,
    }: Program,
    machine: &Machine,
    options: &Options,
) -> String {
    let (fabric, printer) = (
        &Fabric::new(machine),
        Printer {
            machine,
            names: &names,
        },
    );
    let context = Context { fabric, options };
    for function in &mut functions {
        pass_return_address(function);
        optimise::run(function, &fabric.totals);
    }
    let heat = Heat::of(&functions, options);
    let (mut callees, mut listings) = (FxHashMap::default(), vec![String::new(); functions.len()]);
    for &position in &heat.order {
        let (function, work) = (&mut functions[position], |frequency, block: &Block| {
            heat.work(position, frequency, block)
        });
        if options.pipelines {
            pipeline_loops(function, work, &context);
        }
        schedule_blocks(function, work, &context);
        let (registers, clobbers) = allocate::run(function, &callees, fabric);
        callees.insert(function.symbol, clobbers);
        let order = layout::arrange(function, fabric.lead);
        post_pass::run(function, &registers, fabric);
        listings[position] = printer.function(function, &order, &registers);
    }
    printer.head(functions[0].symbol, &data) + &listings.concat()
}

/// It becomes the first parameter, and the first result.
fn pass_return_address(function: &mut Function) {
    let address = function.new_value();
    function.blocks[Function::ENTRY]
        .parameters
        .insert(0, address);
    for block in function.blocks.values_mut() {
        if let End::Return(results) = &mut block.end {
            results.insert(0, address.into());
        }
    }
}

fn pipeline_loops(function: &mut Function, work: impl Fn(f64, &Block) -> usize, context: &Context) {
    let frequency = Flow::of(function).frequency;
    simple_loop::for_each(function, |function, it, forms| {
        it.hoist(function);
        let work = work(frequency[it.body], &function.blocks[it.body]);
        modulo::pipeline(function, it, forms, work, context);
    });
    superblocks::form(function);
}

fn schedule_blocks(
    function: &mut Function,
    work: impl Fn(f64, &Block) -> usize,
    context: &Context,
) {
    let (frequency, forms) = (Flow::of(function).frequency, Forms::of(function));
    let (mut homes, mut order) = (Homes::new(Liveness::of(function).live_in), Vec::new());
    let mut passed = function.blocks[Function::ENTRY].parameters.clone();
    for (id, block) in &function.blocks {
        if let End::Call { next, .. } = block.end {
            passed.extend(&function.blocks[next].parameters);
        }
        match block.length {
            Some(_) => homes.settle(block.definitions()),
            None => order.push(id),
        }
    }
    passed
        .into_iter()
        .for_each(|it| function.values[it] = Some(context.fabric.lead));
    // Blocks that are about equally hot go in the program's order.
    order.sort_by_key(|&it| -(frequency[it].log2() / 2.0).round() as i32);
    for id in order {
        let work = work(frequency[id], &function.blocks[id]);
        acyclic::schedule(function, id, &mut homes, &forms, work, context);
    }
}
