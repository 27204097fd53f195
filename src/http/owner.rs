//! Asks the system which user is at the other end of a connection within this machine.

use std::net::SocketAddr;

/// Whether the socket at `client`, which is connected to `server`, belongs to this process's user or to root.
pub(super) fn is_own_or_root(client: SocketAddr, server: SocketAddr) -> bool {
    user_of(client, server).is_some_and(|user| user == 0 || user == rustix::process::geteuid().as_raw())
}

#[cfg(not(target_os = "linux"))]
fn user_of(_: SocketAddr, _: SocketAddr) -> Option<u32> {
    None
}

/// See sock_diag(7). Reading `/proc/net/tcp` instead would go through every socket of the machine.
#[cfg(target_os = "linux")]
fn user_of(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    use std::io::Read;
    use std::net::IpAddr;

    use socket2::{Socket, Type};

    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const REQUEST_BYTES: u32 = 72;
    /// Where the fields of `inet_diag_msg` are, after the header.
    const PORTS: usize = 20;
    const USER: usize = 80;
    const INODE: usize = 84;

    let family = if client.ip().to_canonical().is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let address = |of: SocketAddr| match of.ip().to_canonical() {
        IpAddr::V4(address) => (u128::from(address.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(address) => address.octets(),
    };
    let ports = [client.port().to_be_bytes(), server.port().to_be_bytes()].concat();
    let (any_state, any_interface, no_cookie) = ([0xFF; 4], [0; 4], [0xFF; 8]);
    let request = [
        // nlmsghdr
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        // inet_diag_req_v2
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &any_state,
        &ports,
        &address(client),
        &address(server),
        &any_interface,
        &no_cookie,
    ];
    let protocol = Some(libc::NETLINK_SOCK_DIAG.into());
    let mut kernel = Socket::new(libc::AF_NETLINK.into(), Type::DGRAM, protocol).ok()?;
    // The reply is there by the time that the request is sent.
    kernel.set_nonblocking(true).ok()?;
    kernel.send(&request.concat()).ok()?;
    let mut reply = [0; INODE + 4];
    let len = kernel.read(&mut reply).ok()?;
    let word = |at: usize| u32::from_ne_bytes(std::array::from_fn(|byte| reply[at + byte]));
    // Without such a connection it may describe a listener on the client's port. And a socket that its process has
    // closed has no inode, and may be said to be root's.
    let is_client = len == reply.len()
        && reply[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes()
        && reply[PORTS..PORTS + 4] == ports
        && word(INODE) != 0;
    Some(word(USER)).filter(|&user| is_client && !stands_for_strangers(user))
}

/// In a user namespace, all users from outside it go by one number.
#[cfg(target_os = "linux")]
fn stands_for_strangers(user: u32) -> bool {
    use std::fs::read_to_string;

    let overflow = read_to_string("/proc/sys/kernel/overflowuid").ok().and_then(|it| it.trim().parse().ok());
    let knows_all = |map: String| map.split_whitespace().eq(["0", "0", "4294967295"]);
    user == overflow.unwrap_or(65534) && !read_to_string("/proc/self/uid_map").is_ok_and(knows_all)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{Shutdown, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_socket_has_a_user_only_while_its_process_holds_it() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = TcpStream::connect(server).unwrap();
        let (_accepted, address) = listener.accept().unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(user_of(address, server), Some(rustix::process::geteuid().as_raw()));
        assert_eq!(user_of(server, SocketAddr::new(server.ip(), 1)), None);
        drop(client);
        // A child that another test is starting may hold it for a moment.
        assert!((0..1_000_000).any(|_| user_of(address, server).is_none()));
    }
}
