//! Line charts over a drill's time, as SVG for the docs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use plotters::coord::Shift;
use plotters::prelude::*;
use seawall_harness::{Error, repository};

use crate::Samples;
use crate::load::Phase;

const FONT: &str = "sans-serif";
/// Okabe and Ito's palette, which colour-blind readers can tell apart. Seawall is always blue.
const SEAWALL: RGBColor = RGBColor(0, 114, 178);
const OTHERS: [RGBColor; 4] =
    [RGBColor(213, 94, 0), RGBColor(230, 159, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

pub struct Chart {
    title: String,
    panels: Vec<Panel>,
    phases: Vec<Phase>,
}

struct Panel {
    unit: String,
    lines: Vec<(String, Vec<(f64, f64)>)>,
}

impl Chart {
    pub fn new(title: &str, unit: &str) -> Self {
        let mut chart = Self { title: title.into(), panels: Vec::new(), phases: Vec::new() };
        chart.panel(unit);
        chart
    }

    /// Starts another plot below, for the lines that follow. Lines of one name share a colour.
    pub fn panel(&mut self, unit: &str) {
        self.panels.push(Panel { unit: unit.into(), lines: Vec::new() });
    }

    /// Adds a line of (seconds, value), such as [`Samples::over_time`] gives.
    pub fn line(&mut self, name: &str, mut points: Vec<(f64, f64)>) {
        points.retain(|(_, value)| value.is_finite());
        self.panels.last_mut().expect("a panel").lines.push((name.into(), points));
    }

    /// Names the phases of this run, and shades every other one.
    pub fn phases(&mut self, run: &Samples) {
        self.phases.clone_from(&run.phases);
    }

    /// Writes `docs/charts/<name>.svg`.
    pub fn save(&self, name: &str) {
        let file = format!("docs/charts/{name}.svg");
        let path = repository().join(&file);
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing the chart");
        std::fs::create_dir_all(path.parent().expect("a folder")).expect("creating docs/charts");
        std::fs::write(path, svg).expect("writing the chart");
        println!("Chart: {file}\n");
    }

    fn draw(&self, svg: &mut String) -> Result<(), Error> {
        let panel_height = if self.panels.len() == 1 { 330 } else { 240 };
        let plots_height = panel_height * self.panels.len() as u32;
        let page = SVGBackend::with_string(svg, (800, plots_height + 70)).into_drawing_area();
        page.fill(&WHITE)?;
        let (plots, legend) = page.split_vertically(plots_height + 40);
        let plots = plots.margin(10, 0, 0, 0).titled(&self.title, (FONT, 22))?;

        let mut others = OTHERS.into_iter().cycle();
        let mut blue = Some(SEAWALL.stroke_width(3));
        let mut strokes = HashMap::new();
        let mut left = 68;
        for (name, _) in self.panels.iter().flat_map(|panel| &panel.lines) {
            if let Entry::Vacant(entry) = strokes.entry(name.as_str()) {
                let other = || others.next().unwrap_or(BLACK).stroke_width(2);
                let stroke = *entry.insert(blue.take_if(|_| name.starts_with("Seawall")).unwrap_or_else(other));
                legend.draw(&PathElement::new([(left, 16), (left + 20, 16)], stroke))?;
                legend.draw(&Text::new(name.as_str(), (left + 26, 11), (FONT, 16)))?;
                left += 50 + 7 * name.len() as i32;
            }
        }
        for (panel, area) in self.panels.iter().zip(plots.split_evenly((self.panels.len(), 1))) {
            self.draw_panel(panel, &area, &strokes)?;
        }
        Ok(page.present()?)
    }

    fn draw_panel(
        &self,
        panel: &Panel,
        area: &DrawingArea<SVGBackend<'_>, Shift>,
        strokes: &HashMap<&str, ShapeStyle>,
    ) -> Result<(), Error> {
        let points = || panel.lines.iter().flat_map(|(_, points)| points);
        let last_phase = self.phases.last().map_or(0.0, |phase| phase.end);
        let end = points().map(|point| point.0).fold(last_phase, f64::max);
        // The headroom is for the phases' names, and the room below keeps a line at zero off the axis.
        let top = 1.18 * points().map(|point| point.1).fold(1.0, f64::max);
        let bottom = -0.03 * top;

        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .margin_bottom(0)
            .x_label_area_size(40)
            .y_label_area_size(56)
            .build_cartesian_2d(0.0..end, bottom..top)?;
        for (index, phase) in self.phases.iter().enumerate() {
            let shade = BLACK.mix(0.06 * (index % 2) as f64).filled();
            let corner = (phase.start, top);
            chart.draw_series([Rectangle::new([corner, (phase.end, bottom)], shade)])?;
            chart.draw_series([EmptyElement::at(corner) + Text::new(phase.name, (8, 6), (FONT, 16))])?;
        }
        let plain = |value: &f64| format!("{}", (value * 1e3).round() / 1e3 + 0.0);
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .y_labels(7)
            .bold_line_style(BLACK.mix(0.1))
            .label_style((FONT, 16))
            .x_label_formatter(&plain)
            .y_label_formatter(&plain)
            .x_desc("Seconds")
            .y_desc(&panel.unit)
            .draw()?;
        for (name, points) in &panel.lines {
            chart.draw_series(LineSeries::new(points.iter().copied(), strokes[name.as_str()]))?;
        }
        Ok(())
    }
}
