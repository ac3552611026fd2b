//! A catalog record, built at compile time: its fields, each ended by a NUL.

/// The length of the record with these fields.
pub const fn encoded_len(fields: &[&str; 9]) -> usize {
    let (mut len, mut index) = (0, 0);
    while index < fields.len() {
        len += fields[index].len() + 1;
        index += 1;
    }
    len
}

/// The record with these fields. A NUL inside one would shift every record after it, so it stops the build.
pub const fn encode<const LEN: usize>(fields: &[&str; 9]) -> [u8; LEN] {
    let mut record = [0; LEN];
    let (mut end, mut index) = (0, 0);
    while index < fields.len() {
        let mut field = fields[index].as_bytes();
        while let [byte, rest @ ..] = field {
            assert!(*byte != 0, "an assertion's message cannot contain a NUL");
            record[end] = *byte;
            end += 1;
            field = rest;
        }
        end += 1;
        index += 1;
    }
    record
}
