//! What the benchmark and the drills share as commands: choosing by name, and printing a table.

use std::fmt;

/// Whether `name` contains one of the comma-separated words in `$ONLY`, or `$ONLY` is empty.
pub fn is_selected(name: &str) -> bool {
    let only = std::env::var("ONLY").unwrap_or_default();
    only.split(',').any(|word| name.contains(word.trim()))
}

/// Prints as aligned Markdown, ready for the docs. The first column is text, the others figures.
#[derive(Debug)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item: ToString>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.row(headings);
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item: ToString>) {
        let cells: Vec<_> = cells.into_iter().map(|cell| cell.to_string()).collect();
        let columns = self.rows.first().map_or(cells.len(), Vec::len);
        assert_eq!(cells.len(), columns, "{cells:?} does not fit the headings");
        self.rows.push(cells);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let widths = self.rows.iter().map(|row| row[column].chars().count());
            widths.max().unwrap_or(0)
        };
        for (index, row) in self.rows.iter().enumerate() {
            for (column, cell) in row.iter().enumerate() {
                match column {
                    0 => write!(f, "| {cell:<0$} |", width(column))?,
                    _ => write!(f, " {cell:>0$} |", width(column))?,
                }
            }
            if index == 0 {
                write!(f, "\n|{}|", "-".repeat(width(0) + 2))?;
                (1..row.len()).try_for_each(|column| write!(f, "{}:|", "-".repeat(width(column) + 1)))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

/// The nearest-rank percentile, or NaN of no values.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let rank = (values.len() as f64 * percent / 100.0).ceil() as usize;
    values.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_nearest_rank() {
        let of = |percent| percentile((1..=200).rev().map(f64::from), percent);
        assert_eq!([of(0.0), of(50.0), of(99.0), of(100.0)], [1.0, 100.0, 198.0, 200.0]);
        assert!(percentile([], 50.0).is_nan());
    }

    #[test]
    fn a_table_is_aligned_markdown() {
        let mut table = Table::new(["Row", "µs"]);
        table.row(["first", "1.25"]);
        let expected = "| Row   |   µs |\n|-------|-----:|\n| first | 1.25 |\n";
        assert_eq!(table.to_string(), expected);
    }
}
