//! A bucket in Amazon S3, or in a server that speaks its API.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use bytes::Bytes;
use flowloom_model::text::url_escaped;
use flowloom_model::{Error, Result, bail};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use roxmltree::{Document, Node};
use url::Url;

use super::{Entry, FileStore, Persist};
use crate::aws::{Aws, usual_endpoint};
use crate::web::{self, Answer};
use crate::{Address, Attempt, Permission, Trouble};

/// A larger file is sent in parts. S3 takes at most 10,000, each but the last of at least 5 MB.
const PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const MOST_REPLY_BYTES: usize = 32 << 20;

pub struct Bucket {
    aws: Aws,
    name: String,
    /// A refusal can tell of another.
    region: Mutex<String>,
}

#[derive(Default)]
struct Call<'a> {
    method: Method,
    key: &'a str,
    query: &'a [(&'a str, &'a str)],
    headers: &'a [(&'a str, &'a str)],
    body: Bytes,
}

impl Bucket {
    pub fn new(name: &str, connection: Option<&Address>, permission: &dyn Permission) -> Result<Self> {
        if !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        {
            bail!("s3:// must be followed by the name of a bucket. An endpoint goes in the connection setting");
        }
        let aws = Aws::new("s3", connection.unwrap_or(&Address::default()), permission)?;
        Ok(Self { region: Mutex::new(aws.region.clone()), aws, name: name.into() })
    }

    fn url(&self, call: &Call, region: &str) -> Result<Url> {
        if call.key.split('/').any(|step| matches!(step, "." | "..")) {
            bail!("a path in S3 can't have . or .. as a step");
        }
        // Amazon's certificate covers a bucket in the host's name only if it is one label.
        let is_label = self.name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        let root = match self.aws.is_usual_endpoint {
            true if is_label => usual_endpoint(&format!("{}.s3", self.name), region)?,
            true => format!("{}/{}", usual_endpoint("s3", region)?, self.name),
            false => self.aws.web.url([self.name.as_str()]).into(),
        };
        let key: Vec<_> = call.key.split('/').map(url_escaped).collect();
        let query: Vec<_> = call.query.iter().map(|(name, value)| format!("{name}={}", url_escaped(value))).collect();
        let mut url = Url::parse(&format!("{root}/{}", key.join("/"))).map_err(Error::new)?;
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        Ok(url)
    }

    /// Gives the reply, whatever its status.
    fn send(&self, call: &Call) -> Attempt<Answer> {
        let send_to = |region: &str| {
            let mut request = self.aws.request(call.method.clone(), self.url(call, region)?)?;
            for (name, value) in call.headers {
                request = request.header(*name, *value);
            }
            if matches!(call.method, Method::PUT | Method::POST) {
                request = request.header("content-length", call.body.len()).body(call.body.clone());
            }
            web::send(self.aws.sign(request, region)?, MOST_REPLY_BYTES)
        };
        let region = self.region.lock().clone();
        let answer = send_to(&region)?;
        if !matches!(answer.status, 301 | 307 | 400) {
            return Ok(answer);
        }
        match answer.header("x-amz-bucket-region").map(String::from).or_else(|| error_part(&answer, "Region")) {
            Some(own) if own != region => {
                self.region.lock().clone_from(&own);
                send_to(&own)
            }
            _ => Ok(answer),
        }
    }

    fn ask(&self, call: &Call) -> Attempt<Answer> {
        let answer = self.send(call)?;
        // Joining parts can fail after the status has been sent.
        let has_failed = answer.status >= 300 || error_part(&answer, "Code").is_some();
        if has_failed { Err(self.refusal(&answer)) } else { Ok(answer) }
    }

    fn refusal(&self, answer: &Answer) -> Trouble {
        let code = error_part(answer, "Code").unwrap_or_default();
        let said = match error_part(answer, "Message") {
            Some(message) => format!("S3 answered {code}: {}", message.trim_end_matches('.')),
            None => format!("S3 answered with status {}", answer.status),
        };
        match (answer.status, code.as_str()) {
            (_, "NoSuchBucket") => Trouble::lasting("there is no such bucket"),
            (_, "SignatureDoesNotMatch") => Trouble::lasting("S3 refused the access key, because its secret is wrong"),
            (408 | 429 | 500 | 502..=504, _)
            | (_, "InternalError" | "SlowDown" | "RequestTimeout" | "OperationAborted") => Trouble::passing(said),
            (401 | 403, _) if let Some(hint) = self.aws.missing_account() => {
                Trouble::lasting(format!("{said}. {hint}"))
            }
            _ => Trouble::lasting(said),
        }
    }

    /// Unlike the reply to HEAD, this one says why it fails.
    fn first_byte(&self, key: &str) -> Attempt<Answer> {
        self.send(&Call { key, headers: &[("range", "bytes=0-0")], ..Call::default() })
    }

    fn upload_in_parts(&self, local: &Path, size: u64, key: &str, persist: &Persist) -> Result<()> {
        // Parts that are never joined cost money, so this notes the upload for an attempt after a crash to give up.
        let note = local.with_added_extension("upload");
        let give_up = |id: &str| {
            _ = self.send(&Call { method: Method::DELETE, key, query: &[("uploadId", id)], ..Call::default() });
        };
        _ = fs::read_to_string(&note).map(|id| give_up(&id));
        let started =
            self.insist(&Call { method: Method::POST, key, query: &[("uploads", "")], ..Call::default() }, persist)?;
        let id = child_text(parse(&started)?.root_element(), "UploadId").ok_or_else(not_s3)?.to_owned();
        fs::write(&note, &id)?;
        let joined = self.send_parts(local, size, key, &id, persist).and_then(|parts| {
            let body = format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>").into();
            self.insist(
                &Call { method: Method::POST, key, query: &[("uploadId", &id)], body, ..Call::default() },
                persist,
            )
        });
        joined.inspect_err(|_| give_up(&id))?;
        Ok(fs::remove_file(note)?)
    }

    /// Gives the list of the parts, as XML.
    fn send_parts(&self, local: &Path, size: u64, key: &str, id: &str, persist: &Persist) -> Result<String> {
        let part_bytes = PART_BYTES.max(size.div_ceil(MOST_PARTS));
        let send = |index: u64| -> Result<String> {
            let (mut file, mut body, number) = (File::open(local)?, Vec::new(), (index + 1).to_string());
            file.seek(SeekFrom::Start(index * part_bytes))?;
            file.take(part_bytes).read_to_end(&mut body)?;
            let query = &[("partNumber", number.as_str()), ("uploadId", id)];
            let call = Call { method: Method::PUT, key, query, body: body.into(), ..Call::default() };
            let tag = self.insist(&call, persist)?.header("etag").ok_or_else(not_s3)?.to_owned();
            Ok(format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>"))
        };
        Ok(web::together(&Vec::from_iter(0..size.div_ceil(part_bytes)), |index| Ok(send(*index)?))?.concat())
    }

    fn insist(&self, call: &Call, persist: &Persist) -> Result<Answer> {
        let mut answer = None;
        persist(&mut || self.ask(call).map(|given| answer = Some(given)))?;
        answer.ok_or_else(not_s3)
    }
}

impl FileStore for Bucket {
    fn about(&self) -> String {
        format!("S3{}", self.aws.web.over_tls())
    }

    fn identity(&self) -> String {
        format!("{}{}", if self.aws.is_usual_endpoint { "" } else { self.aws.web.base.as_str() }, self.name)
    }

    fn find(&self, path: &str) -> Attempt<Option<Entry>> {
        let answer = self.first_byte(path)?;
        let size = match answer.status {
            200 => Some(answer.body.len() as u64),
            206 => answer.header("content-range").and_then(|range| range.rsplit('/').next()?.parse().ok()),
            416 => Some(0),
            404 if error_part(&answer, "Code").as_deref() == Some("NoSuchKey") => return Ok(None),
            _ => return Err(self.refusal(&answer)),
        };
        let version = answer.header("etag").unwrap_or_default().into();
        Ok(Some(Entry { path: path.into(), is_folder: false, size: size.ok_or_else(not_s3)?, version }))
    }

    fn check(&self, path: &str, _: bool) -> Attempt<()> {
        let answer = self.first_byte(if path.is_empty() { "_" } else { path })?;
        match error_part(&answer, "Code").as_deref() {
            _ if matches!(answer.status, 200 | 206 | 416) => Ok(()),
            Some("NoSuchKey" | "InvalidObjectState") => Ok(()),
            // An account may be allowed to write and not to read.
            Some("AccessDenied") if self.aws.missing_account().is_none() => Ok(()),
            _ => Err(self.refusal(&answer)),
        }
    }

    fn list(&self, folder: &str, start: &str, deep: bool) -> Attempt<Option<Vec<Entry>>> {
        let (prefix, mut entries, mut token) = (format!("{folder}{start}"), Vec::new(), None::<String>);
        loop {
            let mut query = vec![("list-type", "2"), ("encoding-type", "url"), ("prefix", &prefix)];
            query.extend((!deep).then_some(("delimiter", "/")));
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let answer = self.ask(&Call { query: &query, ..Call::default() })?;
            token = read_page(parse(&answer)?.root_element(), &mut entries).ok_or_else(not_s3)?;
            if token.is_none() {
                break;
            }
        }
        let is_there = !entries.is_empty() || folder.is_empty();
        // Consoles keep an empty folder as an object whose key ends in a slash.
        entries.retain(|entry| entry.is_folder || !entry.path.ends_with('/'));
        Ok(is_there.then_some(entries))
    }

    fn read(&self, file: &Entry, offset: u64, length: u64) -> Attempt<Vec<u8>> {
        let range = format!("bytes={offset}-{}", offset + length - 1);
        let answer = self.send(&Call { key: &file.path, headers: &[("range", &range)], ..Call::default() })?;
        let is_same = answer.header("etag").unwrap_or_default().trim_matches('"') == file.version.trim_matches('"');
        match answer.status {
            200 | 206 if is_same => Ok(answer.body),
            200 | 206 | 404 | 416 => Err(Trouble::lasting("the file was changed or deleted while it was being read")),
            _ => Err(self.refusal(&answer)),
        }
    }

    fn publish(&self, local: &Path, key: &str, persist: &Persist) -> Result<()> {
        let size = fs::metadata(local)?.len();
        if size > PART_BYTES {
            return self.upload_in_parts(local, size, key, persist);
        }
        self.insist(&Call { method: Method::PUT, key, body: fs::read(local)?.into(), ..Call::default() }, persist)
            .map(drop)
    }
}

/// Adds a page of a listing to `entries`, and gives the token for the next if there is one.
fn read_page(page: Node, entries: &mut Vec<Entry>) -> Option<Option<String>> {
    let is_encoded = child_text(page, "EncodingType") == Some("url");
    let decoded = |name: &str| match is_encoded {
        true => percent_decode_str(&name.replace('+', " ")).decode_utf8_lossy().into_owned(),
        false => name.to_owned(),
    };
    for item in page.children() {
        if item.has_tag_name("Contents") {
            let (path, size) = (decoded(child_text(item, "Key")?), child_text(item, "Size")?.parse().ok()?);
            entries.push(Entry {
                path,
                is_folder: false,
                size,
                version: child_text(item, "ETag").unwrap_or_default().into(),
            });
        } else if item.has_tag_name("CommonPrefixes") {
            let path = decoded(child_text(item, "Prefix")?).strip_suffix('/')?.into();
            entries.push(Entry { path, is_folder: true, size: 0, version: String::new() });
        }
    }
    Some(if child_text(page, "IsTruncated")? == "true" {
        Some(child_text(page, "NextContinuationToken")?.into())
    } else {
        None
    })
}

fn not_s3() -> Error {
    Error::new("the server does not answer as S3 does")
}

fn parse(answer: &Answer) -> Result<Document<'_>> {
    str::from_utf8(&answer.body).ok().and_then(|text| Document::parse(text.trim_start()).ok()).ok_or_else(not_s3)
}

fn child_text<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|child| child.has_tag_name(name))?.text()
}

fn error_part(answer: &Answer, name: &str) -> Option<String> {
    let document = parse(answer).ok()?;
    child_text(document.descendants().find(|node| node.has_tag_name("Error"))?, name).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::NoPermission;

    #[test]
    fn a_key_is_escaped_and_the_bucket_goes_where_the_endpoint_wants_it() {
        for (bucket, connection, root) in [
            ("sales", "a:b@eu-west-1", "https://sales.s3.eu-west-1.amazonaws.com"),
            ("sales.eu", "a:b@eu-west-1", "https://s3.eu-west-1.amazonaws.com/sales.eu"),
            ("sales", "http://a:b@store.test:9000/s3", "http://store.test:9000/s3/sales"),
        ] {
            let bucket = Bucket::new(bucket, Some(&Address::parse(connection).unwrap()), &NoPermission).unwrap();
            let url = bucket.url(&Call { key: "a b/+é?#%.csv", ..Call::default() }, "eu-west-1").unwrap();
            assert_eq!(url.as_str(), format!("{root}/a%20b/%2B%C3%A9%3F%23%25.csv"));
            assert!(bucket.url(&Call { key: "../other/a.csv", ..Call::default() }, "eu-west-1").is_err());
        }
    }
}
