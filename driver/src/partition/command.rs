//! Makes a compile command explore, and write only into a scratch folder.
//!
//! Of two flags that name one output, the last counts. So the user's words stay, and more follow.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use crate::arguments::{Argument, Role};
use crate::invocation::{Invocation, expand};
use crate::link::{LTO_OPTIONS, linker_requests};
use crate::linker_arguments::LinkerRole;
use crate::tool::joined;
use crate::{Error, Result};

const EXPLORE: &str = "-takt-explore";

/// Flags that name a file of their own. Other files go beside the output.
const SIDE_OUTPUTS: &[&str] = &[
    "-MF",
    "-MJ",
    "-ftime-trace=",
    "-foptimization-record-file=",
    "-Wp,-MD,",
    "-Wp,-MMD,",
];

/// One command, or one for each source if nothing links them, since those cannot share an output.
pub fn exploring(command: &[OsString], scratch: &Path) -> Result<Vec<Command>> {
    let [program, words @ ..] = command else {
        return Err(Error::Usage("give a compile command after `--`".to_owned()));
    };
    let words = expand(words.to_vec())?;
    let invocation = Invocation::parse(words.clone())?;
    let more = more_words(&words, &invocation, scratch)?;
    let sources = Vec::from_iter(invocation.all(Role::Source).map(|it| &it.value));
    let without = |others: Vec<&OsString>| {
        let mut command = Command::new(program);
        let kept = words.iter().filter(|word| !others.contains(word));
        command.args(kept).args(&more).env(LTO_OPTIONS, EXPLORE);
        command
    };
    if invocation.links() || sources.is_empty() {
        return Ok(vec![without(Vec::new())]);
    }
    let others = |source| sources.iter().copied().filter(|&it| it != source).collect();
    Ok(sources.iter().map(|&it| without(others(it))).collect())
}

fn more_words(
    words: &[OsString],
    invocation: &Invocation,
    scratch: &Path,
) -> Result<Vec<OsString>> {
    let mut more = redirections(words, invocation, scratch)?;
    // Plain clang would hand a mere `-mllvm` to the assembler and the linker, which do not know it.
    let explore: &[&str] = match has(words, "-fpass-plugin=") {
        true => &["-Xclang", "-mllvm", "-Xclang", EXPLORE],
        false => &["-mllvm", EXPLORE],
    };
    more.extend(explore.iter().map(OsString::from));
    // Bitcode would put off code generation until a link.
    more.extend((!invocation.links() && invocation.uses_lto()).then(|| "-fno-lto".into()));
    Ok(more)
}

fn has(words: &[OsString], start: &str) -> bool {
    (words.iter()).any(|it| it.as_bytes().starts_with(start.as_bytes()))
}

/// The words that send the output to `output` in `scratch`, and every other file beside it.
pub fn redirections(
    words: &[OsString],
    invocation: &Invocation,
    scratch: &Path,
) -> Result<Vec<OsString>> {
    let output = scratch.join("output");
    let mut more = vec!["-o".into(), output.clone().into()];
    let side_outputs = SIDE_OUTPUTS.iter().filter(|flag| has(words, flag));
    more.extend(side_outputs.map(|flag| joined(flag, scratch.join("side"))));
    if has(words, "-save-temps") || has(words, "--save-temps") {
        more.push("-save-temps=obj".into());
    }
    if !invocation.links() {
        return Ok(more);
    }
    let mut for_linker = |word| more.extend(["-Xlinker".into(), word]);
    let requests = linker_requests(invocation)?;
    if requests.iter().any(|it| it.role == LinkerRole::Output) {
        for_linker(joined("--output=", &output));
    }
    let is_map = |it: &OsString| {
        it.to_string_lossy()
            .trim_start_matches('-')
            .starts_with("Map")
    };
    let mut linker_words = invocation.arguments.iter().flat_map(Argument::linker_words);
    if linker_words.any(|it| is_map(&it)) {
        for_linker(joined("-Map=", scratch.join("map")));
    }
    Ok(more)
}
