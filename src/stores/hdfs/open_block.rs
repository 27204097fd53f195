//! The block that a file's writer is at. The name node does not know its length, and the client does not read it.

use std::io::{self, ErrorKind};
use std::ops::Range;

use hadoop_native::rpc::RpcConnectionSettings;
use hdfs_native::{HdfsError, Token};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::time::{Duration, timeout};

use super::cluster::{Cluster, Connection};
use super::messages::{
    BaseHeader, Block, Blocks, Checksum, ClientHeader, DataNode, GetVisibleLength, PacketHeader, ReadBlock,
    ReadReply, Replica, VisibleLength,
};

/// The version of the data transfer protocol, and its operation `READ_BLOCK`.
const READ_BLOCK: [u8; 3] = [0, 28, 81];
const LONGEST_MESSAGE: usize = 16 << 20;
/// After so long the next replica is tried.
const NODE_TIME: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct OpenBlock(Block);

impl OpenBlock {
    /// `None` if the file has none, or one whose bytes are not the file's own.
    pub fn of(blocks: Blocks) -> Option<Self> {
        let is_plain = blocks.encryption.is_none() && blocks.erasure_coding.is_none();
        let last = blocks.last.filter(|_| blocks.is_open && !blocks.is_last_complete && is_plain);
        last.filter(|block| !block.replicas.is_empty()).map(Self)
    }

    /// Its place in the file.
    pub fn start(&self) -> u64 {
        self.0.offset
    }

    /// Where the bytes end that the writer has flushed.
    pub async fn end(&self, cluster: &Cluster) -> Result<u64, HdfsError> {
        let mut outcome = Ok(self.start());
        for Replica { node } in &self.0.replicas {
            match timeout(NODE_TIME, self.visible_len(cluster, node)).await.unwrap_or_else(late) {
                Ok(len) => return Ok(self.start() + len),
                // The writer has yet to send anything.
                Err(HdfsError::RPCError(class, _)) if class.ends_with(".ReplicaNotFoundException") => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    async fn visible_len(&self, cluster: &Cluster, node: &DataNode) -> Result<u64, HdfsError> {
        let (address, token) = (format!("{}:{}", host(cluster, node), node.call_port), self.0.token.clone());
        let has_token = !token.identifier.is_empty();
        let settings = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol",
            token_kind: "HDFS_BLOCK_TOKEN",
            token_service: &address,
            token_service_aliases: &[],
            effective_user: None,
            auth: None,
            token: has_token.then(|| Token::new(token.identifier, token.password, token.kind, token.service)),
            server_principal: None,
        };
        let connection =
            Connection::connect(&address, settings, None, &cluster.config, &Handle::current()).await?;
        let request = GetVisibleLength { block: self.0.id.clone() }.encode_length_delimited_to_vec();
        let answer =
            connection.call("getReplicaVisibleLength", &request).await.map_err(|it| it.into_error())?;
        Ok(VisibleLength::decode_length_delimited(answer)?.len)
    }

    /// Takes a range of the file that lies in this block.
    pub async fn read(&self, cluster: &Cluster, range: Range<u64>) -> Result<Vec<u8>, HdfsError> {
        let (range, mut outcome) = (range.start - self.start()..range.end - self.start(), Ok(Vec::new()));
        for Replica { node } in &self.0.replicas {
            outcome =
                timeout(NODE_TIME, self.read_from(cluster, node, range.clone())).await.unwrap_or_else(late);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn read_from(
        &self,
        cluster: &Cluster,
        node: &DataNode,
        range: Range<u64>,
    ) -> Result<Vec<u8>, HdfsError> {
        let mut stream =
            BufReader::new(TcpStream::connect((host(cluster, node), node.data_port as u16)).await?);
        let base = BaseHeader { block: self.0.id.clone(), token: self.0.token.clone() };
        let (header, len) = (ClientHeader { base, client: "mrstream".into() }, range.end - range.start);
        let request = ReadBlock { header, offset: range.start, len }.encode_length_delimited_to_vec();
        stream.write_all(&[&READ_BLOCK[..], &request].concat()).await?;

        let mut prefix = vec![stream.read_u8().await?];
        while prefix.len() < 5 && prefix.last().is_some_and(|byte| byte & 0x80 != 0) {
            prefix.push(stream.read_u8().await?);
        }
        let reply =
            ReadReply::decode(&take(&mut stream, prost::decode_length_delimiter(&prefix[..])?).await?[..])?;
        let Some(checksums) = reply.checksums.filter(|_| reply.status == 0) else {
            return Err(HdfsError::DataTransferError(reply.message.unwrap_or_default()));
        };

        // Packets start and end at whole chunks, and so may reach beyond the range.
        let mut bytes = Vec::with_capacity(len as usize);
        while (bytes.len() as u64) < len {
            let (offset, data) = packet(&mut stream, &checksums.checksum).await?;
            let known = (range.start + bytes.len() as u64).checked_sub(offset);
            let new = known.and_then(|known| data.get(known as usize..)).filter(|_| !data.is_empty());
            let new = new.ok_or_else(malformed)?;
            bytes.extend_from_slice(&new[..new.len().min(len as usize - bytes.len())]);
        }
        Ok(bytes)
    }
}

fn host<'a>(cluster: &Cluster, node: &'a DataNode) -> &'a str {
    let is_by_name = cluster.config.get_boolean("dfs.client.use.datanode.hostname", false);
    if is_by_name { &node.host } else { &node.address }
}

/// The next packet's place in the block, and its checked bytes.
async fn packet(stream: &mut BufReader<TcpStream>, checksum: &Checksum) -> Result<(u64, Vec<u8>), HdfsError> {
    // The first length counts its own four bytes, and not the header.
    let (payload_bytes, header_bytes) = (stream.read_u32().await? as usize, stream.read_u16().await?);
    let header = PacketHeader::decode(&take(stream, header_bytes.into()).await?[..])?;
    let data_bytes = usize::try_from(header.data_bytes).map_err(|_| malformed())?;
    let sums = take(stream, payload_bytes.checked_sub(4 + data_bytes).ok_or_else(malformed)?).await?;
    let data = take(stream, data_bytes).await?;
    let sum = match checksum.kind {
        1 => crc32fast::hash,
        2 => crc32c::crc32c,
        _ => return Ok((header.offset.cast_unsigned(), data)),
    };
    let chunks = data.chunks(checksum.chunk_bytes.max(1) as usize);
    let is_sound = chunks.flat_map(|chunk| sum(chunk).to_be_bytes()).eq(sums);
    if is_sound { Ok((header.offset.cast_unsigned(), data)) } else { Err(HdfsError::ChecksumError) }
}

async fn take(stream: &mut BufReader<TcpStream>, len: usize) -> Result<Vec<u8>, HdfsError> {
    if len > LONGEST_MESSAGE {
        return Err(malformed());
    }
    let mut bytes = vec![0; len];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}

fn malformed() -> HdfsError {
    HdfsError::DataTransferError("a data node's answer is malformed or cut short".into())
}

fn late<T>(_: tokio::time::error::Elapsed) -> Result<T, HdfsError> {
    Err(io::Error::new(ErrorKind::TimedOut, "a data node does not answer").into())
}
