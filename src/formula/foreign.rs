//! Advice about the words of Python and C that the formula language lacks, or uses in another way.

const ADVICE: [(&[&str], &str); 10] = [
    (
        &["for", "in", "range", "arange", "foreach"],
        "a loop is `for i in range(8) { s += i }`, or has a `:` and indented lines in place of the braces",
    ),
    (
        &["while", "do", "until", "repeat", "loop", "goto"],
        "a loop is `while s < 8 { s += 1 }`, or has a `:` and indented lines in place of the braces",
    ),
    (
        &["if", "elif", "else", "then", "end", "switch", "match", "case"],
        "a choice is `c ? a : b`, or `if c { v = a } else { v = b }`, or has a `:` and indented lines in place of the \
         braces",
    ),
    (&["break", "continue", "pass"], "it belongs on a line of its own in the block of a `for` or `while` loop"),
    (
        &["def", "lambda", "function", "fn", "class"],
        "a formula defines no functions; write only the body, with lines such as `d = x - w/2` and the result last",
    ),
    (
        &["import", "from", "using", "include"],
        "a formula imports nothing; the functions are built in, and `np.` or `math.` in front of one is ignored",
    ),
    (&["return", "yield", "print"], "the last line is the result, with no word in front of it"),
    (&["var", "const", "double", "auto", "global"], "a name needs no type or declaration, as in `size = 8`"),
    (
        &["try", "except", "raise", "assert", "with"],
        "a formula has no exceptions; guard a value, as in `b == 0 ? 0 : a/b`",
    ),
    (&["xor"], "write bitxor(a, b) for bits, or `a != b` for conditions"),
];

/// Returns the message for a word from another language, which says what formulas have instead.
pub fn advice(word: &str) -> Option<String> {
    let (_, advice) = ADVICE.iter().find(|(words, _)| words.contains(&word))?;
    Some(format!("`{word}` cannot stand here; {advice}"))
}
