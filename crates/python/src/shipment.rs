//! All that a flow reads besides its input, copied so that it can run on a machine that shares no disk.
//!
//! The flow starts once at home, where the shipment keeps whatever it asks for, and then finds the same on each worker.

mod table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowloom_model::{Error, Result, bail};
use flowloom_records::host::{Access, ParameterTexts};
use flowloom_records::models::StoredModel;
use flowloom_records::outside::{Limits, Line, Need, Neighbours, Outside};
use flowloom_records::saved;
use flowloom_records::stream::{Lookup, Source};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use self::table::{ByKey, Part, Replay};
use crate::supply::{Home, Supply};

const NO_CALLS: &str = "it makes calls, which would be repeated whenever a part is computed again";

/// Each answer, under its question.
pub type Contents = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct Shipment {
    /// While it is being packed, with the most bytes that it may take.
    home: Option<(Home, usize)>,
    contents: Mutex<Contents>,
    /// Every call opens its lookups anew.
    lookups: Mutex<BTreeMap<String, Arc<ByKey>>>,
    folders: Mutex<BTreeMap<String, TempDir>>,
}

impl Shipment {
    pub fn to_pack(home: Home, most_bytes: usize) -> Self {
        Self { home: Some((home, most_bytes)), ..Self::default() }
    }

    pub fn arrived(contents: Contents) -> Self {
        Self { contents: contents.into(), ..Self::default() }
    }

    pub fn into_contents(self) -> Contents {
        self.contents.into_inner()
    }

    fn home(&self) -> Option<&dyn Outside> {
        self.home.as_ref()?.0.outside().ok()
    }

    /// `fetch` is told how many bytes are left, and may give up with none once it has more.
    fn item<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        question: String,
        fetch: impl FnOnce(&Home, usize) -> Result<Option<T>>,
    ) -> Result<T> {
        if let Some(bytes) = self.contents.lock().get(&question) {
            return saved::take(&mut bytes.as_slice());
        }
        let Some((home, most_bytes)) = &self.home else { bail!("{name} was not shipped with the flow") };
        let room = most_bytes.saturating_sub(self.contents.lock().values().map(Vec::len).sum());
        let (item, mut bytes) = (fetch(home, room)?, Vec::new());
        item.iter().for_each(|item| saved::put(&mut bytes, item));
        let Some(item) = item.filter(|_| bytes.len() <= room) else {
            bail!(
                "{name} is too large to copy to every worker: the limit is {most_bytes} bytes in all. \
                 Join it in Spark first, or raise max_shipped_bytes"
            );
        };
        self.contents.lock().insert(question, bytes);
        Ok(item)
    }

    fn records(&self, access: &Access, question: String) -> Result<Vec<Part>> {
        self.item(&access.data_set.name, question, |home, room| Part::read_all(home.open_source(access)?, room))
    }
}

impl Supply for Shipment {
    fn prepare(&self, accesses: &[Access]) -> Result<()> {
        self.home.as_ref().map_or(Ok(()), |(home, _)| home.prepare(accesses))
    }

    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String> {
        let question = format!("setting {template:?} {parameters:?}");
        self.item(template, question, |home, _| home.expand(template, parameters).map(Some))
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        Ok(Box::new(Replay(self.records(access, format!("scan {}", access.place))?.into_iter())))
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        let Access { data_set, parameters, .. } = access;
        let question = format!("keys {:?} {:?} {parameters:?}", data_set.rule_id, data_set.name);
        let mut lookups = self.lookups.lock();
        if !lookups.contains_key(&question) {
            lookups.insert(question.clone(), ByKey::new(data_set, self.records(access, question.clone())?)?.into());
        }
        Ok(lookups[&question].clone())
    }

    fn read_file(&self, access: &Access, most_bytes: u64) -> Result<Vec<u8>> {
        let question = format!("file {} {:?}", access.place, access.data_set.rule_id);
        self.item(&access.data_set.name, question, |home, _| home.read_file(access, most_bytes).map(Some))
    }

    fn models(&self, rule: &str) -> Result<Vec<StoredModel>> {
        self.item(rule, format!("models {rule}"), |home, _| home.models(rule).map(Some))
    }

    fn outside(&self) -> Result<&dyn Outside> {
        Ok(self)
    }
}

/// A worker makes no calls. It may fetch a pretrained model that was allowed at home.
impl Outside for Shipment {
    fn announce(&self, _: &Need) {}

    fn open_line(&self, _: &Need, _: Limits) -> Result<Arc<dyn Line>> {
        Err(Error::new(NO_CALLS))
    }

    fn neighbours(&self) -> Result<Neighbours> {
        Err(Error::new(NO_CALLS))
    }

    fn refuse(&self, refusal: Error) {
        self.home().into_iter().for_each(|home| home.refuse(refusal.clone()));
    }

    fn require_host(&self, address: &str) -> Result<()> {
        self.home().map_or(Ok(()), |home| home.require_host(address))
    }

    fn folder(&self, path: &Path, names: &[&str]) -> Result<PathBuf> {
        let name = path.display().to_string();
        let files: Vec<(usize, Vec<u8>)> = self.item(&name, format!("folder {name}"), |home, _| {
            let folder = home.outside()?.folder(path, names)?;
            let present = names.iter().map(|name| folder.join(name)).enumerate().filter(|(_, file)| file.is_file());
            present.map(|(index, file)| Ok((index, std::fs::read(file)?))).collect::<Result<_>>().map(Some)
        })?;
        let mut folders = self.folders.lock();
        if !folders.contains_key(&name) {
            let made = TempDir::with_prefix("flowloom-")?;
            for (index, bytes) in files {
                std::fs::create_dir_all(made.path().join("model"))?;
                std::fs::write(made.path().join("model").join(names[index]), bytes)?;
            }
            folders.insert(name.clone(), made);
        }
        Ok(folders[&name].path().join("model"))
    }

    fn cache_folder(&self, name: &str) -> Option<PathBuf> {
        self.home()?.cache_folder(name)
    }
}
