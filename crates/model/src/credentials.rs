//! Tells a credential by its name.

/// A header, a parameter, a key of a reply or a part of an address holds a secret when its name ends in one of these.
const SECRET_WORDS: [&str; 11] = [
    "authorization",
    "authorisation",
    "cookie",
    "apikey",
    "subscriptionkey",
    "token",
    "secret",
    "password",
    "pwd",
    "secretaccesskey",
    "delegation",
];

pub fn names_a_secret(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase();
    SECRET_WORDS.iter().any(|word| letters.ends_with(word))
}
