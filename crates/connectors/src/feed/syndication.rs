//! An RSS or Atom feed. Its posts have no rising ids, so those that have been read are remembered.

use std::collections::HashSet;
use std::time::Duration;

use feed_rs::model::{Entry, Feed, FeedType, Text};
use feed_rs::parser::{Builder, ParseErrorKind, ParseFeedError};
use flowloom_records::json_read::excerpt;
use flowloom_records::mix_text;
use serde_json::json;
use url::Url;

use super::client::{Client, LONGEST_WAIT, Walk, sound};
use super::following::{Position, Round};
use super::html::plain_text;
use super::post::Post;
use crate::web::Answer;
use crate::{Attempt, Trouble};

const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// How many posts are remembered besides those that the feed shows now.
const REMEMBERED: usize = 10_000;

/// What it is, and what the user should know of it.
pub fn describe(client: &mut Client) -> Attempt<(String, Vec<String>)> {
    let url = client.site.url.clone();
    let feed = parse(&url, &client.get(&url)?)?;
    let kind = match feed.feed_type {
        FeedType::Atom => "Atom",
        FeedType::JSON => "JSON",
        _ => "RSS",
    };
    let title = feed.title.as_ref().map(|title| format!(" \"{}\"", excerpt(&plain(title))));
    let elsewhere = older_link(&feed).filter(|link| client.site.within(&url, link).is_none());
    let notes = elsewhere.map(|_| "Its older pages are on another host, so they are not read.".into());
    Ok((format!("the {kind} feed{}", title.unwrap_or_default()), notes.into_iter().collect()))
}

pub fn read(client: &mut Client, from: &Position) -> Attempt<Round> {
    let mut url = client.site.url.clone();
    let conditions = [("if-none-match", &from.etag), ("if-modified-since", &from.last_modified)];
    let conditions: Vec<_> = conditions.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))).collect();
    let mut answer = match client.ask(&url, &conditions)? {
        same if same.status == 304 => return Ok(round(Vec::new(), from.clone())),
        answer => sound(answer, &url)?,
    };
    let mut feed = parse(&url, &answer)?;
    let [etag, last_modified] = ["etag", "last-modified"].map(|name| answer.header(name).map(Into::into));
    let mut after =
        Position { etag, last_modified, ttl_minutes: feed.ttl.unwrap_or(0), floor: from.floor, ..Position::default() };

    let seen: HashSet<u64> = from.seen.iter().copied().collect();
    let is_early = |post: &Post| post.time.zip(from.floor).is_some_and(|(time, floor)| time < floor);
    let is_old = |post: &Post| from.skips || seen.contains(&post.identity()) || is_early(post);
    let (mut pages, mut walk) = (Vec::new(), Walk::default());
    loop {
        let page: Vec<Post> = feed.entries.iter().rev().map(|entry| post(entry, &feed)).collect();
        // A pinned post is old but not last, and some feeds have their newest post last.
        let ends = [page.first(), page.iter().min_by_key(|post| post.time)];
        let older = older_link(&feed).filter(|_| !ends.into_iter().all(|end| end.is_some_and(is_old)));
        pages.push(page);
        let Some(next) = older.map(|older| walk.on(client, (&url, &answer), older)).transpose()?.flatten() else {
            break;
        };
        (url, answer) = next;
        feed = parse(&url, &answer)?;
    }
    // Of a post that is on several pages, the newest page has the latest version.
    let mut shown = HashSet::new();
    pages.iter_mut().for_each(|page| page.retain(|post| shown.insert(post.identity())));
    let mut posts = in_time_order(pages.into_iter().rev().flatten().collect());

    let gone: Vec<u64> = from.seen.iter().copied().filter(|identity| !shown.contains(identity)).collect();
    after.seen = gone[gone.len().saturating_sub(REMEMBERED)..].into();
    after.seen.extend(posts.iter().map(Post::identity));
    if from.skips {
        after.floor = posts.iter().filter_map(|post| post.time).min();
    }
    posts.retain(|post| !is_old(post));
    Ok(round(posts, after))
}

fn round(posts: Vec<Post>, after: Position) -> Round {
    let ttl = Duration::from_secs(u64::from(after.ttl_minutes) * 60).min(LONGEST_WAIT);
    Round { posts: posts.into(), after, pauses: Some(SHORTEST_PAUSE.max(ttl)..=LONGEST_PAUSE.max(ttl)) }
}

/// Where a post has no time, the feed's own order is all there is to go by.
fn in_time_order(mut posts: Vec<Post>) -> Vec<Post> {
    if posts.iter().all(|post| post.time.is_some()) {
        posts.sort_by_key(|post| post.time);
    }
    posts
}

/// By RFC 5005, for an archived feed and for a paged one.
fn older_link(feed: &Feed) -> Option<&str> {
    let with = |relation| feed.links.iter().find(|link| link.rel.as_deref() == Some(relation));
    with("prev-archive").or_else(|| with("next")).map(|link| link.href.as_str())
}

fn parse(url: &Url, answer: &Answer) -> Attempt<Feed> {
    // The parser's own ids can be random.
    let parser = Builder::new().base_uri(Some(url)).id_generator(|_, _, _| String::new()).sanitize_content(false);
    parser.build().parse(answer.body.as_slice()).map_err(|error| match error {
        ParseFeedError::ParseError(ParseErrorKind::NoFeedRoot) | ParseFeedError::JsonSerde(_) => {
            Trouble::lasting("its reply is not an RSS or Atom feed. A web page usually has a link to its feed")
        }
        other => Trouble::lasting(format!("its reply is not a sound feed: {}", excerpt(&other.to_string()))),
    })
}

fn is_markup(subtype: &str) -> bool {
    subtype.ends_with("html") || subtype == "xml"
}

fn plain(text: &Text) -> String {
    if is_markup(text.content_type.subty().as_str()) { plain_text(&text.content) } else { text.content.trim().into() }
}

/// The whole content where there is any, and else the summary.
fn body(entry: &Entry) -> Option<Text> {
    let content = entry.content.as_ref().and_then(|content| {
        let body = Text { content_type: content.content_type.clone(), src: None, content: content.body.clone()? };
        Some(body).filter(|body| body.content_type.ty() == "text" || is_markup(body.content_type.subty().as_str()))
    });
    content.or_else(|| entry.summary.clone()).or_else(|| entry.media.iter().find_map(|media| media.description.clone()))
}

fn post(entry: &Entry, feed: &Feed) -> Post {
    let (body, title, published) = (body(entry), entry.title.as_ref().map(plain), entry.published.or(entry.updated));
    let (text, time) = (body.as_ref().map(plain), published.map(|time| time.timestamp_micros()));
    let mut own_links = entry.links.iter().filter(|link| link.target.is_none());
    let url = own_links
        .find(|link| link.rel.as_deref().is_none_or(|relation| relation == "alternate"))
        .map(|link| &link.href);
    let id = match entry.id.trim() {
        "" => format!("{:016x}", mix_text(0, &json!([url, time, title.as_ref().or(text.as_ref())]).to_string())),
        id => id.into(),
    };
    let author = entry.authors.iter().chain(&feed.authors).next();
    // RSS writes an author as an email address with the name in brackets.
    let name = author.and_then(|author| author.name.as_deref());
    let name = name.map(|name| name.strip_prefix('(').and_then(|name| name.strip_suffix(')')).unwrap_or(name));
    let moment = |time: chrono::DateTime<chrono::Utc>| time.to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
    let parts = json!({
        "ID": id,
        "Published": published.map(moment),
        "Updated": entry.updated.filter(|updated| Some(*updated) != published).map(moment),
        "Author": name.or_else(|| author?.email.as_deref()),
        "AuthorName": name,
        "Text": text.filter(|text| !text.is_empty()).or_else(|| title.clone()),
        "Title": title,
        "HTML": body.filter(|body| is_markup(body.content_type.subty().as_str())).map(|body| body.content),
        "URL": url,
        "Language": entry.language.as_ref().or(feed.language.as_ref()),
        "Tags": Vec::from_iter(entry.categories.iter().map(|category| &category.term)),
    });
    Post { id, time, parts }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ttl_is_the_shortest_pause() {
        let seconds = |ttl_minutes| {
            let pauses = round(Vec::new(), Position { ttl_minutes, ..Position::default() }).pauses.unwrap();
            (pauses.start().as_secs(), pauses.end().as_secs())
        };
        assert_eq!([0, 2, 60, u32::MAX].map(seconds), [(5, 300), (120, 300), (3600, 3600), (86_400, 86_400)]);
    }
}
