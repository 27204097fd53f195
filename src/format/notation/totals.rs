//! The signs of a row that sums up those above it, as far as its text shows them.

use crate::format::text::lines::terminated_len;

pub(super) const TOTALS: [&str; 9] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "合计", "总计"];

/// So many lines of remarks may follow a total.
pub(crate) const MOST_REMARKS: usize = 16;

fn columns(row: &[u8]) -> impl Iterator<Item = &[u8]> {
    row.split(|byte| b",;\t|:\x01".contains(byte))
}

/// Whether a column of a row starts with a word for a total.
pub(crate) fn is_labelled(row: &[u8]) -> bool {
    columns(row).any(|column| {
        let start = column.iter().take_while(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).count();
        let goes_on = |next: &u8| next.is_ascii_alphabetic() || !next.is_ascii() || *next == b'_';
        TOTALS.iter().any(|word| {
            column[start..].split_at_checked(word.len()).is_some_and(|(first, rest)| {
                first.eq_ignore_ascii_case(word.as_bytes()) && !rest.first().is_some_and(goes_on)
            })
        })
    })
}

/// Whether a row has nothing in its first column, and no word in the others.
pub(crate) fn is_unlabelled(row: &[u8]) -> bool {
    columns(row).next().is_some_and(|first| first.iter().all(|byte| b" \"".contains(byte)))
        && !row.iter().any(u8::is_ascii_alphabetic)
}

/// Whether a value has digits and no letters, which a remark has not.
pub(crate) fn is_figure(value: &[u8]) -> bool {
    !value.iter().any(u8::is_ascii_alphabetic) && value.iter().any(u8::is_ascii_digit)
}

/// Whether some lines may end in a total, but for remarks. `None` if they are only a few remarks.
pub(crate) fn may_end(mut text: &[u8]) -> Option<bool> {
    for _ in 0..=MOST_REMARKS {
        let last = text.iter().rposition(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())?;
        let row;
        (text, row) = text[..=last].split_at(terminated_len(&text[..last]));
        // A colon parts the label of a total, but also that of a remark such as `Year: 2024`.
        let has_figure = row.split(|byte| b",;\t|\x01".contains(byte)).skip(1).any(is_figure);
        if is_labelled(row) || has_figure {
            return Some(is_labelled(row) || is_unlabelled(row));
        }
    }
    Some(false)
}
