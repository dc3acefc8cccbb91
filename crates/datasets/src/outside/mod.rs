//! Calls that leave a run, under the trust rule.

mod line;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowloom_model::template::{self, Placeholder};
use flowloom_model::{Error, Result};
use flowloom_records::host::ParameterTexts;
use flowloom_records::outside::{Limits, Line, Need, Neighbours, Outside};
use flowloom_store::target::WORK_FOLDER;
use url::{Origin, Url};

use self::line::HttpLine;
use crate::trust::{all_or_asks, resolve};
use crate::{ReadHost, Trust};

impl Outside for ReadHost {
    fn announce(&self, need: &Need) {
        self.refusals.lock().extend(allowed_origin(&self.around.trust, need).err());
    }

    fn open_line(&self, need: &Need, limits: Limits) -> Result<Arc<dyn Line>> {
        Ok(Arc::new(HttpLine::open(allowed_origin(&self.around.trust, need)?, limits)?))
    }

    fn neighbours(&self) -> Result<Neighbours> {
        Ok(self.around.neighbours.clone())
    }

    fn refuse(&self, refusal: Error) {
        self.refusals.lock().push(refusal);
    }

    fn require_host(&self, address: &str) -> Result<()> {
        allowed_origin(&self.around.trust, &Need { address: Some(address.into()), ..Need::default() }).map(drop)
    }

    fn folder(&self, path: &Path, files: &[&str]) -> Result<PathBuf> {
        let trust = &self.around.trust;
        let real = trust.folder(path, Path::new(""), None)?;
        all_or_asks(files.iter().map(|file| trust.file(&real.join(file), Some(&real))))?;
        Ok(real)
    }

    /// The dot keeps it apart from the folders of targets. There is none where a link would lead elsewhere.
    fn cache_folder(&self, name: &str) -> Option<PathBuf> {
        let folder = self.around.trust.project().join(WORK_FOLDER).join(".cache").join(name);
        resolve(&folder).ok().filter(|real| *real == folder)
    }
}

/// Refuses with all that is not allowed. There is no one origin where the address leaves it open.
fn allowed_origin(trust: &Trust, need: &Need) -> Result<Option<Origin>> {
    let settings = need.address.iter().chain(&need.settings);
    let settings = settings.map(|setting| trust.expand(setting, &need.parameters).map(|_| None));
    let host = need.address.iter().map(|address| {
        let (ask, origin) = host_of(trust, address, &need.parameters)?;
        trust.require(ask).map(|()| origin)
    });
    Ok(all_or_asks(settings.chain(host))?.pop().flatten())
}

/// What to ask permission for. A host that records, a variable or a secret fill in is asked for as that pattern, so
/// that the user knows that it is open, and sees no value.
fn host_of(trust: &Trust, address: &str, parameters: &ParameterTexts) -> Result<(String, Option<Origin>)> {
    let shown = template::expand(&template::with_secrets_of(address, parameters), |placeholder| match placeholder {
        Placeholder::Parameter(name) => trust.expand(&format!("${{{name}}}"), parameters),
        Placeholder::Environment(name) => Ok(format!("${{env.{name}}}")),
        Placeholder::Secret(name) => Ok(format!("${{secret.{name}}}")),
    })?;
    let scheme = shown.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?', '#']));
    let (scheme, rest) = scheme.map_or((String::new(), &*shown), |(scheme, rest)| (format!("{scheme}://"), rest));
    let authority = rest.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    let start = scheme + authority.rsplit('@').next().unwrap_or_default();
    if start.contains('{') {
        return Ok((format!("any host that fits {start}"), None));
    }
    let url = Url::parse(&start).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Error::new(format!("{address} does not start with https:// or http:// and a host")))?;
    Ok((url.origin().ascii_serialization(), Some(url.origin())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ask_names_the_host_or_says_that_it_is_open() {
        let folder = tempfile::tempdir().unwrap();
        let trust = Trust::new(folder.path(), true).unwrap();
        let parameters = ParameterTexts::from([("Base".into(), "HTTP://Shop.test:80/v1".into())]);
        let ask = |address| host_of(&trust, address, &parameters).ok().map(|(ask, _)| ask);
        let asks = [
            ("${Base}/{…}?key=${secret.K}", "http://shop.test"),
            ("https://me:${secret.P}@shop.test:8443/", "https://shop.test:8443"),
            ("https://shop.test\\@other.test/", "https://shop.test"),
            ("https://{…}.shop.test/a", "any host that fits https://{…}.shop.test"),
            ("https://shop.test{…}", "any host that fits https://shop.test{…}"),
            ("${secret.HOOK}/a", "any host that fits ${secret.HOOK}"),
        ];
        asks.into_iter().for_each(|(address, expected)| assert_eq!(ask(address).as_deref(), Some(expected)));
        assert_eq!(["http:///{…}", "file:///a", "shop.test/a"].map(ask), [None, None, None]);
    }
}
