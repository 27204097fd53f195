//! Puts `SELECT *` before a query such as `FROM t WHERE x > 1`. sqlparser ends one that has no `SELECT` at its tables.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// How far the query within one pair of brackets has come.
#[derive(Clone, Copy)]
enum Progress {
    Start,
    /// Past the `FROM` at this place, and no `SELECT`.
    From(usize),
    Selected,
}

pub(super) fn complete(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut outer, mut progress, mut lacks_select) =
        (Vec::new(), Progress::Start, vec![false; tokens.len()]);
    for (at, TokenWithSpan { token, .. }) in tokens.iter().enumerate() {
        progress = match token {
            Token::LParen => {
                outer.push(progress);
                Progress::Start
            }
            Token::RParen => outer.pop().unwrap_or(progress),
            Token::Word(word) => match (word.keyword, progress) {
                (Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT, _) => Progress::Start,
                (Keyword::SELECT, _) => Progress::Selected,
                (Keyword::FROM, Progress::Start) => Progress::From(at),
                (Keyword::WHERE | Keyword::GROUP | Keyword::QUALIFY, Progress::From(from)) => {
                    lacks_select[from] = true;
                    Progress::Selected
                }
                _ => progress,
            },
            _ => progress,
        };
    }
    let mut completed = Vec::with_capacity(tokens.len());
    for (token, lacks_select) in tokens.into_iter().zip(lacks_select) {
        if lacks_select {
            completed.extend(
                [Token::make_keyword("SELECT"), Token::Mul]
                    .map(|added| TokenWithSpan::new(added, token.span)),
            );
        }
        completed.push(token);
    }
    completed
}
