//! One HDFS, as a URL and the files in `HADOOP_CONF_DIR` describe it.

use std::collections::HashMap;
use std::fmt::Display;
use std::net::ToSocketAddrs;
use std::ops::Deref;
use std::sync::Arc;

use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use parking_lot::Mutex;
use prost::Message;
use tokio::runtime::Handle;

use crate::stores::request::{RequestError, runtime};

const DEFAULT_PORT: u16 = 8020;
/// Where there is another name node to turn to: the milliseconds that one gets by default, and at most. The client
/// asks each twice, and has to come to the next within a request's time.
const PATIENCE: [(&str, u64, u64); 2] =
    [("ipc.client.rpc-timeout.ms", 10_000, 20_000), ("ipc.client.connect.timeout", 5_000, 20_000)];

pub(super) type Connection = RpcConnection<()>;

pub(super) struct Cluster {
    client: Client,
    pub config: Configuration,
    /// `HOST:PORT`, or the name of a service. Empty for a mount table.
    authority: String,
    name_nodes: Vec<String>,
    /// For the calls that the client does not offer: the name node that last answered one, and the way to it.
    last: Mutex<(usize, Option<Arc<Connection>>)>,
}

impl Deref for Cluster {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Cluster {
    pub fn new(written: &str) -> Result<Self, RequestError> {
        let refusal = |cause: &dyn Display| {
            RequestError::Refused(format!("{cause}; write hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR"))
        };
        let config = Configuration::new(None, None).map_err(|cause| refusal(&cause))?;
        let (authority, name_nodes) = locate(written, &config);
        let limit = |(key, default, most): (&str, u64, u64)| {
            let given = config.get(key).and_then(|it| it.trim().parse().ok()).filter(|&it: &u64| it > 0);
            (key.to_owned(), given.unwrap_or(default).min(most).to_string())
        };
        let limits = HashMap::from_iter(PATIENCE.map(limit).into_iter().filter(|_| name_nodes.len() > 1));
        let config = Configuration::new(None, Some(limits.clone())).map_err(|cause| refusal(&cause))?;
        let builder = ClientBuilder::new().with_io_runtime(runtime()?.handle().clone()).with_config(limits);
        let builder =
            if authority.is_empty() { builder } else { builder.with_url(format!("hdfs://{authority}")) };
        let client = builder.build().map_err(|cause| refusal(&cause))?;
        Ok(Self { client, config, authority, name_nodes, last: Mutex::default() })
    }

    pub fn has_standby(&self) -> bool {
        self.name_nodes.len() > 1
    }

    pub fn has_umask(&self) -> bool {
        self.config.get("fs.permissions.umask-mode").is_some()
    }

    /// Whether the block that a file's writer is at can be read. That takes a plain connection to a data node.
    pub fn shows_open_blocks(&self) -> bool {
        !self.name_nodes.is_empty()
            && self.config.get("dfs.data.transfer.protection").is_none()
            && !self.config.get_boolean("dfs.encrypt.data.transfer", false)
    }

    /// Asks the active name node something that changes nothing.
    pub async fn call<T: Message + Default>(
        &self,
        method: &str,
        request: impl Message,
    ) -> Result<T, HdfsError> {
        let (request, (first, mut known)) =
            (request.encode_length_delimited_to_vec(), self.last.lock().clone());
        let mut failure = HdfsError::InvalidArgument("no name node is known".into());
        for number in (first..self.name_nodes.len()).chain(0..first) {
            let answer = async {
                let connection = match known.take().filter(|connection| connection.is_alive()) {
                    Some(connection) => connection,
                    None => Arc::new(self.connect(&self.name_nodes[number]).await?),
                };
                *self.last.lock() = (number, Some(connection.clone()));
                connection.call(method, &request).await.map_err(|error| HdfsError::from(error.into_error()))
            };
            failure = match answer.await {
                Ok(answer) => return Ok(T::decode_length_delimited(answer)?),
                Err(HdfsError::RPCError(class, message)) if !is_for_another_node(&class) => {
                    return Err(HdfsError::RPCError(class, message));
                }
                Err(error) => error,
            };
            self.last.lock().1 = None;
        }
        Err(failure)
    }

    async fn connect(&self, address: &str) -> Result<Connection, HdfsError> {
        let setting = |key| self.config.get(key).map(str::trim).filter(|it| !it.is_empty()).map(String::from);
        let pattern = setting("dfs.namenode.kerberos.principal.pattern").unwrap_or_else(|| "*".into());
        let principal = setting("dfs.namenode.kerberos.principal")
            .map_or(KerberosServerPrincipal::Pattern(pattern), KerberosServerPrincipal::Configured);
        let settings = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: &format!("ha-hdfs:{}", self.authority),
            token_service_aliases: &[self.config.token_service(address), address.to_owned()],
            effective_user: None,
            auth: None,
            token: None,
            server_principal: Some(principal),
        };
        Ok(Connection::connect(address, settings, None, &self.config, &Handle::current()).await?)
    }
}

fn is_for_another_node(class: &str) -> bool {
    class.ends_with(".StandbyException") || class.ends_with(".ObserverRetryOnActiveException")
}

/// What the client is to be given for the authority that a URL has, and the addresses behind that.
fn locate(written: &str, config: &Configuration) -> (String, Vec<String>) {
    let default = config.get("fs.defaultFS").and_then(|url| url.trim().strip_prefix("hdfs://"));
    let default = default.and_then(|rest| rest.split('/').next()).unwrap_or_default();
    let name = if written.is_empty() { default } else { written };
    if name.is_empty() {
        return Default::default();
    }
    let address = |service: &str| config.get(&format!("dfs.namenode.rpc-address.{service}")).map(str::trim);
    if let Some(ids) = config.get(&format!("dfs.ha.namenodes.{name}")) {
        let address_of = |id: &str| address(&format!("{name}.{}", id.trim())).map(String::from);
        let mut nodes = Vec::from_iter(ids.split(',').filter_map(address_of));
        if config.get_boolean(&format!("dfs.client.failover.resolve-needed.{name}"), false) {
            let resolved = nodes.iter().filter_map(|node| node.to_socket_addrs().ok()).flatten();
            nodes = resolved.map(|address| address.to_string()).collect();
        }
        return (name.to_owned(), nodes);
    }
    let node = match address(name).unwrap_or(name) {
        node if node.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']')) => node.to_owned(),
        host if default.rsplit_once(':').is_some_and(|(own, _)| own == host) => default.to_owned(),
        host => format!("{host}:{DEFAULT_PORT}"),
    };
    (node.clone(), vec![node])
}
