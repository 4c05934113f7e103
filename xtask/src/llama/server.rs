use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

use super::Kit;

const START_TIMEOUT: Duration = Duration::from_secs(180);

/// llama.cpp on a free loopback port. It stops when this is dropped.
pub struct Server {
    process: Child,
    address: SocketAddr,
}

impl Server {
    /// Fetches what is missing, and returns once the model is loaded with this window.
    pub fn start(kit: &Kit, window: usize) -> Result<Self> {
        let binary = kit.binary()?;
        let model = kit.model()?;
        let log_path = model.with_file_name("server.log");
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let log = std::fs::File::create(&log_path)?;
        let mut command = Command::new(&binary);
        command.arg("--model").arg(&model).args(["--host", "127.0.0.1", "--port", &address.port().to_string()]);
        // One thread, since several crawl on a busy machine. Greedy sampling, so that runs repeat.
        command.args(["--ctx-size", &window.to_string(), "--parallel", "1", "--threads", "1", "--jinja"]);
        command
            .args(["--temp", "0", "--repeat-penalty", "1.2"])
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let process = command.spawn().with_context(|| format!("cannot run {}", binary.display()))?;
        let mut server = Self { process, address };
        let started = Instant::now();
        while !server.is_ready() {
            if let Some(status) = server.process.try_wait()? {
                bail!("llama.cpp stopped ({status}); see {}", log_path.display());
            }
            ensure!(started.elapsed() < START_TIMEOUT, "llama.cpp did not start; see {}", log_path.display());
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(server)
    }

    /// Without `/v1`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    fn is_ready(&self) -> bool {
        let health = |mut stream: TcpStream| {
            let mut reply = String::new();
            stream.set_read_timeout(Some(Duration::from_secs(5)))?;
            stream.write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
            stream.read_to_string(&mut reply).map(|_| reply.starts_with("HTTP/1.1 200"))
        };
        TcpStream::connect(self.address).and_then(health).unwrap_or(false)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
