//! What all of Amazon's services share: the endpoint, the region, the account and signed requests.

use std::path::PathBuf;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::v4::SigningParams;
use configparser::ini::Ini;
use flowloom_model::{Error, Result, bail};
use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder};
use url::Url;

use crate::web::{self, Answer, Web};
use crate::{Address, Attempt, Permission, Whereabouts};

const OWN_SETTINGS: &str = "your AWS account (AWS_* variables and ~/.aws)";
const OPTIONS: [&str; 9] = [
    "region",
    "endpoint",
    "endpoint_url",
    "profile",
    "access_key_id",
    "secret_access_key",
    "session_token",
    "anonymous",
    "ca",
];
const HTTPS_PORT: u16 = 443;
const DEFAULT_REGION: &str = "us-east-1";

/// One service, at one endpoint.
pub struct Aws {
    pub web: Web,
    pub region: String,
    /// Whether the endpoint is Amazon's usual one for the region.
    pub is_usual_endpoint: bool,
    service: &'static str,
    account: Account,
}

enum Account {
    Anonymous,
    Given(Credentials),
    /// The user's own, by the profile that the address names. It is read for each request, since tools renew it.
    Own(Option<String>),
}

impl Aws {
    /// `service` is the name to sign with, such as `s3`. The address's host is an endpoint or just a region, and its
    /// user and password are an access key. Without a key, the user's own AWS settings fill in what it leaves out.
    pub fn new(service: &'static str, address: &Address, permission: &dyn Permission) -> Result<Self> {
        let options = address.options(&OPTIONS)?;
        let option = |name: &str| options.get(name).filter(|value| !value.is_empty()).cloned();
        let key = (
            address.user.clone().or(option("access_key_id")),
            address.password.clone().or(option("secret_access_key")),
        );
        let account = match key {
            (Some(id), Some(secret)) => Account::Given(credentials(id, secret, option("session_token"))),
            (None, None) if options.get("anonymous").is_some_and(|it| it != "false") => Account::Anonymous,
            (None, None) => permission.require(OWN_SETTINGS).map(|()| Account::Own(option("profile")))?,
            _ => bail!("an access key needs both its id and its secret, as ID:SECRET@ before the host"),
        };
        let own = |variables: &[&str], setting: &str| match &account {
            Account::Own(profile) => variables
                .iter()
                .find_map(|name| variable(name))
                .or_else(|| Profile::read(profile.as_deref()).get(setting)),
            _ => None,
        };
        let host = match address.hosts.as_slice() {
            [] => None,
            [host] => Some(host.as_str()),
            _ => bail!("it must name one endpoint or region"),
        };
        let endpoint = match option("endpoint").or(option("endpoint_url")) {
            Some(endpoint) => {
                let endpoint = Address::parse(&endpoint)?;
                endpoint.asks().try_for_each(|ask| permission.require(&ask))?;
                Some(endpoint.over_web(&[], HTTPS_PORT))
            }
            None if host.is_some_and(|host| !is_region(host)) => Some(address.over_web(&["aws", service], HTTPS_PORT)),
            None => own(&[&format!("AWS_ENDPOINT_URL_{}", service.to_uppercase()), "AWS_ENDPOINT_URL"], "endpoint_url")
                .map(|endpoint| Address::parse(&endpoint).map_err(|error| error.within("your AWS endpoint")))
                .transpose()?,
        };
        let hosts = host.into_iter().chain(endpoint.iter().flat_map(|endpoint| &endpoint.hosts).map(String::as_str));
        let in_host = hosts.flat_map(|host| host.split(['.', ':'])).find(|label| is_region(label));
        let region = option("region")
            .or(in_host.map(String::from))
            .or_else(|| own(&["AWS_REGION", "AWS_DEFAULT_REGION"], "region"))
            .unwrap_or(DEFAULT_REGION.into());
        let is_usual_endpoint = endpoint.is_none();
        let endpoint = endpoint.map_or_else(|| Address::parse(&usual_endpoint(service, &region)?), Ok)?;
        let web = Web::new(&Address { user: None, password: None, ..endpoint }, option("ca").as_deref(), permission)?;
        Ok(Self { web, region, is_usual_endpoint, service, account })
    }

    /// Signs a request, if there is an account to sign with.
    pub fn sign(&self, request: RequestBuilder, region: &str) -> Result<RequestBuilder> {
        let Some(credentials) = self.credentials()? else { return Ok(request) };
        let (client, request) = request.build_split();
        let mut request = request.map_err(|_| Error::new("the request has a character that HTTP can't carry"))?;
        let mut settings = SigningSettings::default();
        if self.service == "s3" {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        }
        let identity = credentials.into();
        let parameters = SigningParams::builder().identity(&identity).region(region).name(self.service);
        let parameters = parameters.time(SystemTime::now()).settings(settings).build().map_err(Error::new)?;
        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
        let signed = SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body)
            .and_then(|signable| sign(signable, &parameters.into()));
        let unfit = || Error::new("the AWS access key has a character that can't be in one");
        for header in signed.map_err(|_| unfit())?.into_parts().0.into_parts().0 {
            request.headers_mut().insert(header.name(), HeaderValue::from_str(header.value()).map_err(|_| unfit())?);
        }
        Ok(RequestBuilder::from_parts(client, request))
    }

    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder> {
        self.web.request(method, url)
    }

    /// Signs a request, and waits for the whole reply, whatever its status.
    pub fn send(&self, request: RequestBuilder, most_bytes: usize) -> Attempt<Answer> {
        web::send(self.sign(request, &self.region)?, most_bytes)
    }

    /// Each account has names of its own at an endpoint.
    pub fn whereabouts(&self) -> Whereabouts {
        let account = match &self.account {
            Account::Anonymous => String::new(),
            Account::Given(credentials) => credentials.access_key_id().into(),
            Account::Own(profile) => format!("profile {}", profile.as_deref().unwrap_or_default()),
        };
        Whereabouts { place: format!("{} {}", self.web.base, self.region), account }
    }

    /// What to add to a refusal when requests go unsigned.
    pub fn missing_account(&self) -> Option<&'static str> {
        let hint = "No AWS access key was found: put one in the connection, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
        matches!((&self.account, self.credentials()), (Account::Own(_), Ok(None))).then_some(hint)
    }

    fn credentials(&self) -> Result<Option<Credentials>> {
        let named = match &self.account {
            Account::Anonymous => return Ok(None),
            Account::Given(credentials) => return Ok(Some(credentials.clone())),
            Account::Own(named) => named.as_deref(),
        };
        let key = |get: &dyn Fn(&str) -> Option<String>| {
            Some(credentials(get("aws_access_key_id")?, get("aws_secret_access_key")?, get("aws_session_token")))
        };
        if let (None, Some(key)) = (named, key(&|name| variable(&name.to_uppercase()))) {
            return Ok(Some(key));
        }
        let profile = Profile::read(named);
        match key(&|name| profile.get(name)) {
            None if profile.name != "default" => bail!(
                "the AWS profile {} holds no access key. For one that signs in another way, \
                 set the variables that `aws configure export-credentials --format env` prints",
                profile.name
            ),
            key => Ok(key),
        }
    }
}

/// One profile of the shared credentials and config files.
struct Profile {
    name: String,
    files: [Ini; 2],
}

impl Profile {
    fn read(named: Option<&str>) -> Self {
        let read = |(moved, file): (&str, &str)| {
            let mut ini = Ini::new_cs();
            let path =
                variable(moved).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".aws").join(file)));
            _ = path.map(|path| ini.load(path));
            ini
        };
        let name = named.map(String::from).or_else(|| variable("AWS_PROFILE")).unwrap_or("default".into());
        Self { name, files: [("AWS_SHARED_CREDENTIALS_FILE", "credentials"), ("AWS_CONFIG_FILE", "config")].map(read) }
    }

    fn get(&self, setting: &str) -> Option<String> {
        let sections = [self.name.clone(), format!("profile {}", self.name)];
        self.files.iter().find_map(|file| sections.iter().find_map(|section| file.get(section, setting)))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn credentials(id: String, secret: String, token: Option<String>) -> Credentials {
    Credentials::new(id, secret, token, None, "flowloom")
}

/// Such as `eu-west-1` or `us-gov-east-1`.
fn is_region(label: &str) -> bool {
    const DIRECTIONS: [&str; 5] = ["north", "south", "east", "west", "central"];
    match label.split('-').collect::<Vec<_>>().as_slice() {
        [area, .., direction, number] => {
            area.chars().all(|c| c.is_ascii_lowercase())
                && DIRECTIONS.iter().any(|start| direction.starts_with(start))
                && number.parse::<u8>().is_ok()
        }
        _ => false,
    }
}

pub fn usual_endpoint(service: &str, region: &str) -> Result<String> {
    if !is_region(region) || !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        bail!("its region is not one such as eu-west-1");
    }
    Ok(format!("https://{service}.{region}.amazonaws.com{}", if region.starts_with("cn-") { ".cn" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::NoPermission;

    fn aws(connection: &str) -> Result<Aws> {
        Aws::new("kinesis", &Address::parse(connection)?, &NoPermission)
    }

    #[test]
    fn an_address_gives_the_endpoint_and_the_region() {
        for (connection, endpoint, region) in [
            ("kinesis://a:b@eu-west-1", "https://kinesis.eu-west-1.amazonaws.com/", "eu-west-1"),
            (
                "a:b@kinesis.us-gov-east-1.amazonaws.com",
                "https://kinesis.us-gov-east-1.amazonaws.com/",
                "us-gov-east-1",
            ),
            ("cn-north-1?anonymous", "https://kinesis.cn-north-1.amazonaws.com.cn/", "cn-north-1"),
            ("a:b@localhost:4566", "http://localhost:4566/", "us-east-1"),
            ("a:b@store.test:9000?region=auto", "https://store.test:9000/", "auto"),
        ] {
            let aws = aws(connection).unwrap();
            assert_eq!((aws.web.base.as_str(), aws.region.as_str()), (endpoint, region));
        }
    }

    #[test]
    fn the_users_own_account_and_a_second_endpoint_need_permission() {
        assert_eq!(aws("eu-west-1").err(), Some(Error::Untrusted(vec![OWN_SETTINGS.into()])));
        let elsewhere = aws("a:b@eu-west-1?endpoint=store.test").err();
        assert_eq!(elsewhere, Some(Error::Untrusted(vec!["store.test".into()])));
        assert!(aws("a:b@eu-west-1?region=a.test/-west-1").is_err());
    }
}
