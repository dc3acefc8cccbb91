//! A Mastodon timeline. It is read forwards with `min_id`, so the latest post's id is all that must be kept.

use std::ops::RangeInclusive;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;

use super::client::{Client, Walk};
use super::following::{Position, Round};
use super::html::plain_text;
use super::post::Post;
use crate::web::Answer;
use crate::{Attempt, Trouble};

/// The most that Mastodon gives at once.
const PAGE_SIZE: &str = "40";
/// Mastodon allows a request a second.
const PAUSES: RangeInclusive<Duration> = Duration::from_secs(3)..=Duration::from_secs(30);
const BEFORE_ALL: &str = "0";
const NOT_A_TIMELINE: &str = "its reply is not a Mastodon timeline";

pub struct Timeline {
    /// Without a lower bound.
    url: Url,
    /// The one that the user gave.
    start: Option<String>,
}

/// Ids are compared by their length first, since not every server's are numbers.
fn rank(id: &str) -> (usize, &str) {
    (id.len(), id)
}

impl Timeline {
    /// There is none where the address is neither a timeline of the API nor a page that shows one.
    pub fn find(client: &mut Client) -> Attempt<Option<Self>> {
        let mut url = client.site.url.clone();
        let path = percent_decode_str(url.path()).decode_utf8_lossy().into_owned();
        let steps: Vec<&str> = path.split('/').filter(|step| !step.is_empty()).collect();
        let api = |url: &mut Url, steps: &[&str]| {
            _ = url.path_segments_mut().map(|mut path| _ = path.clear().extend(["api", "v1"]).extend(steps));
        };
        let is_api = steps.windows(2).any(|pair| pair == ["api", "v1"]);
        let page = if matches!(steps.first(), Some(&("deck" | "web"))) { &steps[1..] } else { &steps[..] };
        match *page {
            _ if [".rss", ".atom", ".xml", ".json"].iter().any(|end| path.ends_with(end)) => return Ok(None),
            _ if is_api && (steps.contains(&"timelines") || steps.ends_with(&["statuses"])) => {}
            ["tags", tag] => api(&mut url, &["timelines", "tag", tag]),
            ["lists", list] => api(&mut url, &["timelines", "list", list]),
            [name @ ("home" | "public")] => api(&mut url, &["timelines", name]),
            ["public", part @ ("local" | "remote")] => {
                api(&mut url, &["timelines", "public"]);
                url.query_pairs_mut().append_pair(part, "true");
            }
            [name] | ["users", name] if page.len() == 2 || name.starts_with('@') => {
                let mut lookup = url.clone();
                api(&mut lookup, &["accounts", "lookup"]);
                lookup.query_pairs_mut().clear().append_pair("acct", name.trim_start_matches('@'));
                let account: Value = serde_json::from_slice(&client.get(&lookup)?.body).unwrap_or_default();
                let id =
                    account["id"].as_str().ok_or_else(|| Trouble::lasting("its reply is not a Mastodon account"))?;
                api(&mut url, &["accounts", id, "statuses"]);
            }
            _ => return Ok(None),
        }
        let (bounds, mut query): (Vec<_>, Vec<_>) =
            url.query_pairs().into_owned().partition(|(name, _)| name == "min_id" || name == "since_id");
        if query.iter().all(|(name, _)| name != "limit") {
            query.push(("limit".into(), PAGE_SIZE.into()));
        }
        url.query_pairs_mut().clear().extend_pairs(query);
        let timeline = Self { url, start: bounds.into_iter().map(|(_, id)| id).next() };
        if !is_api {
            timeline.newest(client)?;
        }
        Ok(Some(timeline))
    }

    pub fn newest(&self, client: &mut Client) -> Attempt<Option<String>> {
        Ok(posts_of(&client.get(&self.url)?)?.into_iter().map(|post| post.id).max_by(|a, b| rank(a).cmp(&rank(b))))
    }

    pub fn read(&self, client: &mut Client, from: &Position) -> Attempt<Round> {
        if from.skips {
            let after = Position { latest: self.newest(client)?, ..Position::default() };
            return Ok(Round { posts: Default::default(), after, pauses: Some(PAUSES) });
        }
        let known = from.latest.as_deref().or(self.start.as_deref());
        let (bound, mut url) = (known.unwrap_or(BEFORE_ALL), self.url.clone());
        url.query_pairs_mut().append_pair("min_id", bound);
        let mut answer = client.get(&url)?;
        let mut posts = posts_of(&answer)?;
        // A page may be empty, or end early, where the server has filtered posts out.
        let newer = link(&answer, "prev").and_then(|link| url.join(link).ok());
        let reached =
            newer.and_then(|newer| Some(newer.query_pairs().find(|(name, _)| name == "min_id")?.1.into_owned()));
        // A server that takes 0 for no bound at all has given the newest page, so the older ones are asked for.
        let (mut walk, mut has_found) = (Walk::default(), known.is_none() && !posts.is_empty());
        while let Some(older) = link(&answer, "next").filter(|_| has_found) {
            let Some(page) = walk.on(client, (&url, &answer), older)? else { break };
            (url, answer) = page;
            let more = posts_of(&answer)?;
            has_found = !more.is_empty();
            posts.extend(more);
        }
        posts.retain(|post| rank(&post.id) > rank(bound));
        posts.sort_by(|a, b| rank(&a.id).cmp(&rank(&b.id)));
        posts.dedup_by(|a, b| a.id == b.id);
        let ids = posts.last().map(|post| post.id.as_str()).into_iter().chain(reached.as_deref());
        let moved = ids.filter(|id| rank(id) > rank(bound)).max_by_key(|id| rank(id));
        let after = Position { latest: moved.or(known).map(Into::into), ..Position::default() };
        Ok(Round { pauses: moved.is_none().then_some(PAUSES), posts: posts.into(), after })
    }
}

/// From `<address>; rel="next", <address>; rel="prev"`.
fn link<'a>(answer: &'a Answer, relation: &str) -> Option<&'a str> {
    let links = answer.headers.get_all("link").iter().filter_map(|header| header.to_str().ok());
    let mut links = links.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    links.find(|(_, about)| about.split(|c: char| !c.is_alphanumeric()).any(|word| word == relation)).map(|(to, _)| to)
}

fn posts_of(answer: &Answer) -> Attempt<Vec<Post>> {
    let statuses: Vec<Value> = serde_json::from_slice(&answer.body).map_err(|_| Trouble::lasting(NOT_A_TIMELINE))?;
    statuses.iter().map(post).collect::<Option<_>>().ok_or_else(|| Trouble::lasting(NOT_A_TIMELINE))
}

/// A boost has its own id and time, and all else of the post that it shares.
fn post(status: &Value) -> Option<Post> {
    let id = status["id"].as_str().map(Into::into).or_else(|| Some(status["id"].as_number()?.to_string()))?;
    let shared = status.get("reblog").filter(|shared| shared.is_object());
    let own = shared.unwrap_or(status);
    let tags: Vec<&Value> = own["tags"].as_array().into_iter().flatten().map(|tag| &tag["name"]).collect();
    let parts = json!({
        "ID": id,
        "Published": status["created_at"],
        "Updated": own["edited_at"],
        "Author": own["account"]["acct"],
        "AuthorName": own["account"]["display_name"],
        "Title": own["spoiler_text"].as_str().filter(|warning| !warning.is_empty()),
        "Text": own["content"].as_str().map(plain_text),
        "HTML": own["content"],
        "URL": own["url"].as_str().or(own["uri"].as_str()),
        "Language": own["language"],
        "Tags": tags,
        "ReplyTo": own["in_reply_to_id"],
        "RepostedBy": shared.map(|_| &status["account"]["acct"]),
        "Replies": own["replies_count"],
        "Reposts": own["reblogs_count"],
        "Likes": own["favourites_count"],
    });
    Some(Post { id, time: None, parts })
}
