//! Finds functions in object files and in libraries, and lifts them into [`Code`].
//!
//! Starting from assembled code, the same steps serve compiled C, inline assembly, libgcc and
//! avr-libc.

mod file;
mod label;
mod lift;

use std::cell::LazyCell;
use std::rc::Rc;

use object::read::archive::ArchiveFile;
use rustc_hash::FxHashMap;

use crate::code::Code;
use crate::error::Unreadable;
use crate::{Machine, Names};
use file::File;
pub use label::Label;

type Archives<'a> = Box<dyn FnOnce() -> Vec<Vec<u8>> + 'a>;

/// Lives as long as any code that it gave, which refers to its names.
pub struct Loader<'a> {
    pub machine: Machine,
    pub names: Names,
    /// The compiled file first, and then the members of libraries that were needed.
    files: Vec<Rc<File>>,
    archives: LazyCell<Vec<Vec<u8>>, Archives<'a>>,
    /// The functions that have no name, by the one that they were given.
    private: FxHashMap<String, Place>,
}

/// Of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Place {
    file: usize,
    section: usize,
    offset: u64,
}

impl<'a> Loader<'a> {
    /// `archives` reads the libraries, in the linker's order. It runs only if one is needed.
    pub fn new(machine: Machine, archives: impl FnOnce() -> Vec<Vec<u8>> + 'a) -> Self {
        Self {
            machine,
            names: Names::default(),
            files: Vec::new(),
            archives: LazyCell::new(Box::new(archives)),
            private: FxHashMap::default(),
        }
    }

    /// Takes the place of the file before it.
    pub fn open(&mut self, object: &[u8]) -> Result<(), Unreadable> {
        let file = File::parse(object).map_err(|_| Unreadable::Undecodable)?;
        self.files
            .splice(..self.files.len().min(1), [Rc::new(file)]);
        Ok(())
    }

    /// `live` is what its returns hand to the caller.
    pub(crate) fn function(
        &mut self,
        name: &str,
        live: takt_avr::Locations,
    ) -> Result<Code, Unreadable> {
        let entry = self.find(name).ok_or(Unreadable::NoBody)?;
        lift::function(self, entry, live)
    }

    /// Whether it has no name that a call in another file could use.
    pub(crate) fn is_private(&self, name: &str) -> bool {
        self.private.contains_key(name)
    }

    fn find(&mut self, name: &str) -> Option<Place> {
        let place_in = |(file, content): (usize, &Rc<File>)| {
            let &(section, offset) = content.functions.get(name)?;
            Some(Place {
                file,
                section,
                offset,
            })
        };
        let known = self.private.get(name).copied();
        if let Some(place) = known.or_else(|| self.files.iter().enumerate().find_map(place_in)) {
            return Some(place);
        }
        let member = self.archives.iter().find_map(|bytes| {
            let archive = ArchiveFile::parse(&**bytes).ok()?;
            let symbol = archive
                .symbols()
                .ok()??
                .flatten()
                .find(|it| it.name() == name.as_bytes())?;
            File::parse(archive.member(symbol.offset()).ok()?.data(&**bytes).ok()?).ok()
        })?;
        self.files.push(Rc::new(member));
        self.files.iter().enumerate().next_back().and_then(place_in)
    }
}
