//! Where a request goes, and with which headers.

use std::net::IpAddr;

use reqwest::{
    Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
};
use throughline_core::{Error, Format, Result};
use throughline_formats::client::{Endpoint, WireApi};

use crate::Config;

pub(crate) fn url(format: Format, base: Option<&str>, model: Option<&str>) -> Result<Url> {
    let Endpoint { usual_base, path, .. } = WireApi(format).endpoint();
    let url = Url::parse(base.unwrap_or(usual_base).trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| Error::usage("the summarizer's URL must start with http:// or https://"))?;
    let base = url.path().trim_end_matches('/');
    let path = match model {
        Some(model) => path.replace("{model}", model.trim_start_matches("models/")),
        None if path.contains("{model}") => return Err(Error::usage("this summarizer needs a model's name")),
        None => path.to_owned(),
    };
    // The base may end in the version that the path starts with.
    let version = ["/v1beta", "/v1"].into_iter().find(|version| path.starts_with(version));
    let base = base.strip_suffix(&path).or_else(|| base.strip_suffix(version?)).unwrap_or(base);
    url.set_path(&format!("{base}{path}"));
    Ok(url)
}

pub(crate) fn key_for<'a>(url: &Url, format: Format, config: &'a Config) -> Option<&'a str> {
    let is_at = |base: &str| Url::parse(base.trim()).is_ok_and(|base| base.origin() == url.origin());
    let is_providers = is_at(WireApi(format).endpoint().usual_base);
    let sdk_key = config.sdk_key.as_ref();
    let sdk_key = sdk_key.filter(|sdk| is_providers || is_loopback(url) || sdk.url.as_deref().is_some_and(is_at));
    let key = config.key.as_ref().or(sdk_key.map(|sdk| &sdk.key))?.trim();
    (!key.is_empty()).then_some(key)
}

pub(crate) fn headers(format: Format, key: Option<&str>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let endpoint = WireApi(format).endpoint();
    for (name, value) in endpoint.headers {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    if let Some(key) = key {
        let value = format!("{}{key}", endpoint.key_prefix);
        let mut value =
            HeaderValue::try_from(value).map_err(|_| Error::usage("the summarizer's key holds a control character"))?;
        value.set_sensitive(true);
        headers.insert(endpoint.key_header, value);
    }
    Ok(headers)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    let address = host.parse::<IpAddr>().map(|address| address.to_canonical());
    host == "localhost"
        || host.ends_with(".localhost")
        || address.is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Adapter, config::SdkKey};

    #[test]
    fn a_providers_key_goes_to_no_other_server() {
        let mut config = Config::new(Adapter::OpenAi);
        config.sdk_key = Some(SdkKey { key: "theirs".into(), url: Some("https://gateway.example/v1".into()) });
        let key = |config: &Config, base| {
            key_for(&url(Format::Chat, base, None).unwrap(), Format::Chat, config).map(str::to_owned)
        };
        for base in [None, Some("http://localhost:1"), Some("https://gateway.example")] {
            assert_eq!(key(&config, base).as_deref(), Some("theirs"));
        }
        assert_eq!(key(&config, Some("https://other.example/v1")), None);
        config.key = Some("ours".into());
        assert_eq!(key(&config, Some("https://other.example/v1")).as_deref(), Some("ours"));
    }

    #[test]
    fn a_base_url_is_read_as_an_sdk_reads_it() {
        let full = |format, base| url(format, Some(base), Some("m")).unwrap().to_string();
        assert_eq!(full(Format::Chat, "http://localhost:1/v1/"), "http://localhost:1/v1/chat/completions");
        assert_eq!(full(Format::Responses, "http://localhost:1/a?v=2"), "http://localhost:1/a/responses?v=2");
        for base in ["http://localhost:1", "http://localhost:1/v1", "http://localhost:1/v1/messages"] {
            assert_eq!(full(Format::Anthropic, base), "http://localhost:1/v1/messages");
        }
        for base in ["http://localhost:1", "http://localhost:1/v1beta/"] {
            assert_eq!(full(Format::Gemini, base), "http://localhost:1/v1beta/models/m:generateContent");
        }
        assert!(url(Format::Anthropic, Some("localhost:1"), None).is_err());
        assert!(url(Format::Gemini, Some("http://localhost:1"), None).is_err());
    }

    #[test]
    fn loopback_is_known_in_every_spelling() {
        let is_loopback = |host: &str| is_loopback(&Url::parse(&format!("http://{host}:1")).unwrap());
        assert!(["localhost", "LOCALHOST.", "127.0.0.2", "[::1]", "[::ffff:127.0.0.1]"].into_iter().all(is_loopback));
        assert!(!is_loopback("localhost.example"));
    }
}
