//! What users can choose about cluster assignment.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    pub method: Method,
    pub ordering: Ordering,
    /// What binding a component pays for each operation on a loaded resource.
    pub load_weight: f32,
    /// What it pays for each transfer that has no slack.
    pub transfer_weight: f32,
    /// The probability of use above which a resource is loaded.
    pub load_threshold: f32,
    /// The most cycles from the start of a component to its end.
    pub path_limit: u32,
    /// The work that refinement may do, in hundredths of the default. With 0 there is none.
    pub effort: u32,
    pub pipelines: bool,
    /// Notes in the assembly what the exact solver finds for each small block.
    pub compares_with_exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    TwoStage,
    Uas,
    Bug,
    /// `TwoStage`, and then the solver on small blocks.
    Exact,
}

/// When components are bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    /// Each as late as possible.
    Late,
    /// They form no cycle, and each follows those that it needs.
    Topological,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::TwoStage,
            ordering: Ordering::Late,
            load_weight: 1.0,
            transfer_weight: 1.0,
            load_threshold: 0.9,
            path_limit: 24,
            effort: 100,
            pipelines: true,
            compares_with_exact: false,
        }
    }
}
