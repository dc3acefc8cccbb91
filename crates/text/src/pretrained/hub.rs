//! Fetches a model by name from Hugging Face, into the cache that its other clients use.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flowloom_model::{Error, Result, bail};
use hf_hub::Cache;
use hf_hub::api::tokio::{Api, ApiBuilder};

use super::network::{CONFIG, TOKENIZER, TOKENIZER_CONFIG, VOCABULARY, WEIGHTS};
use crate::progress::{Progress, Watcher};

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The address that models come from.
pub fn endpoint() -> String {
    variable("HF_ENDPOINT")
        .map_or_else(|| "https://huggingface.co".into(), |address| address.trim_end_matches('/').into())
}

/// Whether it has the form `owner/model`.
pub fn is_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

/// The model's folder. No host is contacted for a model that is there already.
pub fn fetch(name: &str, watcher: &dyn Watcher) -> Result<PathBuf> {
    let cache = variable("HF_HUB_CACHE").map_or_else(Cache::from_env, |folder| Cache::new(folder.into()));
    let weights = cache.model(name.into()).get(WEIGHTS);
    if let Some(folder) = weights.as_deref().and_then(Path::parent).filter(|folder| is_whole(folder)) {
        return Ok(folder.into());
    }
    if variable("HF_HUB_OFFLINE").is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "true" | "yes" | "on")) {
        bail!("it has not been downloaded yet, and HF_HUB_OFFLINE is set");
    }
    let token = variable("HF_TOKEN").or_else(|| Cache::from_env().token());
    let api = ApiBuilder::from_cache(cache.clone())
        .with_endpoint(endpoint())
        .with_token(token)
        .build()
        .map_err(Error::new)?;
    let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse().ok()).unwrap_or(30);
    let download = Download { api, name, watcher, patience: Duration::from_secs(seconds) };
    // The caller's thread may belong to another runtime.
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(download.all(&cache));
    let done =
        std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    done.map_err(|error| error.within("it can't be downloaded"))
}

fn is_whole(folder: &Path) -> bool {
    let has = |name| folder.join(name).is_file();
    has(CONFIG) && has(WEIGHTS) && (has(TOKENIZER) || has(VOCABULARY))
}

/// hf-hub's own download reads the commit from the reply to a ranged GET, where mirrors may give it only for a HEAD.
struct Download<'a> {
    api: Api,
    name: &'a str,
    watcher: &'a dyn Watcher,
    patience: Duration,
}

impl Download<'_> {
    async fn all(&self, cache: &Cache) -> Result<PathBuf> {
        let head = self.wait(self.api.client().head(self.url(CONFIG)).send()).await?;
        if !head.status().is_success() {
            bail!("{} answered {}. Check the name, and for a private model set HF_TOKEN", endpoint(), head.status());
        }
        let commit = head.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok());
        let commit = commit.filter(|commit| !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit()));
        let commit = commit.ok_or_else(|| Error::new(format!("{} did not name its version", endpoint())))?;
        let repository = cache.model(self.name.into());
        let folder = repository.pointer_path(commit);
        fs::create_dir_all(&folder)?;
        if !self.file(&folder, TOKENIZER).await? {
            self.file(&folder, TOKENIZER_CONFIG).await?;
            self.file(&folder, VOCABULARY).await?;
        }
        self.file(&folder, CONFIG).await?;
        self.file(&folder, WEIGHTS).await?;
        if !is_whole(&folder) {
            bail!("a model needs {WEIGHTS}, and {TOKENIZER} or {VOCABULARY}");
        }
        repository.create_ref(commit)?;
        Ok(folder)
    }

    fn url(&self, file: &str) -> String {
        self.api.model(self.name.into()).url(file)
    }

    /// Whether the model has the file. It gets its name only once it is whole.
    async fn file(&self, folder: &Path, file: &str) -> Result<bool> {
        if folder.join(file).is_file() {
            return Ok(true);
        }
        let reply = self.wait(self.api.client().get(self.url(file)).send()).await?;
        if reply.status() == hf_hub_reqwest::StatusCode::NOT_FOUND {
            return Ok(false);
        }
        let mut reply = reply.error_for_status().map_err(|error| Error::new(error.without_url()).within(file))?;
        let progress = Progress::start(
            self.watcher,
            format!("Downloading {}", self.name),
            reply.content_length().unwrap_or(u64::MAX),
        );
        let mut partial = tempfile::NamedTempFile::new_in(folder)?;
        while let Some(chunk) = self.wait(reply.chunk()).await? {
            partial.write_all(&chunk)?;
            progress.advance(chunk.len())?;
        }
        partial.as_file().sync_all()?;
        partial.persist(folder.join(file)).map_err(Error::new)?;
        Ok(true)
    }

    async fn wait<T>(&self, step: impl Future<Output = hf_hub_reqwest::Result<T>>) -> Result<T> {
        let Ok(done) = tokio::time::timeout(self.patience, step).await else {
            bail!("{} was silent for {} seconds", endpoint(), self.patience.as_secs())
        };
        done.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            Error::new(causes.last().map(ToString::to_string).unwrap_or_default()).within(endpoint())
        })
    }
}
