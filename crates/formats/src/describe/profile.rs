//! What all the values of one column have in common.

use flowloom_model::data_set::{DecimalMark, FileSettings};
use flowloom_model::types::DECIMAL_DIGITS;
use flowloom_model::{Result, Type};
use flowloom_records::date_pattern::DatePattern;
use flowloom_records::json_read::excerpt;
use flowloom_records::spelling::{CURRENCY_SIGNS, Spelling, plain_number};
use flowloom_records::{scalar_read, scalar_write};

/// The first is for JSON, where "" is not an empty cell.
pub const NULL_WORDS: [&str; 14] =
    ["", "N/A", "n/a", "NA", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N", "-", "–", "?"];
pub const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const PACKED_DATE: &str = "%Y%m%d";
const DATE_PATTERNS: [&str; 20] = [
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%a, %d %B %Y",
    PACKED_DATE,
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%m-%y",
    "%m-%d-%y",
    "%d-%B-%y",
];

/// The spellings that a file may have, given the settings that are known.
pub struct Candidates {
    pub given: Spelling,
    pub dates: Vec<(String, Spelling)>,
    iso: Spelling,
}

impl Candidates {
    pub fn new(settings: &FileSettings) -> Result<Self> {
        let given = Spelling::of(settings)?;
        let patterns = settings.date_format.as_deref().map_or(DATE_PATTERNS.to_vec(), |pattern| vec![pattern]);
        let dates = |pattern: &str| {
            Ok((pattern.to_owned(), Spelling { dates: Some(DatePattern::new(pattern)?), ..given.clone() }))
        };
        Ok(Self { dates: patterns.into_iter().map(dates).collect::<Result<_>>()?, iso: given.native(), given })
    }

    /// Whether a lone text looks like a number or a date.
    pub fn is_value(&self, text: &str) -> bool {
        let mut profile = Profile::new("", self);
        profile.observe(text, false, self);
        profile.values > 0 && (profile.numbers.iter().any(|numbers| !numbers.failed) || profile.dates.is_some())
            || !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
    }
}

#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub name: String,
    /// How many values are neither empty nor one of [`NULL_WORDS`].
    pub values: u64,
    /// How many of them the file itself holds as numbers, dates or booleans.
    pub natives: u64,
    pub ending_in_digit: u64,
    /// A bit for each of [`NULL_WORDS`].
    pub null_words: u16,
    words: u8,
    /// As read with each of [`MARKS`].
    pub numbers: [Numbers; 2],
    /// A value whose meaning depends on the decimal mark.
    pub marked: Option<String>,
    pub dates: Option<Dates>,
    /// The value that left text as the only type.
    pub spoiler: Option<String>,
    pub padded: bool,
}

const TRUE_OR_FALSE: u8 = 1;
const YES: u8 = 2;
const NO: u8 = 4;
const OTHER_WORD: u8 = 8;

#[derive(Debug, Clone, Default)]
pub struct Dates {
    /// A bit for each candidate that reads every value.
    pub patterns: u32,
    /// A value that ISO 8601 does not read.
    pub spelled: Option<String>,
    pub has_time: bool,
    pub lacks_zone: bool,
}

impl Profile {
    pub fn new(name: &str, candidates: &Candidates) -> Self {
        let mut profile = Self { name: name.to_owned(), ..Self::default() };
        // Eight digits are a date only where the name says so.
        let may_be_packed = candidates.given.dates.is_some() || profile.is_named_as_date();
        let allowed =
            candidates.dates.iter().enumerate().filter(|(_, (pattern, _))| pattern != PACKED_DATE || may_be_packed);
        profile.dates = Some(Dates { patterns: allowed.map(|(index, _)| 1 << index).sum(), ..Dates::default() });
        profile
    }

    pub fn is_named_as_date(&self) -> bool {
        let name = self.name.to_lowercase();
        ["date", "day", "datum", "fecha"].iter().any(|word| name.starts_with(word) || name.ends_with(word))
    }

    /// Yes and no must both appear, because NO is also Norway.
    pub fn is_boolean(&self) -> bool {
        self.words & OTHER_WORD == 0 && (self.words == TRUE_OR_FALSE || self.words & YES != 0 && self.words & NO != 0)
    }

    pub fn observe(&mut self, written: &str, is_native: bool, candidates: &Candidates) {
        let text = written.trim();
        if candidates.given.is_null(text) {
            return;
        }
        let ends_in_digit = text.as_bytes().last().is_some_and(u8::is_ascii_digit);
        if !ends_in_digit
            && text.len() <= 4
            && let Some(word) = NULL_WORDS.iter().position(|word| *word == text)
        {
            self.null_words |= 1 << word;
            return;
        }
        self.values += 1;
        self.natives += u64::from(is_native);
        self.ending_in_digit += u64::from(ends_in_digit && !text.starts_with(char::is_alphabetic));
        self.padded |= text.len() < written.len();
        if self.spoiler.is_some() {
            return;
        }
        if self.words & OTHER_WORD == 0 {
            let words = [("true", TRUE_OR_FALSE), ("false", TRUE_OR_FALSE), ("yes", YES), ("no", NO)];
            self.words |=
                words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map_or(OTHER_WORD, |(_, bit)| *bit);
        }
        for (numbers, mark) in self.numbers.iter_mut().zip(MARKS).filter(|(numbers, _)| !numbers.failed) {
            numbers.failed = numbers.observe(text, (!is_native).then_some(mark), &candidates.given).is_none();
        }
        if self.marked.is_none() && !is_native && text.bytes().any(|byte| matches!(byte, b'.' | b',')) {
            self.marked = Some(excerpt(text).into_owned());
        }
        self.dates.take_if(|dates| !dates.observe(text, is_native, candidates));
        if self.words & OTHER_WORD != 0 && self.dates.is_none() && self.numbers.iter().all(|numbers| numbers.failed) {
            self.keep_as_text(text);
        }
    }

    pub fn keep_as_text(&mut self, because_of: &str) {
        self.spoiler.get_or_insert_with(|| excerpt(because_of).into_owned());
        self.numbers.iter_mut().for_each(|numbers| numbers.failed = true);
        (self.words, self.dates) = (OTHER_WORD, None);
    }

    /// Adds what was seen in later rows.
    pub fn merge(&mut self, later: Self) {
        self.values += later.values;
        self.natives += later.natives;
        self.ending_in_digit += later.ending_in_digit;
        self.null_words |= later.null_words;
        self.words |= later.words;
        self.padded |= later.padded;
        self.marked = self.marked.take().or(later.marked);
        self.spoiler = self.spoiler.take().or(later.spoiler);
        self.numbers.iter_mut().zip(later.numbers).for_each(|(numbers, later)| numbers.merge(later));
        let both = |(dates, later): (Dates, Dates)| Dates {
            patterns: dates.patterns & later.patterns,
            spelled: dates.spelled.or(later.spelled),
            has_time: dates.has_time || later.has_time,
            lacks_zone: dates.lacks_zone || later.lacks_zone,
        };
        self.dates = self.dates.take().zip(later.dates).map(both).filter(|dates| dates.patterns != 0);
    }
}

impl Dates {
    fn observe(&mut self, text: &str, is_native: bool, candidates: &Candidates) -> bool {
        if scalar_read::date(text).is_some() || is_native && candidates.iso.date(text).is_some() {
            return true;
        }
        if candidates.iso.datetime(text).is_none() {
            for (index, (_, spelling)) in candidates.dates.iter().enumerate() {
                if self.patterns & 1 << index != 0 && spelling.datetime(text).is_none() {
                    self.patterns &= !(1 << index);
                }
            }
            self.spelled.get_or_insert_with(|| excerpt(text).into_owned());
        }
        if let Some((_, clock)) = text.split_once(':') {
            self.has_time = true;
            self.lacks_zone |= !clock.contains(['Z', 'z', '+', '-', 'U']);
        }
        self.patterns != 0
    }
}

#[derive(Debug, Clone, Default)]
pub struct Numbers {
    pub failed: bool,
    /// Some value reads only once `decimal` is set.
    pub needs_mark: bool,
    pub currency: Option<char>,
    pub whole_digits: usize,
    places: usize,
    has_exponent: bool,
    past_integer: bool,
    past_double: bool,
    has_plus: bool,
    has_minus: bool,
    /// Where every value is like 612 345 678, they may be codes.
    has_unspaced: bool,
}

impl Numbers {
    /// `mark` is `None` for a value that the file holds as a number. Gives `None` for one that is no number, or a code.
    fn observe(&mut self, text: &str, mark: Option<DecimalMark>, given: &Spelling) -> Option<()> {
        let is_plain = |byte: u8| byte.is_ascii_digit() || byte == b'.' && mark != Some(DecimalMark::Comma);
        if text.strip_prefix('-').unwrap_or(text).bytes().all(is_plain) {
            self.has_unspaced = true;
            return self.observe_plain(text, mark.is_none());
        }
        let sign = text.chars().find(|next| CURRENCY_SIGNS.contains(next)).filter(|_| given.currency.is_none());
        if sign.is_some_and(|sign| *self.currency.get_or_insert(sign) != sign) {
            return None;
        }
        let sign = given.currency.clone().or(sign.map(String::from));
        let plain = plain_number(text, mark, sign.as_deref())?;
        self.needs_mark |= plain_number(text, None, sign.as_deref()).as_ref() != Some(&plain);
        self.has_plus |= text.starts_with('+');
        self.has_unspaced |= !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b' ');
        self.observe_plain(&plain, mark.is_none())
    }

    fn observe_plain(&mut self, text: &str, is_native: bool) -> Option<()> {
        let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let digits = |bytes: &[u8]| bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (whole, rest) = unsigned.split_at(digits(unsigned));
        let (fraction, exponent) = rest.strip_prefix(b".").map_or((&[][..], rest), |rest| rest.split_at(digits(rest)));
        let ends_in_point = fraction.is_empty() && rest.starts_with(b".");
        if whole.len() + fraction.len() == 0 || whole.len() > 1 && whole[0] == b'0' || ends_in_point {
            return None;
        }
        if !exponent.is_empty() {
            // 12E3 is more often a code than twelve thousand.
            let is_signed = matches!(exponent.get(1), Some(b'-' | b'+'));
            let is_scientific =
                is_native || is_signed || !fraction.is_empty() || whole.len() == 1 && exponent[0] == b'e';
            scalar_read::double(text).filter(|_| is_scientific)?;
            self.has_exponent = true;
        }
        if whole.len() + fraction.len() > 15 {
            self.past_integer |= scalar_read::integer(text).is_none();
            self.past_double = self.past_double || !survives_as_double(text);
        }
        self.has_minus |= text.starts_with('-');
        self.whole_digits = self.whole_digits.max(whole.len());
        self.places = self.places.max(fraction.len());
        Some(())
    }

    fn merge(&mut self, other: Self) {
        self.failed |= other.failed || self.currency.zip(other.currency).is_some_and(|(ours, theirs)| ours != theirs);
        self.needs_mark |= other.needs_mark;
        self.currency = self.currency.or(other.currency);
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.places = self.places.max(other.places);
        self.has_exponent |= other.has_exponent;
        self.past_integer |= other.past_integer;
        self.past_double |= other.past_double;
        self.has_plus |= other.has_plus;
        self.has_minus |= other.has_minus;
        self.has_unspaced |= other.has_unspaced;
    }

    /// The type that loses nothing. `are_native` rules out codes that only look like numbers.
    pub fn ty(&self, are_native: bool) -> Option<Type> {
        /// More places than this come from measuring or dividing, not from counting money.
        const EXACT_PLACES: usize = 9;
        let fits_decimal = !self.has_exponent && self.whole_digits + self.places <= DECIMAL_DIGITS.into();
        let are_phones = self.has_plus && !self.has_minus && (self.places == 0 || self.places > 6);
        if self.failed || are_phones || !self.has_unspaced {
            None
        } else if self.places == 0 && !self.has_exponent {
            if self.past_integer {
                (are_native && fits_decimal).then_some(Type::Decimal(0))
            } else {
                Some(Type::Integer)
            }
        } else if fits_decimal && (self.places <= EXACT_PLACES || self.past_double) {
            Some(Type::Decimal(self.places as u8))
        } else {
            (!self.past_double).then_some(Type::Double)
        }
    }
}

/// Whether the nearest double is written with the same digits.
fn survives_as_double(text: &str) -> bool {
    let significant = |text: &[u8]| {
        let digits = text.iter().take_while(|byte| !matches!(byte, b'e' | b'E')).filter(|byte| byte.is_ascii_digit());
        digits.map(|digit| char::from(*digit)).collect::<String>().trim_matches('0').to_owned()
    };
    scalar_read::double(text).is_some_and(|value| {
        let (mut shortest, written) = (Vec::new(), significant(text.as_bytes()));
        scalar_write::double(&mut shortest, value);
        // Programs also print a double with a fixed 17 or 19 digits.
        let fixed = || format!("{value:.*e}", written.len().saturating_sub(1));
        significant(&shortest) == written || text.contains(['e', 'E']) && significant(fixed().as_bytes()) == written
    })
}
