//! As much of HDFS's protocol as it takes to read a file that is open for writing. The client keeps its own private.
//!
//! What is only passed on is left as bytes.

use prost::Message;

#[derive(Clone, Message)]
pub(super) struct GetListing {
    #[prost(string, required, tag = "1")]
    pub folder: String,
    #[prost(bytes, required, tag = "2")]
    pub after: Vec<u8>,
    #[prost(bool, required, tag = "3")]
    pub with_blocks: bool,
}

#[derive(Clone, Message)]
pub(super) struct Listing {
    #[prost(message, optional, tag = "1")]
    pub page: Option<Page>,
}

#[derive(Clone, Message)]
pub(super) struct Page {
    #[prost(message, repeated, tag = "1")]
    pub files: Vec<Status>,
    #[prost(uint32, required, tag = "2")]
    pub remaining: u32,
}

#[derive(Clone, Message)]
pub(super) struct Status {
    #[prost(bytes, required, tag = "2")]
    pub name: Vec<u8>,
    #[prost(uint64, required, tag = "7")]
    pub modified: u64,
    #[prost(message, optional, tag = "12")]
    pub blocks: Option<Blocks>,
}

#[derive(Clone, Message)]
pub(super) struct GetBlockLocations {
    #[prost(string, required, tag = "1")]
    pub path: String,
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub len: u64,
}

#[derive(Clone, Message)]
pub(super) struct BlockLocations {
    #[prost(message, optional, tag = "1")]
    pub blocks: Option<Blocks>,
}

#[derive(Clone, Message)]
pub(super) struct Blocks {
    #[prost(bool, required, tag = "3")]
    pub is_open: bool,
    #[prost(message, optional, tag = "4")]
    pub last: Option<Block>,
    #[prost(bool, required, tag = "5")]
    pub is_last_complete: bool,
    #[prost(bytes, optional, tag = "6")]
    pub encryption: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "7")]
    pub erasure_coding: Option<Vec<u8>>,
}

#[derive(Clone, Message)]
pub(super) struct Block {
    #[prost(bytes, required, tag = "1")]
    pub id: Vec<u8>,
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
    #[prost(message, repeated, tag = "3")]
    pub replicas: Vec<Replica>,
    #[prost(message, required, tag = "5")]
    pub token: Token,
}

#[derive(Clone, Message)]
pub(super) struct Replica {
    #[prost(message, required, tag = "1")]
    pub node: DataNode,
}

#[derive(Clone, Message)]
pub(super) struct DataNode {
    #[prost(string, required, tag = "1")]
    pub address: String,
    #[prost(string, required, tag = "2")]
    pub host: String,
    #[prost(uint32, required, tag = "4")]
    pub data_port: u32,
    #[prost(uint32, required, tag = "6")]
    pub call_port: u32,
}

#[derive(Clone, Message)]
pub(super) struct Token {
    #[prost(bytes, required, tag = "1")]
    pub identifier: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub password: Vec<u8>,
    #[prost(string, required, tag = "3")]
    pub kind: String,
    #[prost(string, required, tag = "4")]
    pub service: String,
}

#[derive(Clone, Message)]
pub(super) struct GetVisibleLength {
    #[prost(bytes, required, tag = "1")]
    pub block: Vec<u8>,
}

#[derive(Clone, Message)]
pub(super) struct VisibleLength {
    #[prost(uint64, required, tag = "1")]
    pub len: u64,
}

#[derive(Clone, Message)]
pub(super) struct ReadBlock {
    #[prost(message, required, tag = "1")]
    pub header: ClientHeader,
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub len: u64,
}

#[derive(Clone, Message)]
pub(super) struct ClientHeader {
    #[prost(message, required, tag = "1")]
    pub base: BaseHeader,
    #[prost(string, required, tag = "2")]
    pub client: String,
}

#[derive(Clone, Message)]
pub(super) struct BaseHeader {
    #[prost(bytes, required, tag = "1")]
    pub block: Vec<u8>,
    #[prost(message, required, tag = "2")]
    pub token: Token,
}

/// Its `status` is 0 for success.
#[derive(Clone, Message)]
pub(super) struct ReadReply {
    #[prost(int32, required, tag = "1")]
    pub status: i32,
    #[prost(message, optional, tag = "4")]
    pub checksums: Option<Checksums>,
    #[prost(string, optional, tag = "5")]
    pub message: Option<String>,
}

#[derive(Clone, Message)]
pub(super) struct Checksums {
    #[prost(message, required, tag = "1")]
    pub checksum: Checksum,
}

/// Its `kind` is 0 for none, 1 for CRC-32 and 2 for CRC-32C.
#[derive(Clone, Message)]
pub(super) struct Checksum {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(uint32, required, tag = "2")]
    pub chunk_bytes: u32,
}

#[derive(Clone, Message)]
pub(super) struct PacketHeader {
    #[prost(sfixed64, required, tag = "1")]
    pub offset: i64,
    #[prost(sfixed32, required, tag = "4")]
    pub data_bytes: i32,
}
