//! `takt tune --interactive`. This file reads keys, [`session`] keeps the steps, and [`view`] draws.

mod session;
mod view;

use std::io::{self, IsTerminal};
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::widgets::ListState;
use takt_search::Edit;

use super::tuner::Tuner;
use crate::{Error, Result, interruption, print};
use session::Session;

const PAGE: isize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pane {
    Scopes,
    Phases,
    Blocks,
}

/// A function by its index, or one of its loops by its number.
#[derive(Clone, Copy)]
struct Scope {
    function: usize,
    number: Option<u32>,
}

struct Screen<'a> {
    session: Session<'a>,
    scopes: Vec<Scope>,
    focus: Pane,
    scope: ListState,
    phase: ListState,
    row: ListState,
    shows_instructions: bool,
    filter: String,
    is_typing: bool,
    /// Of changes that are not saved.
    has_warned: bool,
}

pub fn check() -> Result<()> {
    match io::stdin().is_terminal() && io::stdout().is_terminal() {
        true => Ok(()),
        false => Err(Error::Usage(
            "--interactive needs a terminal; leave it out to search without one".to_owned(),
        )),
    }
}

pub fn run(tuner: Tuner) -> Result<()> {
    let functions = tuner.space.outline.functions.iter().enumerate();
    let scopes = functions.flat_map(|(function, it)| {
        (0..=it.loops.len() as u32).map(move |at| Scope {
            function,
            number: (at > 0).then_some(at),
        })
    });
    let first = || ListState::default().with_selected(Some(0));
    let mut screen = Screen {
        scopes: scopes.collect(),
        session: Session::new(tuner)?,
        focus: Pane::Scopes,
        scope: first(),
        phase: first(),
        row: first(),
        shows_instructions: false,
        filter: String::new(),
        is_typing: false,
        has_warned: false,
    };
    let outcome = (ratatui::try_init().map_err(broken)).and_then(|mut it| screen.run(&mut it));
    let _ = ratatui::try_restore();
    outcome?;
    print(screen.session.summary.as_bytes())
}

fn broken(cause: io::Error) -> Error {
    Error::Failed(format!("cannot use the terminal: {cause}"))
}

impl Screen<'_> {
    fn run(&mut self, terminal: &mut DefaultTerminal) -> Result<()> {
        while !interruption::was_forgiven() {
            terminal
                .draw(|frame| view::draw(frame, self))
                .map_err(broken)?;
            // Keys wait for a phase to be applied, so that none is lost by typing ahead.
            while self.session.is_applying() {
                self.session.advance()?;
            }
            let is_busy = self.session.advance()?;
            if !is_busy {
                terminal
                    .draw(|frame| view::draw(frame, self))
                    .map_err(broken)?;
            }
            let pause = Duration::from_millis(if is_busy { 0 } else { 250 });
            if event::poll(pause).map_err(broken)?
                && let Event::Key(key) = event::read().map_err(broken)?
                && key.kind == KeyEventKind::Press
                && !self.press(key)?
            {
                break;
            }
        }
        Ok(())
    }

    fn scope(&self) -> Scope {
        self.scopes[self
            .scope
            .selected()
            .unwrap_or(0)
            .min(self.scopes.len() - 1)]
    }

    /// What can be done to the chosen scope: first to take out what it has.
    fn phases(&self) -> Vec<Edit> {
        let Scope { function, number } = self.scope();
        let space = &self.session.tuner.space;
        let undoing = space.undoing(&self.session.now().member.genes).into_iter();
        let undoing = undoing.filter(|it| it.0 == function).map(|it| it.1);
        let all = undoing.chain(space.edits(function).into_iter().map(|it| it.0));
        let is_in_scope = |edit: &Edit| match *edit {
            Edit::Unroll(at, _) => number == Some(at),
            _ => number.is_none(),
        };
        let all = all.filter(is_in_scope);
        all.filter(|it| it.to_string().contains(&self.filter))
            .collect()
    }

    /// Says whether to go on.
    fn press(&mut self, key: KeyEvent) -> Result<bool> {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let code = match key.code {
            KeyCode::Char('c') if is_control => {
                self.is_typing = false;
                KeyCode::Char('q')
            }
            _ if is_control => return Ok(true),
            other => other,
        };
        if self.session.is_searching() && matches!(code, KeyCode::Esc | KeyCode::Char('q')) {
            self.session.stop_search();
            return Ok(true);
        }
        let had_warned = std::mem::take(&mut self.has_warned);
        match code {
            KeyCode::Char(letter) if self.is_typing => {
                self.filter.push(letter);
                self.phase.select_first();
            }
            KeyCode::Backspace if self.is_typing => _ = self.filter.pop(),
            KeyCode::Esc => (self.is_typing, self.filter) = (false, String::new()),
            KeyCode::Up | KeyCode::Char('k') => self.scroll(-1),
            KeyCode::Down | KeyCode::Char('j') => self.scroll(1),
            KeyCode::PageUp => self.scroll(-PAGE),
            KeyCode::PageDown => self.scroll(PAGE),
            KeyCode::Tab | KeyCode::Right => self.turn(1),
            KeyCode::BackTab | KeyCode::Left => self.turn(2),
            KeyCode::Char('i') => {
                self.shows_instructions ^= true;
                self.show_scope();
            }
            _ if self.session.is_searching() => {}
            KeyCode::Char('/') => {
                (self.is_typing, self.focus) = (true, Pane::Phases);
                self.filter.clear();
            }
            KeyCode::Enter if self.focus == Pane::Phases => self.apply(),
            KeyCode::Enter => self.focus = Pane::Phases,
            KeyCode::Char('u') => self.session.undo(),
            KeyCode::Char('s') => self.session.search(),
            KeyCode::Char('w') => self.session.save(),
            KeyCode::Char('q') if had_warned || self.session.is_saved() => return Ok(false),
            KeyCode::Char('q') => {
                self.has_warned = true;
                self.session.status = "Not saved: w saves, and q again quits".to_owned();
            }
            _ => {}
        }
        Ok(true)
    }

    fn apply(&mut self) {
        let chosen = self.phase.selected().unwrap_or(0);
        if let Some(edit) = self.phases().into_iter().nth(chosen) {
            self.session.apply((self.scope().function, edit));
        }
        if std::mem::take(&mut self.is_typing) {
            self.filter.clear();
            self.phase.select_first();
        }
    }

    fn turn(&mut self, by: usize) {
        self.is_typing = false;
        let panes = [Pane::Scopes, Pane::Phases, Pane::Blocks];
        self.focus = panes[(self.focus as usize + by) % panes.len()];
    }

    /// Drawing a list brings a selection past its end back.
    fn scroll(&mut self, by: isize) {
        let list = match self.focus {
            Pane::Scopes => &mut self.scope,
            Pane::Phases => &mut self.phase,
            Pane::Blocks => &mut self.row,
        };
        list.select(Some(list.selected().unwrap_or(0).saturating_add_signed(by)));
        if self.focus == Pane::Scopes {
            self.phase.select_first();
            self.show_scope();
        }
    }

    /// Moves the listing to the chosen function, or to the first code of the chosen loop's line.
    fn show_scope(&mut self) {
        let scope = self.scope();
        let function = &self.session.tuner.space.outline.functions[scope.function];
        let line = scope.number.map(|it| function.loops[it as usize - 1]);
        let found = view::rows(self).iter().position(|row| match line {
            Some(line) => row.lines.contains(&line),
            None => row.symbol == function.symbol,
        });
        self.row.select(found.or(Some(0)));
    }
}
