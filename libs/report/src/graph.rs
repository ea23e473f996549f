//! Places the boxes and arrows of a directed graph, from top to bottom, by `layout-rs`.

use layout::core::base::Orientation::TopToBottom;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

/// The library's own is twice this, which spreads a graph over several screens.
const ROOM_AROUND_BOX: f64 = 30.0;
const MARGIN: f64 = 12.0;

pub type Pair = [f64; 2];

#[derive(Default)]
pub struct Layout {
    /// Left, top, width and height.
    pub view: [f64; 4],
    /// Of each box.
    pub centres: Vec<Pair>,
    /// Of each edge.
    pub curves: Vec<Curve>,
}

/// Both are SVG path data.
#[derive(Clone, Default)]
pub struct Curve {
    pub line: String,
    pub tip: String,
}

/// A box lies below those with a smaller index that it is joined to. There must be one at least.
pub fn lay_out(sizes: &[Pair], edges: &[(usize, usize)]) -> Layout {
    let mut graph = VisualGraph::new(TopToBottom);
    // Its test for cycles tries every path. So it gets no edge from a box before all those into that box.
    graph.dag.set_validate(false);
    let boxes = Vec::from_iter(sizes.iter().map(|&[width, height]| {
        let (shape, size) = (ShapeKind::new_box(""), Point::new(width, height));
        let mut element = Element::create(shape, StyleAttr::simple(), TopToBottom, size);
        let (zero, room) = (Point::zero(), Point::splat(ROOM_AROUND_BOX));
        element.pos = layout::core::geometry::Position::new(zero, size, zero, room);
        graph.add_node(element)
    }));
    let mut order = Vec::from_iter(0..edges.len());
    order.sort_by_key(|&it| edges[it].0.min(edges[it].1));
    for index in order {
        let (from, to) = edges[index];
        let arrow = Arrow::simple_with_properties("", index.to_string());
        match from <= to {
            true => graph.add_edge(arrow, boxes[from], boxes[to]),
            false => graph.add_edge(arrow.reverse(), boxes[to], boxes[from]),
        }
    }
    let mut canvas = Canvas {
        curves: vec![Curve::default(); edges.len()],
        points: Vec::new(),
    };
    graph.do_it(false, false, false, &mut canvas);
    let centres = boxes.iter().map(|&it| graph.pos(it).center());
    let range = |of: fn(&Point) -> f64| {
        let all = canvas.points.iter().map(of);
        let least = all.clone().fold(f64::MAX, f64::min) - MARGIN;
        (least, all.fold(f64::MIN, f64::max) + MARGIN - least)
    };
    let ((left, width), (top, height)) = (range(|it| it.x), range(|it| it.y));
    Layout {
        view: [left, top, width, height],
        centres: centres.map(|it| [it.x, it.y]).collect(),
        curves: canvas.curves,
    }
}

/// Keeps only geometry, since the library's own SVG has no classes or tooltips.
struct Canvas {
    curves: Vec<Curve>,
    /// All that must be in view.
    points: Vec<Point>,
}

fn text(point: Point) -> String {
    format!("{:.0} {:.0}", point.x, point.y)
}

/// A triangle that points from `control` at `end`.
fn tip((end, control): (Point, Point)) -> String {
    let back = control.sub(end);
    let back = back.scale(9.0 / back.length().max(f64::EPSILON));
    let [left, right] = [0.4, -0.4].map(|angle| text(end.add(back.rotate(angle))));
    format!("M{}L{left} {right}z", text(end))
}

impl RenderBackend for Canvas {
    fn draw_rect(
        &mut self,
        corner: Point,
        size: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
        self.points.extend([corner, corner.add(size)]);
    }

    /// Each point of `path` comes with the control point of its curve.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        (is_reversed, _): (bool, bool),
        _: &StyleAttr,
        index: Option<String>,
        _: &str,
    ) {
        let index = index.and_then(|it| it.parse::<usize>().ok());
        let (Some(index), [first, rest @ ..]) = (index, path) else {
            return;
        };
        let mut line = format!("M{}C{}", text(first.0), text(first.1));
        for (number, &(point, control)) in rest.iter().enumerate() {
            let command = if number == 0 { ' ' } else { 'S' };
            line += &format!("{command}{} {}", text(point), text(control));
        }
        let head = match rest.last() {
            Some(&(control, end)) if !is_reversed => (end, control),
            _ => *first,
        };
        self.points.extend(path.iter().flat_map(|it| [it.0, it.1]));
        let tip = tip(head);
        self.curves[index] = Curve { line, tip };
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// They have 2^40 paths.
    #[test]
    fn a_loop_of_forty_diamonds_runs_downwards() {
        let diamonds =
            (0..40).flat_map(|it| [(0, 1), (0, 2), (1, 2)].map(|(a, b)| (2 * it + a, 2 * it + b)));
        let edges = Vec::from_iter([(80, 0), (3, 3)].into_iter().chain(diamonds));
        let layout = lay_out(&[[80.0, 30.0]; 81], &edges);
        assert!(layout.centres.is_sorted_by(|a, b| a[1] + 30.0 < b[1]));
        assert!(layout.curves.iter().all(|it| it.line.starts_with('M')));
    }
}
