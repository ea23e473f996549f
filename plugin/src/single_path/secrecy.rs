//! Which values depend on input.
//!
//! Input is every argument that the caller does not vouch for, and all that comes from memory or a
//! call, except `takt_public` and loads from a constant. It spreads to users, and to the phis at
//! which the sides of a branch on input meet. Everything else is *public*: single-path code
//! computes the same value for it whatever the input, even while disabled.

use std::collections::HashSet;

use takt_flow::{Inputs, Node, Routes};

use super::cfg::Blocks;
use super::effects::Effect;
use super::normal_form::Body;
use crate::bridge::ir::{Global, Opcode, Value};
use crate::facts;
use crate::machine::{Means, PADDED};

/// How a function is called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convention {
    /// The parameters that are public.
    pub public: Vec<usize>,
    /// Whether a last parameter says if the call is enabled.
    pub guarded: bool,
    pub means: Means,
    /// Whether it is called from a padded region. It is then always enabled.
    pub is_whole: bool,
}

impl Convention {
    pub const WHOLE: Self = Self {
        public: Vec::new(),
        guarded: false,
        means: Means::Padded,
        is_whole: true,
    };
}

pub struct Secrecy<'m> {
    secret: HashSet<Value<'m>>,
    pub routes: Routes,
}

struct Spread<'a, 'm> {
    body: &'a Body<'m>,
    secret: HashSet<Value<'m>>,
}

impl<'m> Secrecy<'m> {
    pub fn of(body: &Body<'m>, convention: &Convention) -> Self {
        let mut spread = Spread {
            body,
            secret: HashSet::new(),
        };
        for (index, parameter) in body.function.parameters().into_iter().enumerate() {
            if !convention.public.contains(&index) {
                spread.taint(parameter);
            }
        }
        let instructions = body.function.instructions().into_iter();
        instructions
            .filter(|&it| reads_input(it))
            .for_each(|source| spread.taint(source));
        // Input chooses among the values that meet after a padded branch.
        for block in body.function.blocks() {
            if block.terminator().has_metadata(PADDED) {
                let phis = block.successors().into_iter().flat_map(|it| it.phis());
                phis.for_each(|phi| spread.taint(phi));
            }
        }
        // In a region nothing may depend on what is public, so all loops need their bounds.
        let is_guarded = convention.guarded || convention.is_whole;
        // One sweep settles all but what comes round a back edge.
        loop {
            let known = spread.secret.len();
            let routes = Routes::new(&body.shape, is_guarded, &mut spread);
            if spread.secret.len() == known {
                return Self {
                    secret: spread.secret,
                    routes,
                };
            }
        }
    }

    pub fn is_secret(&self, value: Value<'m>) -> bool {
        self.secret.contains(&value)
    }
}

impl<'m> Spread<'_, 'm> {
    fn taint(&mut self, source: Value<'m>) {
        let mut pending = vec![source];
        while let Some(value) = pending.pop() {
            if facts::public_operand(value).is_none() && self.secret.insert(value) {
                pending.extend(value.users());
            }
        }
    }
}

impl Inputs for Spread<'_, '_> {
    fn blend(&mut self, node: Node) {
        let is_exit = self.body.shape.left_at(node).is_some();
        for phi in self.body.blocks[node].phis() {
            // With one value there is no choice, except that of the iteration in which a loop ends.
            let mut values = phi.operands().filter(|value| !value.is_undefined());
            let first = values.next();
            if is_exit || values.any(|value| Some(value) != first) {
                self.taint(phi);
            }
        }
    }

    fn branch_depends_on_input(&mut self, node: Node) -> bool {
        let branch = self.body.blocks[node].terminator();
        self.secret.contains(&branch) && !branch.has_metadata(PADDED)
    }
}

fn reads_input(instruction: Value) -> bool {
    match Effect::of(instruction) {
        Ok(Effect::None | Effect::Division | Effect::Hint) => {
            instruction.is(Opcode::Freeze) && instruction.operand(0).is_undefined()
        }
        Ok(Effect::Access) => constant_object(instruction).is_none(),
        _ => !instruction.is(Opcode::Alloca) && instruction.intrinsic() != Some("llvm.stacksave"),
    }
}

/// Whether a value can reach a branch. Knowing any other to be public is not worth an instance.
pub fn may_steer(value: Value) -> bool {
    dependents(value).into_iter().any(|user| {
        user.condition().is_some()
            || matches!(
                Effect::of(user),
                Ok(Effect::Call(_) | Effect::Unconditional(_))
            )
    })
}

/// Whether a loop or an address could come to depend on input, were input to choose `parameter`.
pub fn must_stay_public(parameter: Value) -> bool {
    let mut reached = dependents(parameter);
    if let Some(branch) = reached.iter().find(|user| user.condition().is_some()) {
        let function = branch.block().function();
        let graph = Blocks::of(function).graph();
        let instructions = function.instructions();
        let is_call = |it: &Value| {
            matches!(
                Effect::of(*it),
                Ok(Effect::Call(_) | Effect::Unconditional(_))
            )
        };
        if !graph.cycles_among(graph.nodes()).is_empty() || instructions.iter().any(is_call) {
            return true;
        }
        reached.extend(
            instructions
                .into_iter()
                .filter(|it| it.is(Opcode::Phi))
                .flat_map(|phi| dependents(phi).into_iter().chain([phi])),
        );
    }
    reached.insert(parameter);
    reached.iter().any(|&user| match Effect::of(user) {
        _ if user == parameter => false,
        Ok(Effect::Call(_) | Effect::Unconditional(_) | Effect::FlashRead) => true,
        _ => user
            .address_operand()
            .is_some_and(|index| reached.contains(&user.operand(index))),
    })
}

/// The instructions that use `value`, or use what is computed from it. What is loaded from
/// anything but a constant is input in any case, and does not count.
fn dependents(value: Value<'_>) -> HashSet<Value<'_>> {
    let (mut seen, mut pending) = (HashSet::new(), value.users());
    while let Some(user) = pending.pop() {
        if seen.insert(user) && !reads_input(user) {
            pending.extend(user.users());
        }
    }
    seen
}

/// The constant that `access` loads from, if it is always the same one and its size is known.
pub fn constant_object(access: Value<'_>) -> Option<Global<'_>> {
    if !access.is(Opcode::Load) || !access.is_plain_access() {
        return None;
    }
    let [object] = objects(access.operand(0))[..] else {
        return None;
    };
    let module = access.block().function().module();
    let fits = module.readable_bytes(object) >= module.size_of(access.ty());
    object
        .as_global()
        .filter(|global| global.is_read_only() && fits)
}

/// The values that a pointer may be derived from by offsets, phis and selects.
pub fn objects(pointer: Value<'_>) -> Vec<Value<'_>> {
    let mut seen = HashSet::new();
    let (mut objects, mut pending) = (Vec::new(), vec![pointer]);
    while let Some(next) = pending.pop() {
        let object = next.underlying_object();
        match object.opcode() {
            _ if object.is_undefined() || !seen.insert(object) => {}
            Some(Opcode::Phi) => pending.extend(object.operands()),
            Some(Opcode::Select) => pending.extend(object.operands().skip(1)),
            _ => objects.push(object),
        }
    }
    objects
}
