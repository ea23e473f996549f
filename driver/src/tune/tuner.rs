//! Before and after a search: what to tune, what to beat, and whether the winner does.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use takt_recipe::serving::Function;
use takt_recipe::{Calls, Goal, Recipe, Search};
use takt_search::{Edit, Genes, Member, Objective, Outcome, Space};
use tempfile::{NamedTempFile, TempDir};

use super::command::Command;
use super::measure::{Measured, SEARCH_EFFORT, ram_bytes};
use super::pool::Pool;
use super::run::Found;
use super::worker::{Reply, Request};
use super::{Arguments, against, describe, scope};
use crate::arguments::Role;
use crate::invocation::{Invocation, Target};
use crate::{Error, Result, deadlines, promises, recipe, tool};

/// A candidate may take this long, and twenty times what the first build took.
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

pub struct Tuner<'a> {
    pub arguments: &'a Arguments,
    pub pool: Pool,
    pub space: Space,
    /// With the figures of the search's quicker analysis.
    pub objective: Objective,
    /// What the command has, with the measured function kept out of line.
    pub start: Member,
    command: Command,
    invocation: Invocation,
    /// The recipe that rebuilds the baseline, and its figures by the full analysis.
    baseline: Member,
    baseline_ram: Option<u64>,
    disproves_bound: bool,
    files: BTreeMap<String, String>,
    _scratch: TempDir,
}

impl<'a> Tuner<'a> {
    pub fn new(arguments: &'a Arguments) -> Result<Self> {
        let scratch = tool::scratch_folder()?;
        let command = Command::new(&arguments.command, scratch.path())?;
        let invocation = command.invocation()?;
        check_setup(&arguments.output, &invocation)?;
        let mut words = arguments.command.clone();
        let has_lines = words.iter().any(|it| it.as_bytes().starts_with(b"-g"));
        words.extend((arguments.interactive && !has_lines).then(|| "-gline-tables-only".into()));
        let mut pool = Pool::new(words, scratch.path().to_owned(), arguments.jobs());
        let started = Instant::now();
        let sources = match pool.ask(Request::Outline)? {
            Reply::Outlines(sources) => sources,
            reply => return Err(explain(command.run(Some(&Recipe::default()))?, reply)),
        };
        let space = scope::space_of(&sources, arguments.function.as_deref())?;
        let given = scope::given_genes(&invocation, &sources, &arguments.output)?;
        let root = &space.outline.functions[0];
        let keep = root.is_free.then_some((0, Edit::Calls(Some(Calls::Keep))));
        let genes = space.changed(&given, keep.as_slice());
        let reply = pool.ask(Request::Measure {
            genes: genes.clone(),
            timed: Some(root.symbol.clone()),
            listed: Vec::new(),
        })?;
        pool.patience = LEAST_PATIENCE + 20 * started.elapsed();

        let Reply::Measured {
            figures,
            misses_deadline,
            disproves_bound,
            ..
        } = reply
        else {
            let built = command.run(Some(&recipe_of(&genes)))?;
            let elf = command.output();
            if built.is_ok()
                && Measured::of(&elf, &root.symbol, &invocation.setting, Some(1))?.is_none()
            {
                return Err(gone(root));
            }
            return Err(explain(built, reply));
        };
        let outcome = Outcome {
            figures,
            misses_deadline,
        };
        let start = Member { genes, outcome };
        let mut tuner = Self {
            arguments,
            pool,
            objective: Objective {
                goal: arguments.goal,
                baseline: outcome,
                own_bytes: figures.size,
                flash_limit: arguments.flash_limit,
            },
            baseline: start.clone(),
            start,
            baseline_ram: None,
            disproves_bound,
            files: scope::files_of(&sources),
            space,
            command,
            invocation,
            _scratch: scratch,
        };
        tuner.measure_baseline(given)?;
        Ok(tuner)
    }

    /// `given` is the command's own recipe. Where the command inlines the function away, the baseline
    /// keeps it. Where it misses a deadline, it leaves no file, and the worker's figures stand.
    fn measure_baseline(&mut self, given: Genes) -> Result<()> {
        // This also shows that the command takes a recipe.
        let mut measured = match self.command.run(Some(&recipe_of(&self.start.genes)))? {
            Ok(()) => self
                .measure(Some(SEARCH_EFFORT))?
                .ok_or_else(|| gone(self.root()))?,
            Err(_) if self.start.outcome.misses_deadline => return Ok(()),
            Err(messages) => return Err(failure(&messages)),
        };
        if self.start.outcome.figures.wcet.is_none() && self.arguments.goal != Goal::Size {
            return Err(unbounded(&measured));
        }
        if given != self.start.genes {
            let own = recipe::path(&self.invocation).map(|_| recipe_of(&given));
            if self.command.run(own.as_ref())?.is_ok()
                && let Some(plain) = self.measure(Some(SEARCH_EFFORT))?
                && plain.figures().wcet.is_some() == measured.figures().wcet.is_some()
            {
                (self.baseline.genes, measured) = (given, plain);
            } else {
                let output = self.command.output();
                fs::write(&output, &measured.elf).map_err(|it| Error::unwritable(&output, it))?;
            }
        }
        self.objective.baseline.figures = measured.figures();
        let thorough = self.measure(None)?.ok_or_else(|| gone(self.root()))?;
        self.baseline.outcome.figures = thorough.figures();
        self.baseline_ram = Some(ram_bytes(&measured.elf));
        if self.arguments.function.is_some() {
            let symbols = self.space.outline.functions.iter().map(|it| &*it.symbol);
            self.objective.own_bytes = measured.bytes_of(symbols);
        }
        Ok(())
    }

    /// What the command linked last.
    fn measure(&self, effort: Option<u64>) -> Result<Option<Measured>> {
        let (elf, setting) = (self.command.output(), &self.invocation.setting);
        Measured::of(&elf, &self.root().symbol, setting, effort)
    }

    pub fn root(&self) -> &Function {
        &self.space.outline.functions[0]
    }

    pub fn request(&self, genes: Genes) -> Request {
        self.request_with(genes, &[])
    }

    pub fn listing_request(&self, genes: Genes) -> Request {
        self.request_with(genes, &self.space.outline.functions)
    }

    fn request_with(&self, genes: Genes, listed: &[Function]) -> Request {
        Request::Measure {
            genes,
            timed: (self.start.outcome.figures.wcet).map(|_| self.root().symbol.clone()),
            listed: listed.iter().map(|it| it.symbol.clone()).collect(),
        }
    }

    /// The error says why the candidate is discarded.
    pub fn judge(&self, reply: Reply) -> std::result::Result<Outcome, String> {
        let is_timed = self.start.outcome.figures.wcet.is_some();
        match reply {
            Reply::Failed(cause) => Err(cause),
            Reply::Measured {
                figures,
                misses_deadline,
                disproves_bound,
                ..
            } if figures.wcet.is_some() == is_timed && disproves_bound <= self.disproves_bound => {
                Ok(Outcome {
                    figures,
                    misses_deadline,
                })
            }
            _ => Err("a loop loses its bound".to_owned()),
        }
    }

    /// Builds with the user's own command, and analyses as `takt wcet` does. Also gives the bytes of RAM.
    /// `None` if either fails.
    fn confirm(&self, genes: &Genes) -> Result<Option<(Member, Option<u64>)>> {
        let (elf, names) = (self.command.output(), self.invocation.single_path_names());
        // Plain clang proves nothing.
        if self.command.run(Some(&self.recipe(genes)))?.is_err()
            || promises::check_link(&elf, &elf, names).is_err()
        {
            return Ok(None);
        }
        let has_bound = self.baseline.outcome.figures.wcet.is_some();
        let measured = self.measure(None)?;
        let measured = measured.filter(|it| it.figures().wcet.is_some() || !has_bound);
        Ok(measured.map(|it| {
            let outcome = Outcome {
                figures: it.figures(),
                misses_deadline: false,
            };
            let genes = genes.clone();
            (Member { genes, outcome }, Some(ram_bytes(&it.elf)))
        }))
    }

    fn recipe(&self, genes: &Genes) -> Recipe {
        let mut recipe = recipe_of(genes);
        for (symbol, settings) in &mut recipe.functions {
            settings.file = self.files.get(symbol).cloned();
        }
        recipe
    }

    /// Writes the best of what was found and of the baseline. Gives the lines to print.
    pub fn save(&self, found: &Found) -> Result<String> {
        let objective = Objective {
            baseline: self.baseline.outcome,
            ..self.objective
        };
        let (mut winner, mut ram) = (self.baseline.clone(), self.baseline_ram);
        for genes in [&found.best.genes].into_iter().chain(&found.others) {
            let Some(confirmed) = self.confirm(genes)? else {
                continue;
            };
            let outcome = confirmed.0.outcome;
            if objective.prefers(outcome, winner.outcome) {
                (winner, ram) = confirmed;
            }
            if outcome == found.best.outcome {
                break;
            }
        }
        if !objective.is_feasible(winner.outcome) {
            let rule = match objective.flash_limit {
                Some(limit) if !found.best.outcome.misses_deadline => format!("fits {limit} bytes"),
                _ => "meets the deadlines".to_owned(),
            };
            return Err(Error::Failed(format!(
                "no recipe was found that {rule}; the closest has {}; search for longer, or ease the limit",
                describe(found.best.outcome.figures)
            )));
        }
        self.write(&winner, ram, found)
    }

    /// For a recipe that the user has chosen, even if it is worse.
    pub fn save_as_it_is(&self, found: &Found) -> Result<String> {
        let failed = || Error::Failed("the command fails with this recipe".to_owned());
        let (confirmed, ram) = self.confirm(&found.best.genes)?.ok_or_else(failed)?;
        self.write(&confirmed, ram, found)
    }

    fn write(&self, winner: &Member, ram: Option<u64>, found: &Found) -> Result<String> {
        let (baseline, result) = (self.baseline.outcome.figures, winner.outcome.figures);
        let recipe = Recipe {
            search: Some(Search {
                function: self.root().symbol.clone(),
                goal: self.arguments.goal,
                method: self.arguments.search,
                seed: found.seed,
                candidates: found.tried,
                baseline,
                result,
                progress: found.progress.clone(),
            }),
            ..self.recipe(&winner.genes)
        };
        let output = &self.arguments.output;
        let unwritable = |cause| Error::unwritable(output, cause);
        match draft_of(output)? {
            Some(mut draft) => {
                (draft.write_all(recipe.to_toml().as_bytes())).map_err(unwritable)?;
                draft.persist(output).map_err(|it| unwritable(it.error))?;
            }
            None => fs::write(output, recipe.to_toml()).map_err(unwritable)?,
        }

        let mut text = format!("{}\n", self.root().name);
        if let Some((old, new)) = baseline.wcet.zip(result.wcet) {
            text += &format!("  worst case  {old} -> {}\n", against(new, old, "cycles"));
        }
        let (old, new) = (baseline.size, result.size);
        text += &format!("  flash       {old} -> {}\n", against(new, old, "bytes"));
        if let Some((old, new)) = self.baseline_ram.zip(ram).filter(|it| it.0 != it.1) {
            text += &format!("  RAM         {old} -> {new} bytes\n");
        }
        if result == baseline {
            text += "Nothing beat the command as it is.\n";
        }
        let output = output.display();
        Ok(format!(
            "{text}Wrote {output}; build with {}{output}\n",
            recipe::FLAG
        ))
    }
}

fn recipe_of(genes: &Genes) -> Recipe {
    Recipe {
        search: None,
        functions: genes.clone(),
    }
}

/// A file to rename to `output`, unless that is a link or a device.
fn draft_of(output: &Path) -> Result<Option<NamedTempFile>> {
    if fs::symlink_metadata(output).is_ok_and(|it| !it.is_file()) {
        return Ok(None);
    }
    let folder = output.parent().filter(|it| !it.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    let draft = fs::metadata(folder).and_then(|_| {
        let mut builder = tempfile::Builder::new();
        builder
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)
    });
    draft
        .map(Some)
        .map_err(|cause| Error::unwritable(output, cause))
}

/// What would otherwise fail only after the search.
fn check_setup(output: &Path, invocation: &Invocation) -> Result<()> {
    if matches!(invocation.target(), Target::Host | Target::Vliw) {
        return Err(Error::Usage(
            "the tuner needs exact cycles, which AVR and Cortex-M0 have; give the command -mmcu= or --target="
                .to_owned(),
        ));
    }
    let inputs = invocation
        .all(Role::Source)
        .chain(invocation.all(Role::Linkable));
    let mut inputs = inputs.filter_map(|it| fs::canonicalize(&it.value).ok());
    if output.is_dir() || fs::canonicalize(output).is_ok_and(|it| inputs.any(|input| input == it)) {
        return Err(Error::Usage(format!(
            "{} is a folder or an input of the command; give --output a file of its own",
            output.display()
        )));
    }
    draft_of(output).map(drop)
}

fn failure(messages: &str) -> Error {
    Error::Failed(format!("the compile command fails:\n{messages}"))
}

/// Of a worker's failure, given how the command itself fares, whose messages tell more.
fn explain(built: std::result::Result<(), String>, reply: Reply) -> Error {
    match (built, reply) {
        (Err(messages), _) => failure(&messages),
        (_, Reply::Failed(cause)) => Error::Failed(format!(
            "the command builds, but takt-cc with its flags does not, as {cause}; tune with takt-cc"
        )),
        _ => Error::Failed("a worker gave the wrong kind of reply".to_owned()),
    }
}

fn gone(function: &Function) -> Error {
    Error::Usage(format!(
        "the linked program has no function `{}`; call it, or mark it `__attribute__((used))`",
        function.name
    ))
}

fn unbounded(measured: &Measured) -> Error {
    let function = measured.function();
    let problems = function.problems.iter();
    let problems = String::from_iter(problems.map(|it| format!("\n{}", it.to_string().trim_end())));
    let cause = match function.returns {
        true => "has no bound",
        false => "never returns",
    };
    Error::Failed(format!(
        "`{}` {cause}, so its worst case cannot be tuned; name a --function that `takt wcet` bounds, \
         or use --goal size{}",
        function.name,
        deadlines::with_compiler_flags(&problems)
    ))
}
