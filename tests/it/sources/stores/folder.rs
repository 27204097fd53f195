//! A folder of a test's own in one of the stores.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use hdfs_native::file::FileWriter;
use hdfs_native::{ClientBuilder, WriteOptions};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::runtime::Runtime;

use crate::sandbox::{CONFIG, Process, Run, Sandbox};

/// Both the key and the secret that the test's server knows.
const DUMMY_KEY: &str = "test";

#[derive(Clone, Copy)]
pub enum Store {
    S3,
    Hdfs,
}

enum Client {
    S3(AmazonS3),
    Hdfs(hdfs_native::Client),
}

#[derive(Clone)]
pub struct Folder {
    pub server: SocketAddr,
    pub name: String,
    client: Arc<Client>,
    runtime: Arc<Runtime>,
}

/// The binary, with nothing of the environment's set-up of stores, and dummy keys for an S3 server at `endpoint`.
pub fn command(sandbox: &Sandbox, args: &[&str], endpoint: SocketAddr) -> Command {
    let mut command = sandbox.command(args);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("AWS_ENDPOINT_URL", format!("http://{endpoint}")).env("AWS_ALLOW_HTTP", "true");
    // Whatever became of the keys, a machine's role would be asked of that server too.
    command.env("AWS_METADATA_ENDPOINT", format!("http://{endpoint}"));
    command.env("AWS_ACCESS_KEY_ID", DUMMY_KEY).env("AWS_SECRET_ACCESS_KEY", DUMMY_KEY);
    command
}

impl Folder {
    /// One in each store that is running.
    pub fn in_each_store() -> impl Iterator<Item = Self> {
        [Store::S3, Store::Hdfs].into_iter().filter_map(Self::new)
    }

    /// `None` if the store is not running. In CI it has to be.
    pub fn new(store: Store) -> Option<Self> {
        let variable = match store {
            Store::S3 => "TEST_S3",
            Store::Hdfs => "TEST_HDFS",
        };
        let server = std::env::var(variable).ok();
        crate::skip::can_run(
            server.is_some(),
            &format!("{variable} is not set; run it with tests/stores/with"),
        );
        Some(Self::at(store, server?.parse().unwrap()))
    }

    /// In a bucket that needs no server.
    pub fn in_memory() -> Self {
        Self::at(Store::S3, super::mock_bucket::start())
    }

    fn at(store: Store, server: SocketAddr) -> Self {
        let runtime = Runtime::new().unwrap();
        assert!(server.ip().is_loopback());
        let client = match store {
            Store::S3 => {
                let keys =
                    AmazonS3Builder::new().with_access_key_id(DUMMY_KEY).with_secret_access_key(DUMMY_KEY);
                let bucket = keys
                    .with_endpoint(format!("http://{server}"))
                    .with_allow_http(true)
                    .with_bucket_name("test");
                Client::S3(bucket.build().unwrap())
            }
            Store::Hdfs => {
                let builder = ClientBuilder::new().with_url(format!("hdfs://{server}"));
                Client::Hdfs(builder.with_io_runtime(runtime.handle().clone()).build().unwrap())
            }
        };
        let name = format!("{:x}", fastrand::u64(..));
        Self { server, name, client: client.into(), runtime: runtime.into() }
    }

    pub fn url(&self) -> String {
        match *self.client {
            Client::S3(_) => format!("s3://test/{}", self.name),
            Client::Hdfs(_) => format!("hdfs://{}/{}", self.server, self.name),
        }
    }

    pub fn command(&self, sandbox: &Sandbox, args: &[&str]) -> Command {
        command(sandbox, args, self.server)
    }

    pub fn run(&self, sandbox: &Sandbox, args: &[&str]) -> Run {
        Process::spawn(&mut self.command(sandbox, args)).wait()
    }

    pub fn once(&self, sandbox: &Sandbox) -> Run {
        self.run(sandbox, &["--config", CONFIG, "--once"])
    }

    pub fn put(&self, name: &str, content: impl Into<Vec<u8>>) {
        self.runtime.block_on(self.upload(name, content.into()));
    }

    pub fn put_all<'a>(&self, files: impl IntoIterator<Item = (&'a str, &'a str)>) {
        self.runtime.block_on(
            stream::iter(files).for_each_concurrent(16, |(name, rows)| self.upload(name, rows.into())),
        );
    }

    async fn upload(&self, name: &str, content: Vec<u8>) {
        match &*self.client {
            Client::S3(bucket) => {
                _ = bucket.put(&Path::parse(self.path(name)).unwrap(), content.into()).await.unwrap()
            }
            Client::Hdfs(hdfs) => {
                let mut file =
                    hdfs.create(&self.path(name), WriteOptions::default().overwrite(true)).await.unwrap();
                file.write_bytes(content.into()).await.unwrap();
                file.close().await.unwrap();
            }
        }
    }

    pub fn remove(&self, name: &str) {
        match &*self.client {
            Client::S3(bucket) => {
                self.runtime.block_on(bucket.delete(&Path::parse(self.path(name)).unwrap())).unwrap()
            }
            Client::Hdfs(hdfs) => {
                assert!(self.runtime.block_on(hdfs.delete(&self.path(name), false)).unwrap())
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = self.runtime.block_on(async {
            match &*self.client {
                Client::S3(bucket) => {
                    bucket.get(&Path::parse(self.path(name)).unwrap()).await.ok()?.bytes().await.ok()
                }
                Client::Hdfs(hdfs) => hdfs.read(&self.path(name)).await.ok()?.read_bytes(1 << 30).await.ok(),
            }
        });
        bytes.map(Vec::from)
    }

    /// The sorted paths of the files below one of its folders, whose name ends in a slash or is empty.
    pub fn list(&self, below: &str) -> Vec<String> {
        let start = self.path(below);
        let paths: Vec<_> = match &*self.client {
            Client::S3(bucket) => {
                let objects = bucket.list(Some(&Path::parse(&start).unwrap()));
                self.runtime.block_on(objects.map_ok(|it| format!("/{}", it.location)).try_collect()).unwrap()
            }
            Client::Hdfs(hdfs) => {
                let entries = self.runtime.block_on(hdfs.list_status(start.trim_end_matches('/'), true));
                entries.unwrap_or_default().into_iter().filter(|it| !it.isdir).map(|it| it.path).collect()
            }
        };
        let mut names: Vec<_> =
            paths.iter().filter_map(|path| path.strip_prefix(&start)).map(String::from).collect();
        names.sort();
        names
    }

    /// The folder in which a reader finds an output's files, with a slash.
    pub fn current(&self, output: &str) -> String {
        match self.get(&format!("{output}/_LATEST")) {
            Some(name) => format!("{output}/{}/", String::from_utf8(name).unwrap()),
            None => format!("{output}/"),
        }
    }

    /// The parts that a reader finds, concatenated.
    pub fn output(&self, output: &str) -> String {
        let current = self.current(output);
        let parts = self.list(&current).into_iter().filter(|name| name.starts_with("part-"));
        String::from_utf8(parts.flat_map(|name| self.get(&format!("{current}{name}")).unwrap()).collect())
            .unwrap()
    }

    pub fn is_bucket(&self) -> bool {
        matches!(*self.client, Client::S3(_))
    }

    pub fn append(&self, name: &str, rows: &str) {
        self.runtime.block_on(async {
            let mut file = self.hdfs().append(&self.path(name)).await.unwrap();
            file.write_bytes(rows.to_owned().into()).await.unwrap();
            file.close().await.unwrap();
        });
    }

    pub fn keep_open(&self, name: &str, is_append: bool) -> OpenFile {
        let (path, options) = (self.path(name), WriteOptions::default().block_size(1 << 20));
        let file = match is_append {
            true => self.runtime.block_on(self.hdfs().append(&path)),
            false => self.runtime.block_on(self.hdfs().create(&path, options)),
        };
        OpenFile { file: file.unwrap(), runtime: self.runtime.clone() }
    }

    pub fn mode(&self, name: &str) -> u16 {
        self.runtime.block_on(self.hdfs().get_file_info(&self.path(name))).unwrap().permission
    }

    pub fn rename(&self, from: &str, to: &str) {
        self.runtime.block_on(self.hdfs().rename(&self.path(from), &self.path(to), false)).unwrap();
    }

    fn hdfs(&self) -> &hdfs_native::Client {
        let Client::Hdfs(hdfs) = &*self.client else { panic!("a bucket cannot do this") };
        hdfs
    }

    fn path(&self, name: &str) -> String {
        format!("/{}/{name}", self.name)
    }
}

/// A file on HDFS that is being written.
pub struct OpenFile {
    file: FileWriter,
    runtime: Arc<Runtime>,
}

impl OpenFile {
    /// Full packets reach the data node, and the name node hears nothing of them.
    pub fn write(&mut self, rows: String) -> &mut Self {
        self.runtime.block_on(self.file.write_bytes(rows.into())).unwrap();
        self
    }

    /// Sends the rest, and tells the name node the length.
    pub fn sync(&mut self) {
        self.runtime.block_on(self.file.hsync()).unwrap();
    }

    pub fn close(mut self) {
        self.runtime.block_on(self.file.close()).unwrap();
    }
}
