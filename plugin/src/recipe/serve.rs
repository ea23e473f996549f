//! Makes clang compile one file many times, for `takt tune`.
//!
//! clang parses the file once, and stops here. For each request it forks, and the child goes on as
//! any build with that recipe would, with `-o -`. So a candidate is compiled exactly as its replay will
//! be, and neither a crash nor LLVM's global state reaches the next one.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use takt_recipe::Settings;
use takt_recipe::serving::Request;

use super::outline;
use crate::bridge::ir::Module;
use crate::bridge::passes::Context;
use crate::bridge::process;
use crate::error::Error;
use crate::{facts, options};

/// Unrolling and inlining may add this many instructions to twice the file's own. More would take the
/// time of a hundred other candidates.
const MOST_GROWTH: usize = 2500;
const TOO_LARGE: i32 = 99;
const MOST_KEPT_BYTES: usize = 16 << 20;

/// Objects, by a hash of the IR that they were generated from.
type Objects = HashMap<u64, Vec<u8>>;

/// What a child works on.
struct Job {
    functions: BTreeMap<String, Settings>,
    known: Objects,
    /// For the hash of its IR.
    key: PipeWriter,
    most_instructions: usize,
}

static JOB: OnceLock<Job> = OnceLock::new();

pub fn settings() -> Option<&'static BTreeMap<String, Settings>> {
    Some(&JOB.get()?.functions)
}

/// When serving, it returns only in a child.
pub fn run<'m>(module: Module<'m>, context: Context<'m>) -> Result<(), Error<'m>> {
    if options::serve() {
        match serve(module, context) {
            Ok(Some(job)) => _ = JOB.set(job),
            Ok(None) => process::exit(0),
            Err(cause) => module.report_error(&format!("cannot serve `takt tune`: {cause}")),
        }
    }
    Ok(())
}

fn instructions_in(module: Module) -> usize {
    let functions = module.functions().into_iter();
    functions.map(|it| it.instructions().len()).sum()
}

fn serve<'m>(module: Module<'m>, context: Context<'m>) -> io::Result<Option<Job>> {
    let socket = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let most_instructions = 2 * instructions_in(module) + MOST_GROWTH;
    let (mut known, mut kept_bytes) = (Objects::new(), 0);
    for line in BufReader::new(&socket).lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let (mut from_child, output) = io::pipe()?;
        let (mut key_from_child, key) = io::pipe()?;
        let Some(child) = process::fork(output.as_fd())? else {
            let Some(functions) = request.functions else {
                // The real build reports what is wrong with the facts.
                let names = options::single_path();
                let import = || _ = facts::import(module, &names, context.link_follows);
                let outline = serde_json::to_vec(&outline::of(module, import))?;
                process::exit((&output).write_all(&outline).is_err().into());
            };
            return Ok(Some(Job {
                functions,
                known,
                key,
                most_instructions,
            }));
        };
        drop((output, key));
        let (mut bytes, mut key) = (Vec::new(), Vec::new());
        from_child.read_to_end(&mut bytes)?;
        key_from_child.read_to_end(&mut key)?;
        let answer = match child.wait()?.code() {
            Some(0) => {
                if let Ok(key) = key.try_into() {
                    kept_bytes += bytes.len();
                    bytes = (known.entry(u64::from_le_bytes(key)).or_insert(bytes)).clone();
                }
                Ok(fs::write(&request.output, bytes)?)
            }
            Some(TOO_LARGE) => Err("the code grows too large"),
            _ => Err("the compiler fails"),
        };
        if kept_bytes > MOST_KEPT_BYTES {
            (known, kept_bytes) = Default::default();
        }
        (&socket).write_all(format!("{}\n", serde_json::to_string(&answer)?).as_bytes())?;
    }
    Ok(None)
}

/// Most changes of a recipe leave the IR as it was, and the back end takes half of the time.
pub fn skip_if_known(module: Module) {
    // Timed functions are compiled apart later, and pass here again.
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    let Some(job) = JOB
        .get()
        .filter(|_| IS_FIRST.swap(false, Ordering::Relaxed))
    else {
        return;
    };
    if instructions_in(module) > job.most_instructions {
        process::exit(TOO_LARGE);
    }
    let mut hasher = DefaultHasher::new();
    module.to_text().hash(&mut hasher);
    let key = hasher.finish();
    if (&job.key).write_all(&key.to_le_bytes()).is_ok() && job.known.contains_key(&key) {
        process::exit(0);
    }
}
