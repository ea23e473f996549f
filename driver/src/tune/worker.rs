//! A process that builds and measures candidates, one after another.
//!
//! It keeps a clang for each source, which has parsed it and compiles it again on request. Code that any
//! worker has measured is neither linked nor analysed again. Its standard input is a socket to the tuner,
//! and nobody reads what it prints.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use takt_recipe::Figures;
use takt_recipe::serving::{self, Outline};
use takt_search::Genes;

use super::command::Command;
use super::listing::{self, Listing};
use super::measure::{Measured, SEARCH_EFFORT, flash_bytes};
use crate::arguments::{Argument, Role};
use crate::bundle::Bundle;
use crate::clang::{Clang, for_compiler};
use crate::invocation::{Invocation, Target};
use crate::sources::{self, Source};
use crate::{Error, Result, avr, deadlines, link, promises, recipe};

#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    Outline,
    Measure {
        genes: Genes,
        /// The symbol to time, if any.
        timed: Option<String>,
        /// The functions to list, if any.
        listed: Vec<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Reply {
    /// With the name of each source.
    Outlines(Vec<(String, Outline)>),
    Measured {
        figures: Figures,
        misses_deadline: bool,
        disproves_bound: bool,
        listings: Vec<Listing>,
    },
    Failed(String),
}

/// One end of a socket that carries lines of JSON.
pub struct Line(BufReader<UnixStream>);

impl Line {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let text = serde_json::to_string(message)? + "\n";
        self.0.get_ref().write_all(text.as_bytes())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut text = String::new();
        self.0.read_line(&mut text)?;
        Ok(serde_json::from_str(&text)?)
    }
}

pub fn serve(command: &[OsString], folder: &Path) -> Result<()> {
    let socket = io::stdin().as_fd().try_clone_to_owned().map_err(failed)?;
    let mut tuner = Line::new(socket.into());
    let mut worker = Worker::start(command, folder).map_err(|it| it.to_string());
    while let Ok(request) = tuner.receive() {
        let reply = match &mut worker {
            Ok(worker) => worker.answer(request).map_err(|it| it.to_string()),
            Err(cause) => Err(cause.clone()),
        };
        (tuner.send(&reply.unwrap_or_else(Reply::Failed))).map_err(failed)?;
    }
    Ok(())
}

fn failed(cause: impl ToString) -> Error {
    Error::Failed(cause.to_string())
}

/// A clang that has parsed one source. It ends when its socket closes.
struct Server {
    name: String,
    line: Line,
    outline: Outline,
    object: PathBuf,
    /// The settings that the object was built with, and a hash of it.
    built: Option<(Genes, u64)>,
}

impl Server {
    fn start(clang: crate::tool::Command, source: &Source, object: PathBuf) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair().map_err(failed)?;
        let option = format!("-{}", serving::OPTION);
        let clang = clang.args(for_compiler("-mllvm", option.into()));
        let clang = clang.args(["-fno-crash-diagnostics", "-o", "-"]);
        // Or each fork would look up the same symbols again.
        let clang = clang.env("LD_BIND_NOW", "1");
        let mut clang = clang.env("LLVM_DISABLE_SYMBOLIZATION", "1").into_process();
        // It must not take its output for a file that it can seek in.
        clang.stdout(std::process::Stdio::piped());
        clang.stdin(OwnedFd::from(theirs)).spawn().map_err(failed)?;
        let name = Path::new(source.name).file_name().unwrap_or_default();
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            line: Line::new(ours),
            outline: Outline::default(),
            object,
            built: None,
        })
    }

    fn ask(&mut self, functions: Option<Genes>) -> Result<Vec<u8>> {
        self.built = None;
        let output = self.object.clone();
        let request = serving::Request { functions, output };
        let answer = self.line.send(&request).and_then(|()| self.line.receive());
        let answer: std::result::Result<(), String> =
            answer.map_err(|_| failed(format!("clang stopped in {}", self.name)))?;
        answer.map_err(failed)?;
        fs::read(&self.object).map_err(failed)
    }

    /// Gives a hash of the object.
    fn build(&mut self, genes: &Genes) -> Result<u64> {
        let mut own = genes.clone();
        own.retain(|symbol, _| self.outline.functions.iter().any(|it| it.symbol == *symbol));
        if let Some((_, hash)) = self.built.as_ref().filter(|it| it.0 == own) {
            return Ok(*hash);
        }
        let hash = hash_of(self.ask(Some(own.clone()))?);
        self.built = Some((own, hash));
        Ok(hash)
    }
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

struct Worker {
    servers: Vec<Server>,
    /// With an object in the place of each source.
    link: Invocation,
    clang: Clang,
    bundle: Bundle,
    elf: PathBuf,
    /// All workers keep their replies there, by the hash of the code.
    shared: PathBuf,
}

impl Worker {
    fn start(command: &[OsString], folder: &Path) -> Result<Self> {
        let command = Command::new(command, folder)?;
        let mut invocation = command.invocation()?;
        if invocation.target() == Target::Avr {
            avr::flags::translate(&mut invocation, command.language)?;
        }
        let is_recipe = |it: &OsString| it.to_string_lossy().starts_with(recipe::OPTION);
        invocation.plugin_options.retain(|it| !is_recipe(it));
        let bundle = Bundle::locate_without_vliw()?;
        let clang = Clang::new(command.language, &invocation, &bundle);

        let (mut servers, mut objects) = (Vec::new(), Vec::new());
        for source in Source::all(&invocation) {
            let object = folder.join(format!("{}.o", objects.len()));
            if source.is_assembly() {
                sources::compile(&invocation, &clang, &source, &object, &object)?;
            } else {
                let clang = source.compiled_by(sources::flags(&invocation, &clang));
                servers.push(Server::start(clang, &source, object.clone())?);
            }
            objects.push(Argument::file(object));
        }
        for server in &mut servers {
            server.outline = serde_json::from_slice(&server.ask(None)?).map_err(failed)?;
        }
        invocation.arguments.retain(|it| it.role != Role::Language);
        let arguments = invocation.arguments.iter_mut();
        for (source, object) in arguments.filter(|it| it.role == Role::Source).zip(objects) {
            *source = object;
        }
        Ok(Self {
            servers,
            link: invocation,
            clang,
            bundle,
            elf: command.output(),
            shared: folder.parent().unwrap_or(folder).to_owned(),
        })
    }

    fn answer(&mut self, request: Request) -> Result<Reply> {
        let Request::Measure {
            genes,
            timed,
            listed,
        } = request
        else {
            let outlines = self.servers.iter();
            let outlines = outlines.map(|it| (it.name.clone(), it.outline.clone()));
            return Ok(Reply::Outlines(outlines.collect()));
        };
        let objects = self.servers.iter_mut().map(|it| it.build(&genes));
        let key = hash_of((objects.collect::<Result<Vec<_>>>()?, &timed, &listed));
        let known = self.shared.join(format!("{key:016x}"));
        // One that is half written does not parse.
        if let Ok(reply) = serde_json::from_slice(&fs::read(&known).unwrap_or_default()) {
            return Ok(reply);
        }
        let reply = self.measure(timed.as_deref(), &listed);
        let reply = reply.unwrap_or_else(|cause| Reply::Failed(cause.to_string()));
        let _ = fs::write(known, serde_json::to_vec(&reply).map_err(failed)?);
        Ok(reply)
    }

    fn measure(&self, timed: Option<&str>, listed: &[String]) -> Result<Reply> {
        let (file, setting) = (&self.elf, &self.link.setting);
        link::unproved(&self.link, &self.clang, &self.bundle, file)
            .map_err(|_| failed("the program does not link"))?;
        promises::check_link(file, file, self.link.single_path_names())
            .map_err(|_| failed("a guarantee does not hold"))?;
        let verdicts = deadlines::verify(file, None, setting)?;
        let time = |symbol| {
            let measured = Measured::of(file, symbol, setting, Some(SEARCH_EFFORT))?;
            measured.ok_or_else(|| failed("the function is gone"))
        };
        let measured = timed.map(time).transpose()?;
        let function = measured.as_ref().map(Measured::function);
        let elf = fs::read(file).map_err(failed)?;
        Ok(Reply::Measured {
            figures: Figures {
                wcet: function.and_then(|it| it.wcet_cycles),
                size: flash_bytes(&elf),
            },
            misses_deadline: verdicts.iter().any(|it| !it.holds()),
            disproves_bound: function.is_some_and(|it| !it.disproved.is_empty()),
            listings: match listed {
                [] => Vec::new(),
                _ => listing::of(
                    &elf,
                    listed,
                    function.map_or(&[], |it| &it.worst_instructions),
                ),
            },
        })
    }
}
