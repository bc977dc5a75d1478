//! Cutting text of any script into terms.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Only the start of a longer text is read. It says what the item is, and the rest is mostly boilerplate.
const MOST_CHARS: usize = 2000;
/// In a script without spaces, the terms are all runs of these lengths. Most Chinese words have two characters, and a
/// Thai or Japanese one needs three to be told apart.
const RUN_LENGTHS: [usize; 2] = [2, 3];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Separator,
    /// Of a script that puts spaces between words.
    Spaced,
    Unspaced,
}

fn class_of(letter: char) -> Class {
    if !letter.is_alphanumeric() && !is_combining_mark(letter) {
        return Class::Separator;
    }
    match letter {
        // Thai, Lao, Tibetan and Myanmar, and then Khmer.
        '\u{0e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Class::Unspaced,
        // Kana and Han.
        '\u{3005}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => Class::Unspaced,
        // Korean has spaces, but joins nouns and particles into one word.
        '\u{ac00}'..='\u{d7af}' => Class::Unspaced,
        _ => Class::Spaced,
    }
}

/// Whether the text may hold more than one word.
pub fn is_phrase(text: &str) -> bool {
    text.chars().any(|letter| letter.is_whitespace() || class_of(letter) == Class::Unspaced)
}

/// Visits each term, in lower case. Full-width letters and decomposed accents give the same terms as the usual forms.
pub fn for_each(text: &str, mut visit: impl FnMut(&str)) {
    let letters: Vec<char> = text.nfkc().take(MOST_CHARS).flat_map(char::to_lowercase).collect();
    let mut term = String::new();
    let mut visit_letters = |letters: &[char]| {
        term.clear();
        term.extend(letters);
        visit(&term);
    };
    for run in letters.chunk_by(|&a, &b| class_of(a) == class_of(b)) {
        match class_of(run[0]) {
            Class::Separator => {}
            Class::Unspaced if run.len() > 1 => {
                for piece in RUN_LENGTHS.into_iter().flat_map(|length| run.windows(length)) {
                    visit_letters(piece);
                }
            }
            _ => visit_letters(run),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        for_each(text, |term| terms.push(term.to_owned()));
        terms
    }

    #[test]
    fn every_script_is_cut_into_terms() {
        assert_eq!(terms("T-Light HOLDER, 2oz."), ["t", "light", "holder", "2oz"]);
        assert_eq!(terms("Чайник हिन्दी"), ["чайник", "हिन्दी"]);
        assert_eq!(terms("USB充电器 黑"), ["usb", "充电", "电器", "充电器", "黑"]);
        assert_eq!(terms("น้ำ").len(), 5);
    }

    #[test]
    fn other_forms_of_a_letter_give_the_same_terms() {
        assert_eq!(terms("Cafe\u{301} ＵＳＢ ｶﾒﾗ"), terms("café usb カメラ"));
    }
}
