//! What there is to tune, from the outline of each source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use takt_recipe::serving::{Function, Outline};
use takt_search::{Genes, Space};

use crate::invocation::Invocation;
use crate::{Error, Result, recipe};

fn functions_of(sources: &[(String, Outline)]) -> impl Iterator<Item = &Function> {
    sources.iter().flat_map(|it| &it.1.functions)
}

/// The named function and all that it reaches, or else `main` and all the others.
pub fn space_of(sources: &[(String, Outline)], name: Option<&str>) -> Result<Space> {
    let all = BTreeMap::from_iter(functions_of(sources).map(|it| (&*it.symbol, it)));
    let wanted = name.unwrap_or("main");
    let answers = |function: &&Function| {
        let short = function.name.split('(').next().unwrap_or_default();
        let bare = short.split('<').next().unwrap_or_default();
        let scopes = [bare, short, &function.name].map(|it| it.strip_suffix(wanted));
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

/// The source of each function, where its name leaves no doubt.
pub fn files_of(sources: &[(String, Outline)]) -> BTreeMap<String, String> {
    let is_alone = |name: &String| sources.iter().filter(|it| it.0 == *name).count() == 1;
    let sources = sources.iter().rev().filter(|it| is_alone(&it.0));
    let pairs = sources.flat_map(|(file, outline)| {
        (outline.functions.iter()).map(|it| (it.symbol.clone(), file.clone()))
    });
    pairs.collect()
}

/// What the command's own recipe says of the functions, loops and branches that still exist.
pub fn given_genes(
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
            crate::remark(format_args!(
                "takt: warning: dropping `{symbol}` from the recipe, as no source defines it"
            ));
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
