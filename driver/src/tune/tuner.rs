//! Before and after a search: what to tune, what to beat, and whether the winner does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use takt_recipe::serving::{Function, Outline};
use takt_recipe::{Calls, Goal, Recipe, Search};
use takt_search::{Edit, Genes, Member, Objective, Outcome, Space};
use tempfile::{NamedTempFile, TempDir};

use super::command::Command;
use super::measure::{Measured, SEARCH_EFFORT};
use super::pool::Pool;
use super::run::Found;
use super::worker::{Reply, Request};
use super::{Arguments, against, describe};
use crate::arguments::Role;
use crate::invocation::{Invocation, Target};
use crate::{Error, Result, deadlines, recipe, tool};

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
    disproves_bound: bool,
    /// Of each function, where that name leaves no doubt.
    files: BTreeMap<String, String>,
    _scratch: TempDir,
}

impl<'a> Tuner<'a> {
    pub fn new(arguments: &'a Arguments) -> Result<Self> {
        let scratch = tool::scratch_folder()?;
        let command = Command::new(&arguments.command, scratch.path())?;
        let invocation = command.invocation()?;
        check_setup(&arguments.output, &invocation)?;
        let folder = scratch.path().to_owned();
        let mut pool = Pool::new(arguments.command.clone(), folder, arguments.jobs());
        let started = Instant::now();
        let sources = match pool.ask(Request::Outline)? {
            Reply::Outlines(sources) => sources,
            reply => return Err(explain_failure(&command, &Genes::new(), reply)),
        };
        let space = space_of(&sources, arguments.function.as_deref())?;
        let given = given_genes(&invocation, &sources, &arguments.output)?;
        let kept = space.changed(&given, &[(0, Edit::Calls(Some(Calls::Keep)))]);
        let root = &space.outline.functions[0];
        let kept = if root.is_free { kept } else { given.clone() };

        let timed = Some(root.symbol.clone());
        let genes = kept.clone();
        let reply = pool.ask(Request::Measure { genes, timed })?;
        pool.patience = LEAST_PATIENCE + 20 * started.elapsed();
        // This also shows that the command takes a recipe.
        let built = command.run(Some(&recipe_of(&kept)))?;
        let measure =
            |effort| Measured::of(&command.output(), &root.symbol, &invocation.setting, effort);
        let gone = || {
            Error::Usage(format!(
                "the linked program has no function `{}`; call it, or mark it `__attribute__((used))`",
                root.name
            ))
        };
        let Reply::Measured {
            figures,
            misses_deadline,
            disproves_bound,
        } = reply
        else {
            if built.is_ok() {
                measure(Some(1))?.ok_or_else(gone)?;
            }
            return Err(explain_failure(&command, &kept, reply));
        };
        let start = Member {
            genes: kept,
            outcome: Outcome {
                figures,
                misses_deadline,
            },
        };
        let mut objective = Objective {
            goal: arguments.goal,
            baseline: start.outcome,
            own_bytes: figures.size,
            flash_limit: arguments.flash_limit,
        };
        let mut baseline = start.clone();
        match built {
            // A recipe may yet meet it.
            Err(_) if misses_deadline => {}
            Err(messages) => return Err(failure(&messages)),
            Ok(()) => {
                let mut measured = measure(Some(SEARCH_EFFORT))?.ok_or_else(gone)?;
                // The command itself may inline the function away.
                let has_recipe = recipe::path(&invocation).is_some();
                if given != start.genes
                    && (command.run(has_recipe.then(|| recipe_of(&given)).as_ref())?).is_ok()
                    && let Some(plain) = measure(Some(SEARCH_EFFORT))?
                {
                    (baseline.genes, measured) = (given, plain);
                } else if given != start.genes {
                    command
                        .run(Some(&recipe_of(&start.genes)))?
                        .map_err(|it| failure(&it))?;
                }
                if figures.wcet.is_none() && arguments.goal != Goal::Size {
                    return Err(unbounded(&measured));
                }
                objective.baseline.figures = measured.figures();
                baseline.outcome.figures = measure(None)?.ok_or_else(gone)?.figures();
                if arguments.function.is_some() {
                    let symbols = space.outline.functions.iter().map(|it| &*it.symbol);
                    objective.own_bytes = measured.bytes_of(symbols);
                }
            }
        }
        Ok(Self {
            arguments,
            pool,
            objective,
            start,
            baseline,
            disproves_bound,
            files: files_of(&sources),
            space,
            command,
            invocation,
            _scratch: scratch,
        })
    }

    pub fn root(&self) -> &Function {
        &self.space.outline.functions[0]
    }

    pub fn request(&self, genes: Genes) -> Request {
        let timed = (self.start.outcome.figures.wcet).map(|_| self.root().symbol.clone());
        Request::Measure { genes, timed }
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
            } if figures.wcet.is_some() == is_timed && disproves_bound <= self.disproves_bound => {
                Ok(Outcome {
                    figures,
                    misses_deadline,
                })
            }
            _ => Err("a loop loses its bound".to_owned()),
        }
    }

    /// Builds with the user's own command, and analyses as `takt wcet` does. `None` if either fails.
    fn confirm(&self, genes: &Genes) -> Result<Option<Member>> {
        if self.command.run(Some(&self.recipe(genes)))?.is_err() {
            return Ok(None);
        }
        let (elf, setting) = (self.command.output(), &self.invocation.setting);
        let measured = Measured::of(&elf, &self.root().symbol, setting, None)?;
        let has_bound = self.baseline.outcome.figures.wcet.is_some();
        let figures = measured.map(|it| it.figures());
        let figures = figures.filter(|it| it.wcet.is_some() || !has_bound);
        // Plain clang proves nothing.
        let names = self.invocation.single_path_names();
        let holds = crate::promises::check_link(&elf, &elf, names).is_ok();
        Ok(figures.filter(|_| holds).map(|figures| Member {
            genes: genes.clone(),
            outcome: Outcome {
                figures,
                misses_deadline: false,
            },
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
        let mut winner = self.baseline.clone();
        for genes in [&found.best.genes].into_iter().chain(&found.others) {
            let confirmed = self.confirm(genes)?;
            let is_as_found =
                (confirmed.as_ref()).is_some_and(|it| it.outcome == found.best.outcome);
            if let Some(better) =
                confirmed.filter(|it| objective.prefers(it.outcome, winner.outcome))
            {
                winner = better;
            }
            if is_as_found {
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
        self.write(&winner, found)
    }

    fn write(&self, winner: &Member, found: &Found) -> Result<String> {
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
            text += &format!("  worst case  {old} -> {} cycles\n", against(new, old));
        }
        let (old, new) = (baseline.size, result.size);
        text += &format!("  flash       {old} -> {} bytes\n", against(new, old));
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

/// The command's own messages tell more than a worker can.
fn explain_failure(command: &Command, genes: &Genes, reply: Reply) -> Error {
    match (command.run(Some(&recipe_of(genes))), reply) {
        (Err(error), _) => error,
        (Ok(Err(messages)), _) => failure(&messages),
        (_, Reply::Failed(cause)) => Error::Failed(format!(
            "the command builds, but takt-cc with its flags does not: {cause}; tune with takt-cc"
        )),
        _ => Error::Failed("a worker gave the wrong kind of reply".to_owned()),
    }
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

fn functions_of(sources: &[(String, Outline)]) -> impl Iterator<Item = &Function> {
    sources.iter().flat_map(|it| &it.1.functions)
}

/// The named function and all that it reaches, or else `main` and all the others.
fn space_of(sources: &[(String, Outline)], name: Option<&str>) -> Result<Space> {
    let all = BTreeMap::from_iter(functions_of(sources).map(|it| (&*it.symbol, it)));
    let wanted = name.unwrap_or("main");
    let answers = |function: &&Function| {
        let short = function.name.split('(').next().unwrap_or_default();
        let scopes = [short, &function.name].map(|it| it.strip_suffix(wanted));
        (scopes.iter().flatten()).any(|it| it.is_empty() || it.ends_with("::") || it.ends_with(' '))
    };
    let roots = match all.get(wanted) {
        Some(&exact) => vec![exact],
        None => all.values().copied().filter(answers).collect(),
    };
    let list = |functions: &mut dyn Iterator<Item = &Function>| {
        Vec::from_iter(functions.take(12).map(|it| format!("`{}`", it.name))).join(", ")
    };
    let root = match roots[..] {
        [only] => only,
        [] => {
            return Err(Error::Usage(format!(
                "the command's sources define no function `{wanted}`; give --function one such as {}",
                list(&mut all.values().copied())
            )));
        }
        _ => {
            return Err(Error::Usage(format!(
                "`{wanted}` names several functions; give --function one of {}",
                list(&mut roots.into_iter())
            )));
        }
    };
    let (mut functions, mut seen) = (vec![root.clone()], BTreeSet::from([&*root.symbol]));
    let mut next = 0;
    while let Some(caller) = functions.get(next) {
        let caller = all[&*caller.symbol];
        let reached = match name {
            Some(_) => Vec::from_iter(caller.callees.iter().filter_map(|it| all.get(&**it))),
            None => all.values().collect(),
        };
        let new = reached.into_iter().filter(|it| seen.insert(&it.symbol));
        functions.extend(new.map(|&it| it.clone()));
        next += 1;
    }
    let outline = Outline {
        functions,
        ..sources[0].1.clone()
    };
    Ok(Space { outline })
}

fn files_of(sources: &[(String, Outline)]) -> BTreeMap<String, String> {
    let is_alone = |name: &String| sources.iter().filter(|it| it.0 == *name).count() == 1;
    let sources = sources.iter().rev().filter(|it| is_alone(&it.0));
    let pairs = sources.flat_map(|(file, outline)| {
        (outline.functions.iter()).map(|it| (it.symbol.clone(), file.clone()))
    });
    pairs.collect()
}

/// What the command's own recipe says of the functions, loops and branches that still exist.
fn given_genes(
    invocation: &Invocation,
    sources: &[(String, Outline)],
    output: &Path,
) -> Result<Genes> {
    if recipe::path(invocation).is_some_and(|it| it == output && !it.exists()) {
        return Ok(Genes::new());
    }
    let mut genes = recipe::load(invocation)?.unwrap_or_default().functions;
    genes.retain(|symbol, settings| {
        let Some(function) = functions_of(sources).find(|it| it.symbol == *symbol) else {
            eprintln!(
                "takt: warning: dropping `{symbol}` from the recipe, as no source defines it"
            );
            return false;
        };
        let is_among = |number: u32, all: &[u32]| (1..=all.len()).contains(&(number as usize));
        settings.file = None;
        (settings.loops).retain(|it| is_among(it.number, &function.loops));
        (settings.likely).retain(|&it| is_among(it, &function.branches));
        (settings.unlikely).retain(|&it| is_among(it, &function.branches));
        true
    });
    Ok(genes)
}
