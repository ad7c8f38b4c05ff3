//! What a cluster needs in order to read a store itself.

use secrecy::{ExposeSecret, SecretString};

use super::settings::Settings;
use super::{ObjectUrl, Service};
use crate::error::Result;

const MASK: &str = "***";

#[derive(Clone, Debug, Default)]
pub struct StoreAccess {
    pub keys: Option<StoreKeys>,
    pub region: Option<String>,
    /// Where this machine reaches the store, if not at the vendor's address for the region.
    pub endpoint: Option<String>,
}

#[derive(Clone, Debug)]
pub struct StoreKeys {
    pub id: SecretString,
    pub secret: SecretString,
    pub token: Option<SecretString>,
}

impl StoreAccess {
    /// From the variables and files of the vendor of `url`. MaxCompute shares those of OSS.
    pub fn of(url: &str) -> Result<Self> {
        let service = match ObjectUrl::parse(url) {
            Some(url) => url.service,
            None if url.starts_with("maxcompute://") => Service::Oss,
            None => return Ok(Self::default()),
        };
        let settings = Settings::read(service, &|name| std::env::var(name).ok())?;
        let keys = settings.credentials.map(|keys| StoreKeys {
            id: keys.key().into(),
            secret: keys.secret().into(),
            token: keys.token().map(Into::into),
        });
        Ok(Self { keys, region: settings.region, endpoint: settings.endpoint.map(String::from) })
    }

    /// With stand-ins for the keys, for statements that are only printed.
    pub fn masked(self) -> Self {
        let keys = self.keys.map(|keys| StoreKeys {
            id: MASK.into(),
            secret: MASK.into(),
            token: keys.token.map(|_| MASK.into()),
        });
        Self { keys, ..self }
    }

    pub fn mask(&self, text: &str) -> String {
        let Some(StoreKeys { id, secret, token }) = &self.keys else { return text.to_owned() };
        let keys = token.iter().chain([secret, id]);
        keys.fold(text.to_owned(), |text, key| text.replace(key.expose_secret(), MASK))
    }
}
