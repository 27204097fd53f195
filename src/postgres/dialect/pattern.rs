//! Replaces tokens that match a pattern. Patterns and templates are written as SQL, with holes:
//!
//! | Hole | Matches |
//! |---|---|
//! | `$1` to `$4` | In brackets, all up to the next comma |
//! | `$5`, `$6` | An operand: a name, a value, a call or a bracket, and any casts of it |
//! | `$9` | In brackets, all the rest, which may be nothing |
//! | `{name}` | Only in a template: what the caller has by that name |

use tokio_postgres::error::SqlState;

use crate::postgres::refusal::{Refusal, Refused};
use crate::postgres::tokens::{self, Kind, Token};

/// Templates that use a hole twice could otherwise double a query for each of its levels.
const MOST_COPIED: usize = 200_000;
/// A longer chain of names or casts is no operand.
const LONGEST_OPERAND: usize = 12;
/// A bracket after one of these is not its arguments.
const KEYWORDS: &str =
    "select where and or not on when then else case in by having as from join like distinct between";

pub(super) struct Rule {
    pattern: Vec<Token>,
    template: Vec<Token>,
}

pub(super) struct Rewriter<'a> {
    pub rules: Vec<&'a Rule>,
    pub named: &'a dyn Fn(&str) -> Refused<String>,
    pub copied: usize,
}

type Captures<'a> = [&'a [Token]; 10];

fn hole(token: &Token) -> Option<usize> {
    token.text.strip_prefix('$').filter(|_| token.kind == Kind::Word)?.parse().ok()
}

impl Rule {
    pub fn new((pattern, template): &(&str, &str)) -> Self {
        let read = |text| tokens::read(text).expect("a rule is made of tokens");
        Self { pattern: read(pattern), template: read(template) }
    }

    /// Whether it replaces this word, alone or with arguments.
    pub fn replaces(&self, word: &Token) -> bool {
        word.is(&self.pattern[0].text) && self.pattern[1..].iter().all(|token| token.kind == Kind::Group)
    }
}

impl Rewriter<'_> {
    /// Each rule in turn, and what is in brackets first.
    pub fn rewrite(&mut self, tokens: &mut Vec<Token>) -> Refused<()> {
        tokens.iter_mut().try_for_each(|token| self.rewrite(&mut token.inner))?;
        for place in 0..self.rules.len() {
            if !tokens.is_empty() {
                self.apply(self.rules[place], tokens)?;
            }
        }
        Ok(())
    }

    fn apply(&mut self, rule: &Rule, tokens: &mut Vec<Token>) -> Refused<()> {
        let (mut done, mut kept, mut at) = (Vec::new(), 0, 0);
        while at < tokens.len() {
            // A name after a dot or `AS` is the user's own.
            let is_own =
                at > 0 && (tokens[at - 1].is(".") || rule.pattern.len() == 1 && tokens[at - 1].is("as"));
            let mut captures = Captures::default();
            let Some(len) = matches(&rule.pattern, &tokens[at..], &mut captures).filter(|_| !is_own) else {
                at += 1;
                continue;
            };
            done.extend_from_slice(&tokens[kept..at]);
            done.extend(self.fill(&rule.template, &captures, tokens[at].at)?);
            (kept, at) = (at + len, at + len);
            tokens.get_mut(at).into_iter().for_each(|next| next.is_joined = false);
        }
        if kept > 0 {
            done.extend(tokens.drain(kept..));
            *tokens = done;
        }
        Ok(())
    }

    fn fill(&mut self, template: &[Token], captures: &Captures, at: usize) -> Refused<Vec<Token>> {
        let mut filled = Vec::new();
        for token in template {
            let start = filled.len();
            match (hole(token), &token.inner[..]) {
                (Some(number), _) => filled.extend_from_slice(captures[number]),
                (_, [name]) if token.text == "{" => {
                    filled.extend(
                        tokens::read(&(self.named)(&name.text)?)?
                            .into_iter()
                            .map(|token| Token { at, ..token }),
                    );
                }
                _ => filled.push(Token {
                    inner: self.fill(&token.inner, captures, at)?,
                    ..Token::new(token.kind, &token.text, at)
                }),
            }
            filled.get_mut(start).into_iter().for_each(|first| first.is_joined = false);
            tokens::walk(&filled[start..], &mut |_| self.copied += 1);
            if self.copied > MOST_COPIED {
                let message = "the query has too many of PostgreSQL's own functions and casts";
                return Err(Refusal::new(SqlState::STATEMENT_TOO_COMPLEX, message));
            }
        }
        Ok(filled)
    }
}

/// How many of the first `tokens` the pattern matches.
fn matches<'a>(pattern: &[Token], tokens: &'a [Token], captures: &mut Captures<'a>) -> Option<usize> {
    let Some((wanted, after)) = pattern.split_first() else { return Some(0) };
    let go_on =
        |len: usize, captures: &mut Captures<'a>| Some(len + matches(after, &tokens[len..], captures)?);
    let Some(number) = hole(wanted) else {
        let first = tokens.first()?;
        let is_same = match wanted.kind {
            Kind::Group => {
                first.kind == Kind::Group
                    && first.text == wanted.text
                    && matches(&wanted.inner, &first.inner, captures) == Some(first.inner.len())
            }
            Kind::Word | Kind::Symbol => first.is(&wanted.text),
            Kind::Quoted | Kind::Text => first.kind == wanted.kind && first.text == wanted.text,
        };
        return is_same.then(|| go_on(1, captures))?;
    };
    let lengths = match number {
        9 => tokens.len()..=tokens.len(),
        5 | 6 => 1..=operand_len(tokens),
        _ => {
            let len = tokens.iter().position(|token| token.is(",")).unwrap_or(tokens.len());
            len.max(1)..=len
        }
    };
    lengths.rev().find_map(|len| {
        captures[number] = &tokens[..len];
        go_on(len, captures)
    })
}

fn operand_len(tokens: &[Token]) -> usize {
    let Some(first) = tokens.first().filter(|first| first.kind != Kind::Symbol) else { return 0 };
    let goes_on = |pair: &[Token]| {
        let has_arguments =
            pair[1].kind == Kind::Group && (pair[0].kind == Kind::Word || pair[1].text == "[");
        has_arguments || pair.iter().any(|token| token.is(".") || token.is("::"))
    };
    let len = 1 + tokens.windows(2).take(LONGEST_OPERAND).take_while(|pair| goes_on(pair)).count();
    if first.kind == Kind::Word && first.is_any(KEYWORDS) { 0 } else { len }
}
