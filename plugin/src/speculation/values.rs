//! Where a region's values lie in the memory that the runtime passes around: the state, the inputs, what the lead
//! computes for helpers, and the results.

use takt_region::{MOST_STATE_WORDS, MOST_VALUE_WORDS};

use super::body;
use super::candidate::{Candidate, Refusal};
use super::carried::Carry;
use super::closure::{Closure, ThreadValue};
use super::emit::{self, Words};
use crate::bridge::ir::{Builder, Function, Module, Predicate, Type, Value};

pub fn words<'m>(module: Module<'m>, ty: Type<'m>) -> usize {
    module.size_of(ty).div_ceil(8) as usize
}

pub struct Layout<'m> {
    module: Module<'m>,
    types: Vec<Type<'m>>,
    /// In words, with the end as the last.
    offsets: Vec<usize>,
    carries: Vec<Carry>,
    pub thread_values: Vec<ThreadValue<'m>>,
    /// The index of the first result.
    pub results: usize,
}

/// What a version writes back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saved {
    All,
    /// The state, but for what the lead computes from the tape.
    Guesses,
    /// It lists stripes, and has the type for that.
    Nothing,
}

impl<'m> Layout<'m> {
    pub fn of(candidate: &Candidate<'m>, closure: &Closure<'m>) -> Result<Self, Refusal<'m>> {
        let (module, parameters) = (candidate.function().module(), closure.body().parameters());
        let given = &parameters[body::STATE..parameters.len() - 1];
        let types = Vec::from_iter(given.iter().chain(&candidate.results()).map(|it| it.ty()));
        let too_many = Refusal::Because("too many values go into and out of it");
        if !types.iter().all(|it| it.is_sized()) || candidate.exits.len() > 1000 {
            return Err(too_many);
        }
        let ends = types.iter().scan(0, |end, &ty| {
            *end += words(module, ty);
            Some(*end)
        });
        let layout = Self {
            offsets: [0].into_iter().chain(ends).collect(),
            carries: candidate.carried.phis.iter().map(|it| it.1).collect(),
            thread_values: closure.thread_values.clone(),
            results: given.len(),
            module,
            types,
        };
        let fits =
            layout.state_words() <= MOST_STATE_WORDS && layout.all_words() <= MOST_VALUE_WORDS;
        if fits { Ok(layout) } else { Err(too_many) }
    }

    pub fn state_words(&self) -> usize {
        self.offsets[self.carries.len()]
    }

    /// Without the results.
    pub fn value_words(&self) -> usize {
        self.offsets[self.results]
    }

    pub fn all_words(&self) -> usize {
        self.offsets[self.types.len()]
    }

    pub fn guessed_words(&self) -> u64 {
        let guessed = (0..self.carries.len())
            .filter(|&it| matches!(self.carries[it], Carry::Scouted | Carry::Kept));
        guessed
            .flat_map(|it| self.offsets[it]..self.offsets[it + 1])
            .fold(0, |set, word| set | 1 << word)
    }

    pub fn load(&self, builder: &Builder<'m>, values: Value<'m>, index: usize) -> Value<'m> {
        builder.get(self.types[index], values, 8 * self.offsets[index])
    }

    /// Guesses are compared as words, so the state has no padding of chance.
    pub fn store(&self, builder: &Builder<'m>, values: Value<'m>, index: usize, value: Value<'m>) {
        let (offset, size) = (
            8 * self.offsets[index],
            self.module.size_of(value.ty()) as usize,
        );
        if index < self.carries.len() && size % 8 != 0 {
            builder.set(values, offset + size / 8 * 8, builder.word(0));
        }
        builder.set(values, offset, value);
    }

    pub fn version_type(&self) -> Type<'m> {
        let (word, pointer) = (emit::word(self.module), self.module.pointer(0));
        word.function(&[pointer, word, pointer])
    }

    /// Makes a body the function that the runtime calls. A body with no context takes no thread values either.
    pub fn wrap(&self, body: Function<'m>, role: &str, saved: Saved) -> Function<'m> {
        let ty = match saved {
            Saved::Nothing => self.module.void().function(&[self.module.pointer(0); 2]),
            _ => self.version_type(),
        };
        let (function, builder) = emit::function(body, role, ty);
        let (parameters, wanted) = (function.parameters(), body.parameters().len());
        let count = if saved == Saved::Nothing {
            builder.word(1)
        } else {
            parameters[1]
        };
        let given = (0..self.results).map(|it| self.load(&builder, parameters[0], it));
        let arguments = [count]
            .into_iter()
            .chain(given)
            .chain(parameters.last().copied())
            .take(wanted);
        let call = builder.call(body, &Vec::from_iter(arguments));
        if saved == Saved::Nothing {
            builder.ret(None);
        } else {
            self.save(&builder, call, parameters[0], saved);
        }
        call.inline()
            .expect("a body has nothing that is bound to its frame");
        body.erase();
        if saved != Saved::Nothing {
            super::nest::align_tight_loops(function);
        }
        function
    }

    fn save(&self, builder: &Builder<'m>, returned: Value<'m>, values: Value<'m>, saved: Saved) {
        let (function, code) = (builder.block().function(), builder.extract(returned, 0));
        let [paused, ended] = [(); 2].map(|()| emit::at_end(function.add_block()));
        builder.branch(
            builder.compare(Predicate::Eq, code, builder.word(0)),
            paused.block(),
            ended.block(),
        );
        let member = |builder: &Builder<'m>, index: usize| {
            builder.extract(returned, (body::STATE + index) as u32)
        };
        for index in (0..self.carries.len())
            .filter(|&it| saved == Saved::All || self.carries[it] != Carry::Deferred)
        {
            self.store(&paused, values, index, member(&paused, index));
        }
        for index in (self.results..self.types.len()).filter(|_| saved == Saved::All) {
            self.store(
                &ended,
                values,
                index,
                member(&ended, self.carries.len() + index - self.results),
            );
        }
        paused.ret(Some(code));
        ended.ret(Some(if saved == Saved::All {
            code
        } else {
            ended.word(1)
        }));
    }
}
