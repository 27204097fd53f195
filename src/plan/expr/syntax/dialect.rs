//! Narrows sqlparser to the part of SQL that expressions use, and bounds the trees that it builds.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, Expr, InTarget, UnaryOperator};
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Word};

use crate::plan::expr::excerpt;
use crate::spelling;

pub(crate) const MAX_DEPTH: usize = 64;

/// sqlparser takes about 700 bytes for each item of a list.
const MAX_COMMAS: usize = 50_000;
const MAX_TEXT: usize = 1 << 20;

/// Every other word can be a name, so that fields may be called `user`, `position` or `interval`.
const KEYWORDS: &[Keyword] = {
    use Keyword::*;
    &[
        AND, AS, ASC, BETWEEN, CASE, CAST, DATE, DESC, DISTINCT, ELSE, END, ESCAPE, FALSE, ILIKE, IN, IS,
        LIKE, NOT, NULL, OR, THEN, TRUE, TRY_CAST, WHEN,
    ]
};

/// Keywords that sqlparser takes for names wherever a name can stand.
const UNRESERVED: &str = "at both by div double filter first float for from group last leading nulls order precision \
    regexp rlike similar to time timestamp trailing unknown where within zone century day days decade hour hours microsecond microseconds \
    millennium millisecond milliseconds minute minutes month months quarter second seconds week weeks year years";

/// Whether `word` keeps its meaning in SQL when `next` follows it.
fn is_keyword(word: &Word, next: &Token) -> bool {
    use Keyword::{EXTRACT, INTERVAL, POSITION, SUBSTRING, TRIM};
    match word.keyword {
        EXTRACT | POSITION | SUBSTRING | TRIM => *next == Token::LParen,
        Keyword::ARRAY | Keyword::MAP | Keyword::STRUCT => Brackets::follow(word.keyword, next),
        INTERVAL => matches!(next, Token::LParen | Token::Number(..) | Token::SingleQuotedString(_)),
        other => {
            KEYWORDS.contains(&other) || UNRESERVED.split(' ').any(|it| it.eq_ignore_ascii_case(&word.value))
        }
    }
}

/// Refuses a text whose tree would not fit in the memory bound, before any of it is built.
pub(crate) fn check_size(text: &str, max_commas: usize) -> Result<(), String> {
    let cure = "put a long list in a file, and join with it";
    if text.len() > MAX_TEXT {
        return Err(format!("the text is longer than {} MiB; {cure}", MAX_TEXT >> 20));
    }
    if bytecount::count(text.as_bytes(), b',') > max_commas {
        return Err(format!("the text has more than {} commas; {cure}", spelling::number(max_commas as u64)));
    }
    Ok(())
}

#[derive(Debug)]
pub(crate) struct Expressions;

/// A parser at the start of `text`.
pub(crate) fn parser(text: &str) -> Result<Parser<'static>, String> {
    check_size(text, MAX_COMMAS)?;
    let mut tokens =
        Tokenizer::new(&Expressions, text).tokenize_with_location().map_err(|e| explain(e.into()))?;
    let mut brackets = Brackets::default();
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    let mut rest = &mut tokens[..];
    while let Some(TokenWithSpan { token, .. }) = rest.split_off_first_mut() {
        let next = rest.first().map_or(&Token::EOF, |next| &next.token);
        if brackets.pass(token, next) > MAX_DEPTH {
            return Err(too_deep());
        }
        match token {
            Token::Word(word) if !is_keyword(word, next) => word.keyword = Keyword::NoKeyword,
            token => check_token(token)?,
        }
    }
    // A level may take two steps of recursion: one for its operator, one for its brackets.
    Ok(Parser::new(&Expressions).with_recursion_limit(2 * MAX_DEPTH + 8).with_tokens_with_locations(tokens))
}

/// Follows how deep the tokens of a text are nested.
#[derive(Default)]
pub(crate) struct Brackets {
    open: usize,
    /// How many pairs stand in a row, as in `INT[][]`, of which sqlparser makes a level each.
    in_a_row: usize,
}

impl Brackets {
    /// The depth after `token`.
    pub fn pass(&mut self, token: &Token, next: &Token) -> usize {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => self.open += 1,
            Token::RParen | Token::RBracket | Token::RBrace => {
                self.open = self.open.saturating_sub(1);
                self.in_a_row = if *next == Token::LBracket { self.in_a_row + 1 } else { 0 };
            }
            _ => {}
        }
        self.open + self.in_a_row
    }

    /// Whether `ARRAY`, `MAP` or `STRUCT` starts a value or a type when `next` follows it, and so is no name.
    pub fn follow(keyword: Keyword, next: &Token) -> bool {
        matches!(
            (keyword, next),
            (Keyword::ARRAY, Token::LBracket)
                | (Keyword::MAP, Token::LBrace)
                | (Keyword::MAP | Keyword::STRUCT, Token::LParen)
        )
    }
}

pub(crate) fn check_token(token: &Token) -> Result<(), String> {
    use Token::*;
    let cure = match token {
        Word(_) | Number(_, false) | SingleQuotedString(_) | Placeholder(_) => return Ok(()),
        Eq | DoubleEq | Neq | Lt | LtEq | Gt | GtEq | Comma | Period | DoubleColon => return Ok(()),
        Plus | Minus | Mul | Div | DuckIntDiv | Mod | StringConcat | Arrow | LongArrow => return Ok(()),
        Ampersand | Pipe | ShiftLeft | ShiftRight | Caret | Spaceship => return Ok(()),
        Tilde | TildeAsterisk | ExclamationMarkTilde | ExclamationMarkTildeAsterisk => return Ok(()),
        LParen | RParen | LBracket | RBracket | LBrace | RBrace | Colon | Assignment => return Ok(()),
        Overlap => "; write AND",
        ExclamationMark => "; write NOT",
        Char('‘' | '’' | '“' | '”') => "; use straight quotes: 'text' and \"name\"",
        _ => "",
    };
    Err(format!("unexpected `{}`{cure}", excerpt(&token.to_string())))
}

/// Whether `name` means itself without double quotes.
pub(crate) fn is_plain_name(name: &str) -> bool {
    let keyword =
        matches!(Token::make_word(name, None), Token::Word(word) if KEYWORDS.contains(&word.keyword));
    name.starts_with(|first| Expressions.is_identifier_start(first))
        && name.chars().all(|it| Expressions.is_identifier_part(it))
        && (!keyword || name.eq_ignore_ascii_case("date"))
}

pub(crate) fn too_deep() -> String {
    format!("the expression is more than {MAX_DEPTH} levels deep")
}

pub(crate) fn explain(error: ParserError) -> String {
    let (ParserError::TokenizerError(message) | ParserError::ParserError(message)) = error else {
        return too_deep();
    };
    // The place is within the expression, and would be mistaken for one in the config file.
    let message = message.rsplit_once(" at Line: ").map_or(&*message, |(message, _)| message);
    // sqlparser knows these words for operators of other dialects, and then prints its token for debugging.
    if let Some(token) = message.strip_prefix("No infix parser for token") {
        let word = token.split('"').nth(1).unwrap_or("this").to_uppercase();
        let cure = match &*word {
            "GLOB" => "; write LIKE, or regexp_matches(text, 'pattern')",
            _ => "",
        };
        return format!("the operator {word} is not supported{cure}");
    }
    let (expected, found) = message.split_once(", found: ").unwrap_or((message, ""));
    let expected = expected.replacen("Expected:", "expected", 1).replacen("Unterminated", "unterminated", 1);
    match found {
        "" => expected,
        "EOF" => format!("{expected} at the end"),
        found => format!("{expected}, found `{}`", excerpt(found)),
    }
}

impl Dialect for Expressions {
    /// sqlparser reads `//` for no other.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_dictionary_syntax(&self) -> bool {
        true
    }

    fn support_map_literal_syntax(&self) -> bool {
        true
    }

    fn supports_array_typedef_with_brackets(&self) -> bool {
        true
    }

    fn supports_map_typedef_with_parentheses(&self) -> bool {
        true
    }

    fn supports_named_fn_args_with_assignment_operator(&self) -> bool {
        true
    }

    fn supports_comma_separated_trim(&self) -> bool {
        true
    }

    fn supports_bitwise_shift_operators(&self) -> bool {
        true
    }

    fn allow_extract_custom(&self) -> bool {
        true
    }

    fn allow_extract_single_quotes(&self) -> bool {
        true
    }

    fn is_identifier_start(&self, first: char) -> bool {
        first.is_alphabetic() || first == '_'
    }

    fn is_identifier_part(&self, part: char) -> bool {
        part.is_alphanumeric() || part == '_'
    }

    /// A mistake after one of these is reported, where sqlparser would try the word again as a name.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        matches!(keyword, Keyword::CASE | Keyword::CAST | Keyword::TRY_CAST | Keyword::NOT)
    }

    /// As in DuckDB, `-2 ^ 2` takes the sign first, and `~5 + 1` adds first.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let (op, precedence) = match parser.peek_token_ref().token {
            Token::Minus => (UnaryOperator::Minus, self.prec_value(Precedence::MulDivModOp) + 1),
            Token::Tilde => (UnaryOperator::BitwiseNot, self.prec_value(Precedence::PlusMinus) - 1),
            _ => return None,
        };
        parser.advance_token();
        Some(parser.parse_subexpr(precedence).map(|operand| Expr::UnaryOp { op, expr: Box::new(operand) }))
    }

    /// As in PostgreSQL and DuckDB, `'n' || n + 1` adds first, the operators on bits are the peers of `||`, and `^` is
    /// above `*`.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        use Token::{Ampersand, Caret, Pipe, ShiftLeft, ShiftRight, StringConcat};
        match parser.peek_token_ref().token {
            StringConcat | Ampersand | Pipe | ShiftLeft | ShiftRight => {
                Some(Ok(self.prec_value(Precedence::PlusMinus) - 1))
            }
            Caret => Some(Ok(self.prec_value(Precedence::MulDivModOp) + 1)),
            _ => None,
        }
    }

    /// sqlparser builds `a + b + ...` in a loop, which its recursion limit does not see, into a tree that is
    /// dropped by recursion. So a long chain is refused, or kept flat if its grouping does not matter.
    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        if std::iter::successors(Some(left), |expr| first_operand(expr)).nth(2 * MAX_DEPTH).is_some() {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        if parser.parse_keyword(Keyword::DIV) {
            let (left, op) = (Box::new(left.clone()), BinaryOperator::MyIntegerDivide);
            return Some(parser.parse_subexpr(precedence).map(|right| Expr::BinaryOp {
                left,
                op,
                right: right.into(),
            }));
        }
        if let Some(negated) = take_in_before_list(parser) {
            let target = parser.parse_subexpr(precedence).map(|list| InTarget::Unnest(Box::new(list)));
            return Some(target.map(|target| Expr::In {
                expr: Box::new(left.clone()),
                target,
                negated,
                global: false,
            }));
        }
        let op = chaining(parser)?;
        let mut rest = Vec::new();
        while chaining(parser).as_ref() == Some(&op) {
            parser.advance_token();
            match parser.parse_subexpr(precedence) {
                Ok(operand) => rest.push(operand),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(Expr::BinaryOp { left: Box::new(left.clone()), op, right: Box::new(Expr::Tuple(rest)) }))
    }
}

/// Takes the operator of `x [NOT] IN list`, whose right side has no brackets of its own, and tells whether it has `NOT`.
fn take_in_before_list(parser: &mut Parser) -> Option<bool> {
    let is = |at: usize, keyword| matches!(&parser.peek_nth_token_ref(at).token, Token::Word(word) if word.keyword == keyword);
    let at = usize::from(is(0, Keyword::NOT));
    (is(at, Keyword::IN)
        && parser.peek_nth_token_ref(at + 1).token != Token::LParen
        && !is(at + 1, Keyword::UNNEST))
    .then_some(())?;
    (0..=at).for_each(|_| parser.advance_token());
    Some(at == 1)
}

/// The next operator, if it is one whose right side is given as a tuple of all the further operands.
fn chaining(parser: &Parser) -> Option<BinaryOperator> {
    match &parser.peek_token_ref().token {
        Token::Word(word) if word.keyword == Keyword::AND => Some(BinaryOperator::And),
        Token::Word(word) if word.keyword == Keyword::OR => Some(BinaryOperator::Or),
        Token::StringConcat => Some(BinaryOperator::StringConcat),
        _ => None,
    }
}

/// Every form that an infix or postfix operator can make from the tokens above, with the keywords of whole queries.
fn first_operand(expr: &Expr) -> Option<&Expr> {
    use Expr::*;
    match expr {
        BinaryOp { left: expr, .. } | AnyOp { left: expr, .. } | AllOp { left: expr, .. } => Some(expr),
        In { expr, .. } | Between { expr, .. } | Cast { expr, .. } => Some(expr),
        Like { expr, .. } | ILike { expr, .. } | IsNull(expr) | IsNotNull(expr) => Some(expr),
        IsTrue(expr) | IsNotTrue(expr) | IsFalse(expr) | IsNotFalse(expr) => Some(expr),
        IsUnknown(expr) | IsNotUnknown(expr) | AtTimeZone { timestamp: expr, .. } => Some(expr),
        IsDistinctFrom(expr, _) | IsNotDistinctFrom(expr, _) => Some(expr),
        SimilarTo { expr, .. } | RLike { expr, .. } | Collate { expr, .. } => Some(expr),
        IsJson { expr, .. } | IsNormalized { expr, .. } => Some(expr),
        JsonAccess { value: expr, .. } => Some(expr),
        MemberOf(member) => Some(&member.value),
        _ => None,
    }
}
