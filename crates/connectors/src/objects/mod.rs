//! Files in S3 and HDFS.

#[cfg(feature = "objects")]
mod hdfs;
mod reader;
#[cfg(feature = "objects")]
mod s3;

use std::path::Path;
use std::sync::Arc;

use flowloom_model::{Result, bail};
pub use reader::Reader;

use crate::{Address, Attempt, Permission};

/// Repeats an attempt for as long as the host cares to wait.
pub type Persist<'a> = dyn Fn(&mut dyn FnMut() -> Attempt<()>) -> Result<()> + Send + Sync + 'a;

#[derive(Debug, Clone, Hash)]
pub struct Entry {
    /// From the root, with no slash at either end.
    pub path: String,
    pub is_folder: bool,
    pub size: u64,
    /// It changes when the contents do.
    pub version: String,
}

/// One bucket or file system. A folder's path ends in a slash, and the root's is empty.
pub trait FileStore: Send + Sync {
    /// Such as `the S3 bucket sales`.
    fn about(&self) -> String;

    /// The same for all settings that lead to it.
    fn identity(&self) -> String;

    fn find(&self, path: &str) -> Attempt<Option<Entry>>;

    /// Refuses a place that surely can't be used, such as one in a bucket that is not there.
    fn check(&self, path: &str, to_write: bool) -> Attempt<()>;

    /// What a folder holds, or with `deep` the files at any depth. It may leave out names that don't have this `start`.
    /// There is none where the folder is not there.
    fn list(&self, folder: &str, start: &str, deep: bool) -> Attempt<Option<Vec<Entry>>>;

    /// It refuses a file that has changed since it was found.
    fn read(&self, file: &Entry, offset: u64, length: u64) -> Attempt<Vec<u8>>;

    /// Makes a local file appear whole, in the place of any that is there. It can be repeated, also after a crash.
    fn publish(&self, local: &Path, path: &str, persist: &Persist) -> Result<()>;
}

/// Splits an address into its root, such as `s3://bucket`, and the path in it. There is none for a local path.
pub fn split(address: &str) -> Option<(&str, &str)> {
    let is_scheme = |scheme: &str| scheme.len() > 1 && scheme.chars().all(char::is_alphanumeric);
    let (scheme, rest) = address.split_once("://").filter(|(scheme, _)| is_scheme(scheme))?;
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    Some((&address[..scheme.len() + "://".len() + host.len()], path))
}

/// It uses no network, and asks for all that it needs besides the hosts of the root and the connection.
#[cfg(feature = "objects")]
pub fn store(root: &str, connection: Option<&Address>, permission: &dyn Permission) -> Result<Arc<dyn FileStore>> {
    let (scheme, host) = root.split_once("://").unwrap_or_default();
    if host.split_once('@').is_some_and(|(account, _)| account.contains(':')) {
        bail!("a key or a password goes in the connection setting, not in the path");
    }
    Ok(match scheme.to_lowercase().as_str() {
        "s3" | "s3a" | "s3n" => Arc::new(s3::Bucket::new(host, connection, permission)?),
        "hdfs" | "webhdfs" | "swebhdfs" => Arc::new(hdfs::Hdfs::new(root, connection, permission)?),
        _ => bail!("a file's address must start with s3://, hdfs://, webhdfs:// or swebhdfs://"),
    })
}

#[cfg(not(feature = "objects"))]
pub fn store(_: &str, _: Option<&Address>, _: &dyn Permission) -> Result<Arc<dyn FileStore>> {
    bail!("this build of Flowloom leaves out S3 and HDFS")
}
