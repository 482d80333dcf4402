//! A report for other readers than gradvet: JUnit XML for a CI, and a web page for people.

mod heat_map;
mod html;
mod junit;

/// `text` with its control characters spelled out, so that what a library or a file says cannot
/// steer a terminal or break XML. Line ends stay.
pub fn printable(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => plain.push(c),
            '\u{fffe}' | '\u{ffff}' => plain.extend(c.escape_default()),
            _ if c.is_control() => plain.extend(c.escape_default()),
            _ => plain.push(c),
        }
    }
    plain
}
