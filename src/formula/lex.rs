//! The lexer, which splits a formula's text into tokens.

use super::{Node, TextSpan, foreign};
use crate::base::error::Result;

/// Each spelling of a symbol, and the canonical symbol that it stands for. The first match wins, so a spelling comes
/// before any that is a prefix of it.
const SYMBOLS: [(&str, &str); 45] = [
    ("**=", "^="),
    ("//=", "//="),
    ("+=", "+="),
    ("-=", "-="),
    ("*=", "*="),
    ("/=", "/="),
    ("%=", "%="),
    ("^=", "^="),
    ("&=", "and="),
    ("|=", "or="),
    ("{", "{"),
    ("}", "}"),
    ("**", "^"),
    ("//", "//"),
    ("<=", "<="),
    (">=", ">="),
    ("==", "=="),
    ("!=", "!="),
    ("&&", "and"),
    ("||", "or"),
    ("&", "and"),
    ("|", "or"),
    ("!", "not"),
    ("~", "not"),
    ("−", "-"),
    ("–", "-"),
    ("×", "*"),
    ("·", "*"),
    ("≤", "<="),
    ("≥", ">="),
    ("+", "+"),
    ("-", "-"),
    ("*", "*"),
    ("/", "/"),
    ("%", "%"),
    ("^", "^"),
    ("<", "<"),
    (">", ">"),
    ("=", "="),
    ("(", "("),
    (")", ")"),
    (",", ","),
    ("?", "?"),
    (":", ":"),
    (";", ";"),
];
const KEYWORDS: [&str; 7] = ["and", "or", "not", "if", "else", "let", "param"];
/// Python module prefixes, which are ignored so that NumPy code can be pasted in.
const MODULES: [&str; 4] = ["np.", "numpy.", "math.", "cp."];

#[derive(Clone, Debug, PartialEq)]
pub enum FormulaToken {
    Number(Node),
    /// An identifier as it is spelt, without any prefix from `MODULES`.
    Name(String),
    Symbol(&'static str),
    /// The keyword in front of a block. Only `layout` makes these.
    Header(&'static str),
    End,
}

impl FormulaToken {
    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    /// Returns whether this is a name that spells `word`, in any letter case.
    pub fn is_word(&self, word: &str) -> bool {
        self.name().is_some_and(|name| name.eq_ignore_ascii_case(word))
    }

    pub fn ends_value(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Name(_) | Self::Symbol(")"))
    }

    /// Returns whether this is `=`, or an operator such as `+=`.
    pub fn is_assignment(&self) -> bool {
        matches!(self, Self::Symbol(symbol) if symbol.ends_with('=') && !["==", "!=", "<=", ">="].contains(symbol))
    }

    /// Returns the number of round brackets that are open after this token, given the number before it.
    pub fn depth_after(&self, depth: u32) -> u32 {
        match self {
            Self::Symbol("(") => depth + 1,
            Self::Symbol(")") => depth.saturating_sub(1),
            _ => depth,
        }
    }
}

/// Splits text into tokens, of which the last is `End`. A line break becomes `;`, unless a bracket is open or an
/// operator continues the expression across it.
pub fn tokens(text: &str) -> Result<Vec<(FormulaToken, TextSpan)>> {
    let (mut tokens, mut at, mut open, mut line_ended) = (Vec::<(FormulaToken, TextSpan)>::new(), 0, 0u32, false);
    while let Some(letter) = text[at..].chars().next() {
        let rest = &text[at..];
        let after_value = tokens.last().is_some_and(|(token, _)| token.ends_value());
        if letter == '#' || (rest.starts_with("//") && (line_ended || !after_value)) {
            at += rest.find(['\n', '\r']).unwrap_or(rest.len());
            continue;
        }
        if letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}' | '\\') {
            line_ended |= matches!(letter, '\n' | '\r');
            at += letter.len_utf8();
            continue;
        }
        let (token, len) = token(rest).map_err(|(len, message)| {
            let (span, message) =
                foreign_statement(&tokens).unwrap_or((TextSpan { start: at, end: at + len }, message));
            span.error(text, &message)
        })?;
        // A sign at the start of a line continues the expression if a space follows it, as in `- x`. Otherwise it
        // starts a new value.
        let is_sign = matches!(token, FormulaToken::Symbol("-" | "+")) && !rest[len..].starts_with(' ');
        let starts = is_sign
            || matches!(
                token,
                FormulaToken::Number(_) | FormulaToken::Name(_) | FormulaToken::Symbol("(" | "let" | "param" | "not")
            );
        if std::mem::take(&mut line_ended) && open == 0 && after_value && starts {
            tokens.push((FormulaToken::Symbol(";"), TextSpan { start: at, end: at }));
        }
        open = token.depth_after(open);
        tokens.push((token, TextSpan { start: at, end: at + len }));
        at += len;
    }
    let end = tokens.last().map_or(0, |(_, span)| span.end);
    tokens.push((FormulaToken::End, TextSpan { start: end, end }));
    Ok(tokens)
}

/// Looks for a statement such as `import os.path`, which explains a later error better than the error itself.
fn foreign_statement(tokens: &[(FormulaToken, TextSpan)]) -> Option<(TextSpan, String)> {
    tokens.windows(2).find_map(|pair| {
        let word = pair[0].0.name().filter(|word| ["def", "class", "import", "from"].contains(word))?;
        pair[1].0.name().and(foreign::advice(word)).map(|advice| (pair[0].1, advice))
    })
}

/// Reads the token at the start of `text`, and returns it with its length in bytes. An error holds the length of the
/// bad text and a message.
fn token(text: &str) -> Result<(FormulaToken, usize), (usize, String)> {
    let run = |from: usize, fits: fn(char) -> bool| {
        text[from..].find(|letter| !fits(letter)).map_or(text.len(), |len| from + len)
    };
    if let Some((_, radix)) = [("0x", 16), ("0X", 16), ("0b", 2)].into_iter().find(|(start, _)| text.starts_with(start))
        && text[2..].starts_with(|letter: char| letter.is_digit(radix))
    {
        let len = run(2, |letter| letter.is_ascii_alphanumeric() || letter == '_');
        return match i64::from_str_radix(&text[2..len].replace('_', ""), radix) {
            Ok(whole) => Ok((FormulaToken::Number(Node::Integer(whole)), len)),
            Err(_) => Err((len, "this is not a number below 2^63".to_owned())),
        };
    }
    if let Some((shift, function)) = [("<<", "shl"), (">>", "shr")].iter().find(|(shift, _)| text.starts_with(shift)) {
        return Err((2, format!("there is no `{shift}`; write {function}(a, bits) to shift")));
    }
    if text.strip_prefix('.').unwrap_or(text).starts_with(|letter: char| letter.is_ascii_digit()) {
        let mut len = run(0, |letter| letter.is_ascii_digit() || matches!(letter, '.' | '_'));
        let exponent = text[len..].strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
        if let Some(digits) = exponent.filter(|digits| digits.starts_with(|letter: char| letter.is_ascii_digit())) {
            len = run(text.len() - digits.len(), |letter| letter.is_ascii_digit());
        }
        let digits = text[..len].replace('_', "");
        return match (digits.parse(), digits.parse::<f64>()) {
            (Ok(whole), _) => Ok((FormulaToken::Number(Node::Integer(whole)), len)),
            (_, Ok(real)) if (real as f32).is_finite() => Ok((FormulaToken::Number(Node::Real(real.to_bits())), len)),
            (_, Ok(_)) => Err((len, "this number is too large; the most is 3.4e38".to_owned())),
            _ => Err((len, "this is not a number".to_owned())),
        };
    }
    if text.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
        let start = MODULES.iter().find(|module| text.starts_with(**module)).map_or(0, |module| module.len());
        let len = run(start, |letter| letter.is_alphanumeric() || letter == '_');
        let (name, lower_case) = (&text[start..len], text[start..len].to_lowercase());
        let keyword = KEYWORDS.into_iter().find(|word| *word == lower_case);
        return Ok((keyword.map_or_else(|| FormulaToken::Name(name.to_owned()), FormulaToken::Symbol), len));
    }
    let found = SYMBOLS.iter().find(|(spelling, _)| text.starts_with(spelling));
    found.map(|(spelling, symbol)| (FormulaToken::Symbol(symbol), spelling.len())).ok_or_else(|| {
        let letter = text.chars().next().unwrap_or_default();
        let advice = match letter {
            '[' | ']' => "; use round brackets",
            '"' | '\'' | '“' | '”' | '‘' | '’' | '`' => "; remove the quotes",
            _ => "",
        };
        (letter.len_utf8(), format!("`{}` has no meaning in a formula{advice}", letter.escape_debug()))
    })
}
