//! The text that a reader would see of some HTML.

use html5gum::{DefaultEmitter, Token, Tokenizer};

const UNSEEN: [&str; 5] = ["script", "style", "template", "title", "iframe"];
const PARAGRAPHS: [&str; 13] =
    ["p", "blockquote", "pre", "ul", "ol", "table", "hr", "h1", "h2", "h3", "h4", "h5", "h6"];
const LINES: [&str; 11] =
    ["br", "div", "li", "tr", "dt", "dd", "figure", "figcaption", "section", "article", "caption"];
const CELLS: [&str; 2] = ["td", "th"];
/// What can stand between two words, from the narrowest to the widest.
const GAPS: [&str; 4] = ["", " ", "\n", "\n\n"];

pub fn plain_text(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut text, mut gap, mut is_unseen, mut keeps_lines) = (String::new(), 0, false, false);
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let (name, opens) = match &token {
            Token::StartTag(tag) => (String::from_utf8_lossy(&tag.name), true),
            Token::EndTag(tag) => (String::from_utf8_lossy(&tag.name), false),
            Token::String(words) if !is_unseen => {
                for character in String::from_utf8_lossy(words).chars() {
                    if character.is_whitespace() {
                        gap = gap.max(if keeps_lines && character == '\n' { 2 } else { 1 });
                        continue;
                    }
                    text.push_str(if text.is_empty() { "" } else { GAPS[gap] });
                    text.push(character);
                    gap = 0;
                }
                continue;
            }
            _ => continue,
        };
        let is_among = |names: &[&str]| names.contains(&&*name);
        is_unseen = if is_among(&UNSEEN) { opens } else { is_unseen };
        keeps_lines = if name == "pre" { opens } else { keeps_lines };
        gap = gap.max([&CELLS[..], &LINES, &PARAGRAPHS].into_iter().position(is_among).map_or(0, |width| width + 1));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_leaves_words_and_lines() {
        for (html, text) in [
            ("<p>Caf&eacute; &amp;\n  <b>b</b>ar&#33;</p><p>one<br>two</p>", "Café & bar!\n\none\ntwo"),
            (
                r##"<a href="x">#<span>rust</span></a> <a><span>https://</span><span>a.test</span></a>"##,
                "#rust https://a.test",
            ),
            ("a<script>if (1<b) x('</p>')</script><style>p{}</style><!-- c --> 1 < 2 &lt;i&gt;", "a 1 < 2 <i>"),
            ("<table><tr><td>a<td>b<tr><td>c</table><pre>d\ne</pre>", "a b\nc\n\nd\ne"),
        ] {
            assert_eq!(plain_text(html), text);
        }
        assert_eq!(plain_text(&format!("{}deep", "<div>".repeat(50_000))), "deep");
    }
}
