//! Streams the lines of a catalog or a log.

use super::CatalogError;
use super::line::{Line, parse_line};
use crate::limits::LINE_BYTES;
use crate::units::size_text;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

pub(crate) fn open(path: &Path) -> Result<File, CatalogError> {
    File::open(path).map_err(|error| CatalogError::in_file(path, error))
}

/// Gives `visit` each line that is not blank, with its number. An error of `visit` ends the reading, and gains the place.
pub(crate) fn for_each_line(
    path: &Path,
    content: impl Read,
    mut visit: impl FnMut(u64, Result<Line, CatalogError>) -> Result<(), CatalogError>,
) -> Result<(), CatalogError> {
    let unreadable = |error| CatalogError::in_file(path, error);
    let mut reader = BufReader::with_capacity(1 << 16, content);
    let mut buffer = Vec::new();
    for number in 1.. {
        buffer.clear();
        let limit = LINE_BYTES as u64 + 1;
        let outcome = match reader.by_ref().take(limit).read_until(b'\n', &mut buffer).map_err(unreadable)? {
            0 => break,
            length if length > LINE_BYTES => {
                Err(CatalogError::new(format_args!("the line is over the limit of {}", size_text(LINE_BYTES as u64))))
            }
            // Any line may have a byte order mark, since logs get joined with `cat`.
            _ => match super::without_bom(&buffer).trim_ascii_end() {
                [] => Ok(()),
                text => visit(number, parse_line(text)),
            },
        };
        outcome.map_err(|error| error.at(format_args!("{}:{number}", path.display())))?;
    }
    Ok(())
}
