//! Mastodon timelines, and RSS and Atom feeds, as streams of posts.

mod client;
mod following;
mod html;
mod post;
mod syndication;
mod timeline;

use std::sync::Arc;

use flowloom_model::Result;
use flowloom_store::target::Table;

use self::client::{Client, Site};
use self::following::{Following, Position, Round};
use self::post::Mapping;
use self::timeline::Timeline;
use crate::{Address, Attempt, Beginning, Follower, Permission, Probe, RemoteTable, Server, Shape, Sharing, Trouble};

pub struct Feed(Arc<Site>);

impl Feed {
    pub fn new(address: &Address, permission: &dyn Permission) -> Result<Self> {
        Ok(Self(Site::new(address, permission)?.into()))
    }
}

/// What is at an address.
enum Reader {
    Timeline(Timeline),
    Syndication,
}

impl Reader {
    /// An address that looks like one of Mastodon's pages may as well be a blog's feed, so that is tried second.
    fn find(client: &mut Client) -> Attempt<Self> {
        match Timeline::find(client) {
            Ok(timeline) => Ok(timeline.map_or(Self::Syndication, Self::Timeline)),
            Err(Trouble::Lasting(as_timeline)) => match syndication::describe(client) {
                Err(Trouble::Lasting(_)) => Err(as_timeline.into()),
                described => described.map(|_| Self::Syndication),
            },
            Err(trouble) => Err(trouble),
        }
    }

    fn read(&self, client: &mut Client, from: &Position) -> Attempt<Round> {
        match self {
            Self::Timeline(timeline) => timeline.read(client, from),
            Self::Syndication => syndication::read(client, from),
        }
    }
}

impl Server for Feed {
    fn probe(&self, _: Option<&str>) -> Attempt<Probe> {
        let (mut client, _running) = Client::new(self.0.clone(), false);
        let (about, notes) = match Reader::find(&mut client)? {
            Reader::Timeline(timeline) => {
                timeline.newest(&mut client).map(|_| ("a Mastodon timeline".into(), Vec::new()))?
            }
            Reader::Syndication => syndication::describe(&mut client)?,
        };
        let about = format!("{about}{}", self.0.web.over_tls());
        Ok(Probe { about, names: Vec::new(), shape: Some(Shape::Columns(post::columns())), notes })
    }

    fn table(self: Arc<Self>, table: Arc<Table>) -> Result<Arc<dyn RemoteTable>> {
        Ok(Arc::new(Posts { site: self.0.clone(), mapping: Mapping::new(&table)?.into() }))
    }
}

struct Posts {
    site: Arc<Site>,
    mapping: Arc<Mapping>,
}

impl RemoteTable for Posts {
    /// Reading it says what is wrong, and asking twice would count against its rate limit.
    fn exists(&self, _: bool) -> Attempt<bool> {
        Ok(true)
    }

    fn follow(self: Arc<Self>, from: Beginning<'_>, _: Option<&Sharing>) -> Attempt<Box<dyn Follower>> {
        Ok(Box::new(Following::start(self.site.clone(), self.mapping.clone(), from)?))
    }
}
