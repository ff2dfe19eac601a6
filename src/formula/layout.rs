//! Finds the blocks among a formula's tokens, and turns Python's colons and indentation into braces.
//!
//! `for`, `while` and `elif` are keywords only in front of a block, so they stay usable as names. A block starts at
//! `{`, or at a `:` that belongs to no `?`.

use super::TextSpan;
use super::lex::FormulaToken::{self, End, Header, Symbol};
use crate::base::error::Result;

type Tokens = Vec<(FormulaToken, TextSpan)>;

const HEADERS: [&str; 5] = ["for", "while", "if", "elif", "else"];
/// Stands for a colon that starts a block, until that becomes a brace.
const BLOCK_COLON: &str = "block";
const TAB_COLUMNS: usize = 8;

/// A block that has not ended yet.
#[derive(Clone, Copy)]
enum OpenBlock {
    Braced(TextSpan),
    /// It follows a colon, and has no token so far. The number is the indentation of its header.
    Empty(Option<usize>),
    /// It follows a colon on the same line, and ends with that line.
    Inline(Option<usize>),
    Indented {
        header: Option<usize>,
        body: usize,
    },
}

/// Returns the tokens with a `Header` at the start of each block's first line, and with each block in braces.
pub fn with_blocks(text: &str, mut tokens: Tokens) -> Result<Tokens> {
    let indents = indents(text, &tokens);
    mark_headers(text, &mut tokens, &indents)?;
    let (mut out, mut blocks) = (Tokens::new(), Vec::new());
    // The first line's indentation is unknown, because settings lose the spaces around their values.
    let (mut line_indent, mut header_indent) = (None, None);
    for ((token, span), indent) in tokens.into_iter().zip(indents) {
        let here = TextSpan { start: span.start, end: span.start };
        line_indent = indent.or(line_indent);
        if let Some(block @ &mut OpenBlock::Empty(header)) = blocks.last_mut() {
            *block = match indent {
                None if token != End => OpenBlock::Inline(header),
                Some(body) if body > header.unwrap_or(0) => OpenBlock::Indented { header, body },
                _ => return Err(span.error(text, "a block is missing; indent the lines that follow a `:`")),
            };
        } else if matches!(token, Symbol("}") | End) {
            while blocks.pop_if(|block| !matches!(block, OpenBlock::Braced(_))).is_some() {
                out.push((Symbol("}"), here));
            }
        } else if let (Some(indent), Some((last, _))) = (indent, out.last()) {
            let starts_statement = matches!(token, Header(_) | Symbol(";")) || is_boundary(last);
            if starts_statement || last.ends_value() {
                let count = end_blocks(&mut blocks, indent, starts_statement).ok_or_else(|| {
                    here.error(text, "this line's indentation matches no block; line it up with its neighbours")
                })?;
                out.extend(vec![(Symbol("}"), here); count]);
            }
        }
        match token {
            Header(_) => {
                header_indent = line_indent;
                out.push((Symbol(";"), here));
            }
            Symbol(BLOCK_COLON) => blocks.push(OpenBlock::Empty(header_indent)),
            Symbol("{") => blocks.push(OpenBlock::Braced(span)),
            Symbol("}") if blocks.pop().is_none() => {
                return Err(span.error(text, "this brace closes nothing; remove it"));
            }
            _ => {}
        }
        out.push((if token == Symbol(BLOCK_COLON) { Symbol("{") } else { token }, span));
    }
    match blocks.last() {
        Some(OpenBlock::Braced(span)) => Err(span.error(text, "this brace is never closed; add a `}`")),
        _ => Ok(out),
    }
}

fn is_boundary(token: &FormulaToken) -> bool {
    matches!(token, Symbol(";" | "{" | "}" | BLOCK_COLON))
}

/// Returns the indentation of each token that starts a line other than the first, and is not inside round brackets.
fn indents(text: &str, tokens: &Tokens) -> Vec<Option<usize>> {
    let (mut end, mut depth) = (0, 0u32);
    let column = |column: usize, letter| match letter {
        '\t' => (column + 1).next_multiple_of(TAB_COLUMNS),
        _ => column + 1,
    };
    let indent = |(token, span): &(FormulaToken, TextSpan)| {
        let gap = &text[std::mem::replace(&mut end, span.end)..span.start];
        let margin = gap.rsplit_once(['\n', '\r']).filter(|_| depth == 0);
        depth = token.depth_after(depth);
        margin.map(|(_, margin)| margin.chars().fold(0, column))
    };
    tokens.iter().map(indent).collect()
}

/// Marks the keyword in front of each block, and each colon that starts a block.
fn mark_headers(text: &str, tokens: &mut Tokens, indents: &[Option<usize>]) -> Result<()> {
    let (mut header, mut questions, mut depth) = (None::<(usize, _)>, 0, 0u32);
    for at in 0..tokens.len() {
        let (token, span) = tokens[at].clone();
        depth = token.depth_after(depth);
        match token {
            Symbol("{") if header.is_none() || depth > 0 => {
                let message = "a brace only starts the block of `for`, `while` or `if`; use round brackets, in pairs";
                return Err(span.error(text, message));
            }
            _ if depth > 0 => {}
            Symbol("?") => questions += 1,
            Symbol(":") if questions > 0 => questions -= 1,
            Symbol(opener @ (":" | "{")) => {
                if let Some((start, word)) = header.take() {
                    tokens[at].0 = Symbol(if opener == ":" { BLOCK_COLON } else { opener });
                    tokens[start].0 = Header(word);
                }
            }
            Symbol(";" | "}") => (header, questions) = (None, 0),
            _ if at == 0 || indents[at].is_some() || is_boundary(&tokens[at - 1].0) => {
                let is_it = |word: &&'static str| token == Symbol(word) || token.is_word(word);
                header = HEADERS.into_iter().find(is_it).map(|word| (at, word)).or(header);
            }
            _ => {}
        }
    }
    Ok(())
}

/// Ends the blocks that a line with this indentation is not part of, and returns their number. Returns `None` if the
/// line starts a statement and lines up with no block.
fn end_blocks(blocks: &mut Vec<OpenBlock>, indent: usize, starts_statement: bool) -> Option<usize> {
    let (mut count, mut expected) = (0, None);
    while let Some(&block) = blocks.last() {
        expected = match block {
            OpenBlock::Inline(header) if starts_statement || indent <= header.unwrap_or(0) => header,
            OpenBlock::Indented { header, body } if indent < body => header,
            OpenBlock::Indented { body, .. } => {
                expected = Some(body);
                break;
            }
            _ => break,
        };
        blocks.pop();
        count += 1;
    }
    (!starts_statement || expected.is_none_or(|expected| indent <= expected)).then_some(count)
}
