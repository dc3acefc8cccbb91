//! Data sets in outside systems: their settings are checked here, and the host reads and writes them.

use flowloom_model::data_set::Storage;
use flowloom_model::remote::{
    ElasticsearchSettings, FeedSettings, HbaseSettings, KafkaSettings, KinesisSettings, RemoteSettings, System,
};

use super::stored::{check_columns, made, placeholders, reading};
use super::{Declared, Made, shared_keys};
use crate::site::Site;

pub fn kafka(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let KafkaSettings { connection, name, columns } = site.read(&site.rule.body, &shared_keys())?;
    plan(
        site,
        declared,
        RemoteSettings { system: System::Kafka, connection, name, columns, selection: Default::default() },
    )
}

pub fn kinesis(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let KinesisSettings { connection, name, columns } = site.read(&site.rule.body, &shared_keys())?;
    plan(
        site,
        declared,
        RemoteSettings { system: System::Kinesis, connection, name, columns, selection: Default::default() },
    )
}

pub fn hbase(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let HbaseSettings { connection, name, columns } = site.read(&site.rule.body, &shared_keys())?;
    if declared.keys.is_empty() {
        site.error("missing_setting", "keys", "An HBase table needs at least one key, which makes its row key.");
    }
    plan(
        site,
        declared,
        RemoteSettings { system: System::Hbase, connection, name, columns, selection: Default::default() },
    )
}

pub fn elasticsearch(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let ElasticsearchSettings { connection, name, columns } = site.read(&site.rule.body, &shared_keys())?;
    plan(
        site,
        declared,
        RemoteSettings { system: System::Elasticsearch, connection, name, columns, selection: Default::default() },
    )
}

pub fn feed(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let FeedSettings { connection, columns } = site.read(&site.rule.body, &shared_keys())?;
    match plan(
        site,
        declared,
        RemoteSettings { system: System::Feed, connection, name: None, columns, selection: Default::default() },
    )? {
        Made::Stored(used) => Some(Made::ReadOnly(reading(&used)?.into())),
        read_only => Some(read_only),
    }
}

fn plan(site: &mut Site<'_>, declared: Declared, settings: RemoteSettings) -> Option<Made> {
    let field = if settings.system == System::Feed { "url" } else { "connection" };
    if settings.connection.trim().is_empty() {
        site.error("missing_setting", field, "Say where the server is.");
    }
    declared.require_class(site)?;
    check_columns(site, &declared, settings.columns.as_ref());
    let texts = [(field, Some(&*settings.connection)), (settings.system.noun(), settings.name.as_deref())];
    let placeholders = placeholders(site, texts);
    Some(made(site, declared, Storage::Remote(settings), placeholders))
}
