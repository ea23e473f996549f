//! Charts of points and lines, drawn by `plotters`.

use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use crate::page::legend;

const SIZE: (u32, u32) = (560, 300);

/// The class that has it in `style.css`, and its value there.
#[derive(Clone, Copy)]
pub struct Colour(pub &'static str, RGBColor);

impl Colour {
    pub const BLUE: Self = Self("blue", RGBColor(0x3b, 0x75, 0xc4));
    pub const GREEN: Self = Self("green", RGBColor(0x2e, 0x9e, 0x5b));
    pub const ORANGE: Self = Self("orange", RGBColor(0xe8, 0x86, 0x2a));
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// With this radius.
    Dots(u32),
    /// Each height holds up to the next point.
    Stairs,
}

pub struct Series<'a> {
    pub name: &'a str,
    pub colour: Colour,
    pub shape: Shape,
    pub points: Vec<(f64, f64)>,
}

#[derive(Clone, Copy)]
pub struct Axis<'a> {
    pub title: &'a str,
    pub label: fn(&f64) -> String,
}

impl<'a> Axis<'a> {
    /// Only its whole numbers get labels.
    pub const fn whole(title: &'a str) -> Self {
        let label = whole;
        Self { title, label }
    }
}

fn whole(value: &f64) -> String {
    match value.fract() == 0.0 && *value >= 0.0 {
        true => crate::page::grouped(*value as u64),
        false => String::new(),
    }
}

/// With its legend. Heights that differ widely get a logarithmic scale. Nothing if there are no points.
pub fn chart(x: Axis, y: Axis, series: &[Series]) -> Markup {
    let points = series.iter().flat_map(|it| &it.points);
    let Some((across, up)) = span(points.clone().map(|it| it.0)).zip(span(points.map(|it| it.1)))
    else {
        return html! {};
    };
    let mut svg = String::new();
    let drawn = if up.start > 0.0 && up.end > 15.0 * up.start {
        let title = &format!("{}, logarithmic", y.title);
        // Only the powers of ten get labels.
        let [least, most] =
            [up.start.log10().floor(), up.end.log10().ceil()].map(|it| 10_f64.powf(it));
        let up = (0.9 * least..1.1 * most).log_scale();
        draw(
            &mut svg,
            (x, padded(across)),
            (Axis { title, ..y }, up),
            series,
        )
    } else {
        draw(&mut svg, (x, padded(across)), (y, padded(up)), series)
    };
    let shown = series.iter().filter(|it| !it.points.is_empty());
    html! {
        @match drawn {
            // Inside HTML it needs no namespace, whose name would look like a link.
            Ok(()) => (PreEscaped(svg.replacen(r#" xmlns="http://www.w3.org/2000/svg""#, "", 1))),
            Err(cause) => p.alert { "This chart cannot be drawn: " (cause.to_string()) },
        }
        (legend(shown.map(|it| (it.colour.0, it.name))))
    }
}

fn span(values: impl Iterator<Item = f64> + Clone) -> Option<Range<f64>> {
    Some(values.clone().reduce(f64::min)?..values.reduce(f64::max)?)
}

fn padded(Range { start, end }: Range<f64>) -> Range<f64> {
    let margin = match end - start {
        0.0 => (0.02 * end.abs()).max(1.0),
        length => (0.04 * length).max(1e-9 * end.abs()),
    };
    start - margin..end + margin
}

fn draw<Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>>(
    svg: &mut String,
    (x, across): (Axis, Range<f64>),
    (y, up): (Axis, Y),
    series: &[Series],
) -> Result<(), Box<dyn std::error::Error>> {
    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin(8)
        .margin_right(24)
        .x_label_area_size(40)
        .y_label_area_size(84)
        .build_cartesian_2d(across, up)?;
    let ink = RGBColor(0x4a, 0x55, 0x63);
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(RGBColor(0xe9, 0xec, 0xf1))
        .axis_style(RGBColor(0x9a, 0xa4, 0xb1))
        .label_style(("sans-serif", 14).into_font().color(&ink))
        .x_labels(7)
        .y_labels(7)
        .x_desc(x.title)
        .y_desc(y.title)
        .x_label_formatter(&x.label)
        .y_label_formatter(&y.label)
        .draw()?;
    for Series {
        colour: Colour(_, colour),
        shape,
        points,
        ..
    } in series
    {
        match *shape {
            Shape::Stairs => {
                let stairs = points.array_windows().map(|[a, b]| [*a, (b.0, a.1), *b]);
                let path =
                    PathElement::new(Vec::from_iter(stairs.flatten()), colour.stroke_width(2));
                chart.draw_series([path])?
            }
            Shape::Dots(radius) => chart.draw_series(
                points
                    .iter()
                    .map(|&it| Circle::new(it, radius, colour.filled())),
            )?,
        };
    }
    Ok(area.present()?)
}
