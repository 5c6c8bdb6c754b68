//! Aligned, coloured rows that fit a width.

use crate::terminal::{Colour, Painter, printable};

/// A run of text in one colour.
pub type Span = (Colour, String);

/// One cell for each column. The last column may have several spans.
pub type Row = Vec<Span>;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// Pads the rows' leading cells into columns, under a row of headings.
pub fn layout(columns: &[(&str, Align)], rows: Vec<Row>) -> Vec<Row> {
    let headings = columns.iter().map(|(heading, _)| (Colour::Faint, heading.to_string())).collect();
    let mut rows: Vec<Row> = std::iter::once(headings).chain(rows).collect();
    for (index, (_, align)) in columns.iter().enumerate().take(columns.len() - 1) {
        let width =
            rows.iter().filter_map(|row| row.get(index)).map(|(_, text)| text.chars().count()).max().unwrap_or(0);
        for (_, text) in rows.iter_mut().filter_map(|row| row.get_mut(index)) {
            *text = match align {
                Align::Left => format!("{text:<width$}"),
                Align::Right => format!("{text:>width$}"),
            };
        }
    }
    rows
}

/// Joins a row's spans, and cuts it short with an ellipsis.
pub fn paint(row: &Row, width: usize, painter: Painter) -> String {
    let (mut line, mut room) = (String::new(), width);
    for (index, (colour, text)) in row.iter().enumerate() {
        let text = format!("{}{}", if index == 0 { "" } else { "  " }, printable(text));
        let length = text.chars().count();
        if length + usize::from(index + 1 < row.len()) > room {
            let kept: String = text.chars().take(room.saturating_sub(1)).collect();
            return line + &painter.paint(*colour, &format!("{kept}…"));
        }
        room -= length;
        line += &painter.paint(*colour, &text);
    }
    line.trim_end().into()
}
