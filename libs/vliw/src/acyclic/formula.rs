//! A formula for the SAT solver.

use batsat::{Callbacks, ClauseKind, Lit, Solver, SolverInterface, SolverOpts, lbool};

/// Work is counted, not timed, so that builds are repeatable.
const MOST_CONFLICTS: u32 = 20_000;

#[derive(Default)]
struct Conflicts(u32);

impl Callbacks for Conflicts {
    fn on_new_clause(&mut self, _: &[Lit], kind: ClauseKind) {
        self.0 += u32::from(kind == ClauseKind::Learnt);
    }

    fn stop(&self) -> bool {
        self.0 > MOST_CONFLICTS
    }
}

pub struct Formula {
    solver: Solver<Conflicts>,
    pub truth: Lit,
}

impl Formula {
    pub fn new() -> Self {
        let mut solver = Solver::new(SolverOpts::default(), Conflicts::default());
        let truth = Lit::new(solver.new_var_default(), true);
        solver.add_clause_reuse(&mut vec![truth]);
        Self { solver, truth }
    }

    pub fn variable(&mut self) -> Lit {
        Lit::new(self.solver.new_var_default(), true)
    }

    pub fn any(&mut self, literals: impl IntoIterator<Item = Lit>) {
        self.solver.add_clause_reuse(&mut Vec::from_iter(literals));
    }

    pub fn implies(&mut self, premise: Lit, consequence: Lit) {
        self.any([!premise, consequence]);
    }

    /// Sinz's sequential counter.
    pub fn at_most(&mut self, most: usize, literals: &[Lit]) {
        if literals.len() <= most {
            return;
        }
        // Whether the literals so far have reached each count.
        let mut reached =
            Vec::from_iter((0..=most).map(|it| if it == 0 { self.truth } else { !self.truth }));
        for &literal in literals {
            self.implies(literal, !reached[most]);
            for count in (1..=most).rev() {
                let next = self.variable();
                self.implies(reached[count], next);
                self.any([!literal, !reached[count - 1], next]);
                reached[count] = next;
            }
        }
    }

    /// `None` if it gives up.
    pub fn solve(&mut self) -> Option<bool> {
        let answer = self.solver.solve_limited(&[]);
        (answer != lbool::UNDEF).then_some(answer == lbool::TRUE)
    }

    pub fn holds(&self, literal: Lit) -> bool {
        self.solver.value_lit(literal) == lbool::TRUE
    }
}
