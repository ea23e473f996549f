//! Draws the screen.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, List, ListState};
use takt_search::Edit;

use super::{Pane, Scope, Screen};
use crate::tune::listing;
use crate::tune::{against, describe};

const KEYS: &str = "Tab pane  Enter apply  / find  u undo  s search  i code  w save  q quit";
const SEARCH_KEYS: &str = "Esc stops the search and keeps its best";

/// One line of the listing.
pub struct Row {
    pub symbol: String,
    /// Of the source.
    pub lines: Vec<u32>,
    text: Line<'static>,
}

pub(super) fn draw(frame: &mut Frame, screen: &mut Screen) {
    let [head, body, history, status, keys] =
        Layout::vertical([Length(1), Fill(1), Length(6), Length(1), Length(1)]).areas(frame.area());
    let [choices, blocks] = Layout::horizontal([Fill(2), Fill(3)]).areas(body);
    let [scopes, phases] = Layout::vertical([Fill(2), Fill(3)]).areas(choices);
    let session = &screen.session;
    frame.render_widget(Line::from(headline(screen)).bold(), head);
    frame.render_widget(Line::from(session.status.as_str()), status);
    let help = if session.is_searching() {
        SEARCH_KEYS
    } else {
        KEYS
    };
    frame.render_widget(Line::from(help).dim(), keys);

    let steps = session.steps.iter().enumerate().map(|(number, step)| {
        let figures = describe(step.member.outcome.figures);
        format!("{number:2}  {figures:30}{}", step.label)
    });
    let steps = List::new(steps).block(Block::bordered().title("Steps"));
    let mut last = ListState::default().with_selected(Some(usize::MAX));
    frame.render_stateful_widget(steps, history, &mut last);

    let names = Vec::from_iter(
        screen
            .scopes
            .iter()
            .map(|&it| scope_name(screen, it).into()),
    );
    pane(
        frame,
        screen,
        Pane::Scopes,
        "Functions and loops",
        names,
        scopes,
    );
    let offered = screen.phases().into_iter();
    let offered = Vec::from_iter(offered.map(|it| phase_name(screen, &it).into()));
    let title = match screen.is_typing || !screen.filter.is_empty() {
        true => format!("Phases /{}", screen.filter),
        false => "Phases".to_owned(),
    };
    pane(frame, screen, Pane::Phases, &title, offered, phases);
    let code = rows(screen).into_iter().map(|it| it.text).collect();
    pane(
        frame,
        screen,
        Pane::Blocks,
        "Blocks (* on the worst path)",
        code,
        blocks,
    );
}

fn pane(
    frame: &mut Frame,
    screen: &mut Screen,
    pane: Pane,
    title: &str,
    lines: Vec<Line>,
    area: Rect,
) {
    let (border, chosen) = match screen.focus == pane {
        true => (Style::new().fg(Color::Cyan), Style::new().reversed()),
        false => (Style::new(), Style::new().bold()),
    };
    let list = List::new(lines).block(Block::bordered().title(title).border_style(border));
    let state = match pane {
        Pane::Scopes => &mut screen.scope,
        Pane::Phases => &mut screen.phase,
        Pane::Blocks => &mut screen.row,
    };
    // An empty list forgets its selection.
    state.select(state.selected().or(Some(0)));
    frame.render_stateful_widget(
        list.highlight_style(chosen).highlight_symbol(">"),
        area,
        state,
    );
}

fn headline(screen: &Screen) -> String {
    let tuner = &screen.session.tuner;
    let (now, given) = (
        screen.session.now().member.outcome,
        tuner.objective.baseline.figures,
    );
    let time = now.figures.wcet.zip(given.wcet);
    let time = time.map_or("none".to_owned(), |(new, old)| against(new, old, "cycles"));
    let size = against(now.figures.size, given.size, "bytes");
    let warning = match (now.misses_deadline, tuner.objective.is_feasible(now)) {
        (true, _) => "  misses a deadline",
        (_, false) => "  over the limit",
        _ => "",
    };
    format!("{}  WCET {time}  flash {size}{warning}", tuner.root().name)
}

fn scope_name(screen: &Screen, scope: Scope) -> String {
    let function = &screen.session.tuner.space.outline.functions[scope.function];
    match scope.number {
        Some(number) => format!(
            "  loop {number}, line {}",
            function.loops[number as usize - 1]
        ),
        None => function.name.clone(),
    }
}

fn phase_name(screen: &Screen, edit: &Edit) -> String {
    let function = &screen.session.tuner.space.outline.functions[screen.scope().function];
    match *edit {
        Edit::Expect(number, _) => {
            format!("line {}: {edit}", function.branches[number as usize - 1])
        }
        _ => edit.to_string(),
    }
}

pub(super) fn rows(screen: &Screen) -> Vec<Row> {
    let mut rows = Vec::new();
    for listing in &screen.session.now().listings {
        let mut add = |lines: Vec<u32>, text: Line<'static>| {
            let symbol = listing.symbol.clone();
            rows.push(Row {
                symbol,
                lines,
                text,
            });
        };
        let cycles: u64 = listing.blocks.iter().map(|it| it.cycles).sum();
        add(
            Vec::new(),
            Line::from(format!("{}: {cycles} cycles", listing.name)).bold(),
        );
        for (index, block) in listing.blocks.iter().enumerate() {
            let lines = Vec::from_iter(block.instructions.iter().filter_map(|it| it.0));
            let style = match block.runs {
                0 => Style::new().dim(),
                _ => Style::new().fg(Color::Yellow),
            };
            let text = Line::styled(summary(index, block, &lines), style);
            add(lines, text);
            for (line, text) in block
                .instructions
                .iter()
                .filter(|_| screen.shows_instructions)
            {
                let line = line.map_or(String::new(), |it| it.to_string());
                let text = format!("  {line:>5}  {}", text.replace('\t', " "));
                add(Vec::new(), text.into());
            }
        }
    }
    rows
}

fn summary(index: usize, block: &listing::Block, lines: &[u32]) -> String {
    let place = match (lines.iter().min(), lines.iter().max()) {
        (Some(first), Some(last)) if first < last => format!("L{first}-{last}"),
        (Some(only), _) => format!("L{only}"),
        _ => String::new(),
    };
    let (mark, time) = match block.runs {
        0 => (' ', String::new()),
        runs => ('*', format!("{:>6} in {runs}x", block.cycles)),
    };
    let next = String::from_iter(block.successors.iter().map(|it| format!(" b{it}")));
    let arrow = if next.is_empty() { "" } else { "->" };
    format!("{mark} b{index:<3} {place:8} {time:16}{arrow}{next}")
}
