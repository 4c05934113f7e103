//! TLS in which only the roots in a file vouch for the server, as in PostgreSQL's own client.
//!
//! The driver always trusts the system's roots too, and takes no socket of ours. So we make the TLS connection, and the
//! driver reaches it through a Unix socket in a private folder, which is gone again once it has connected.

use std::{io, path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use sqlx::{PgConnection, postgres::PgConnectOptions};
use throughline_core::{Error, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// The protocol's `SSLRequest`: its length, and its code.
const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

type Cause = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Tunnel(TlsConnector);

impl Tunnel {
    /// The client's `certificate` and `key` are paths, or the PEM text itself.
    pub fn new(roots: &Path, checks_name: bool, certificate: Option<&str>, key: Option<&str>) -> Result<Self> {
        let verifier = verifier(roots, checks_name).map_err(|cause| {
            Error::usage(format!("sslrootcert names {}, which is no file of certificates: {cause}", roots.display()))
        })?;
        let config = config(verifier, certificate, key)
            .map_err(|cause| Error::usage(format!("sslcert and sslkey must be a certificate and its key: {cause}")))?;
        Ok(Self(Arc::new(config).into()))
    }

    pub async fn connect(&self, options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
        if options.get_socket().is_some() || options.get_host().starts_with('/') {
            return Err(sqlx::Error::Tls("a Unix socket has no certificate; leave sslmode out".into()));
        }
        let host = options.get_host().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(|cause| sqlx::Error::Tls(cause.into()))?;
        let mut server = TcpStream::connect((host, options.get_port())).await?;
        server.set_nodelay(true)?;
        server.write_all(&TLS_REQUEST).await?;
        if server.read_u8().await? != b'S' {
            return Err(sqlx::Error::Tls("the server does not offer TLS".into()));
        }
        connect_driver(self.0.connect(name, server).await?, options).await
    }
}

#[cfg(unix)]
async fn connect_driver(server: TlsStream<TcpStream>, options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    use std::{fs::Permissions, os::unix::fs::PermissionsExt, pin::pin};

    use sqlx::{ConnectOptions, postgres::PgSslMode};

    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let listener = tokio::net::UnixListener::bind(folder.path().join(format!(".s.PGSQL.{}", options.get_port())))?;
    let relay = async {
        let (mut driver, _) = listener.accept().await?;
        tokio::spawn(async move {
            let (mut requests, mut to_driver) = driver.split();
            let (mut answers, mut to_server) = tokio::io::split(server);
            let asking = pin!(tokio::io::copy(&mut requests, &mut to_server));
            let answering = pin!(tokio::io::copy(&mut answers, &mut to_driver));
            // When one side has closed, the other learns it by being closed too.
            futures::future::select(asking, answering).await;
        });
        Ok(())
    };
    let options = options.clone().socket(folder.path()).ssl_mode(PgSslMode::Disable);
    Ok(futures::future::try_join(options.connect(), relay).await?.0)
}

#[cfg(not(unix))]
async fn connect_driver(_: TlsStream<TcpStream>, _: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let remedy = "add the root certificate to the system's, and use sslrootcert=system";
    Err(sqlx::Error::Tls(format!("a file of roots cannot be honoured on this system; {remedy}").into()))
}

#[allow(deprecated, reason = "it is the driver's provider too")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn verifier(file: &Path, checks_name: bool) -> Result<Verifier, Cause> {
    let mut roots = RootCertStore::empty();
    for root in CertificateDer::pem_file_iter(file)? {
        roots.add(root?)?;
    }
    Ok(Verifier { usual: WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?, checks_name })
}

fn config(verifier: Verifier, certificate: Option<&str>, key: Option<&str>) -> Result<ClientConfig, Cause> {
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    match (certificate, key) {
        (None, None) => Ok(config.with_no_client_auth()),
        (Some(certificate), Some(key)) => {
            let chain = CertificateDer::pem_slice_iter(&pem(certificate)?).collect::<Result<_, _>>()?;
            Ok(config.with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(&pem(key)?)?)?)
        }
        _ => Err("one of them is missing".into()),
    }
}

fn pem(path_or_text: &str) -> io::Result<Vec<u8>> {
    if path_or_text.trim_start().starts_with("-----BEGIN") {
        Ok(path_or_text.into())
    } else {
        std::fs::read(path_or_text)
    }
}

/// The usual checks. `verify-ca` leaves out the last of them, that of the host's name.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.usual.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
