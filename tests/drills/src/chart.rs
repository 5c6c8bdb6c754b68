//! Line charts over a drill's time, as SVG for the docs.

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
    unit: String,
    lines: Vec<(String, Vec<(f64, f64)>)>,
    phases: Vec<Phase>,
}

impl Chart {
    pub fn new(title: &str, unit: &str) -> Self {
        Self { title: title.into(), unit: unit.into(), lines: Vec::new(), phases: Vec::new() }
    }

    /// Adds a line of (seconds, value), such as [`Samples::over_time`] gives.
    pub fn line(&mut self, name: &str, mut points: Vec<(f64, f64)>) {
        points.retain(|(_, value)| value.is_finite());
        self.lines.push((name.into(), points));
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
        let points = || self.lines.iter().flat_map(|(_, points)| points);
        let last_phase = self.phases.last().map_or(0.0, |phase| phase.end);
        let end = points().map(|point| point.0).fold(last_phase, f64::max);
        // The headroom is for the phases' names.
        let top = 1.15 * points().map(|point| point.1).fold(1.0, f64::max);

        let page = SVGBackend::with_string(svg, (800, 400)).into_drawing_area();
        page.fill(&WHITE)?;
        let (plot, legend) = page.split_vertically(370);
        let mut chart = ChartBuilder::on(&plot)
            .caption(&self.title, (FONT, 22))
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(56)
            .build_cartesian_2d(0.0..end, 0.0..top)?;
        for (index, phase) in self.phases.iter().enumerate() {
            let shade = BLACK.mix(0.06 * (index % 2) as f64).filled();
            let corner = (phase.start, top);
            chart.draw_series([Rectangle::new([corner, (phase.end, 0.0)], shade)])?;
            chart.draw_series([EmptyElement::at(corner) + Text::new(phase.name, (8, 8), (FONT, 16))])?;
        }
        let plain = |value: &f64| format!("{}", (value * 1e3).round() / 1e3);
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style((FONT, 16))
            .x_label_formatter(&plain)
            .y_label_formatter(&plain)
            .x_desc("Seconds")
            .y_desc(&self.unit)
            .draw()?;

        let mut others = OTHERS.into_iter().cycle();
        let mut blue = Some(SEAWALL);
        let mut left = 68;
        for (name, points) in &self.lines {
            let colour = blue.take_if(|_| name.starts_with("Seawall")).or_else(|| others.next());
            let stroke = colour.unwrap_or(BLACK).stroke_width(2);
            chart.draw_series(LineSeries::new(points.iter().copied(), stroke))?;
            legend.draw(&PathElement::new([(left, 10), (left + 20, 10)], stroke))?;
            legend.draw(&Text::new(name.as_str(), (left + 26, 5), (FONT, 16)))?;
            left += 50 + 7 * name.len() as i32;
        }
        Ok(page.present()?)
    }
}
