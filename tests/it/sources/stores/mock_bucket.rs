//! A bucket in memory, on loopback, for the tests of what a proxy before it makes of its answers.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;

use super::proxy::{Request, listen};

type Objects = BTreeMap<String, Vec<u8>>;

/// It is called `test`, and takes any key.
pub fn start() -> SocketAddr {
    let objects = Arc::<Mutex<Objects>>::default();
    listen(move |mut client| {
        let Some((request, body)) = Request::receive(&client)? else { return Ok(()) };
        let (status, headers, body) = answer(&mut objects.lock().unwrap(), &request, body);
        let length = body.len();
        write!(
            client,
            "HTTP/1.1 {status} -\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
        )?;
        if request.line().starts_with("HEAD") { Ok(()) } else { client.write_all(&body) }
    })
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into_owned()
}

fn tag(content: &[u8]) -> String {
    format!("\"{:08x}\"", crc32fast::hash(content))
}

fn answer(objects: &mut Objects, request: &Request, body: Vec<u8>) -> (u16, String, Vec<u8>) {
    let [method, target, _] = request.line().split(' ').collect::<Vec<_>>()[..] else { panic!("no request") };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let key = decode(path.trim_start_matches("/test").trim_start_matches('/'));
    let xml = |text: String| (200, String::new(), text.into_bytes());
    let bare = |status| (status, String::new(), Vec::new());
    match (method, objects.get(&key).cloned()) {
        _ if request.is_listing() => xml(list(objects, query)),
        ("GET" | "HEAD", None) => bare(404),
        ("GET" | "HEAD", Some(content)) => {
            let etag = format!("ETag: {}\r\n", tag(&content));
            let Some((first, last)) = request.header("range").and_then(|it| it[6..].split_once('-')) else {
                return (200, etag, content);
            };
            let range = first.parse::<usize>().unwrap()..=last.parse().unwrap();
            (
                206,
                format!("{etag}Content-Range: bytes {first}-{last}/{}\r\n", content.len()),
                content[range].into(),
            )
        }
        ("PUT", Some(_)) if request.header("if-none-match").is_some() => bare(412),
        ("PUT", old)
            if request
                .header("if-match")
                .is_some_and(|it| old.as_deref().map(tag).as_deref() != Some(it)) =>
        {
            bare(412)
        }
        ("PUT", _) => match request.header("x-amz-copy-source") {
            Some(original) => {
                objects.insert(key, objects[&decode(original)["test/".len()..]].clone());
                xml("<CopyObjectResult></CopyObjectResult>".into())
            }
            None => {
                (200, format!("ETag: {}\r\n", tag(objects.entry(key).insert_entry(body).get())), Vec::new())
            }
        },
        ("POST", _) => {
            let body = String::from_utf8(body).unwrap();
            let keys = body.split("<Key>").filter_map(|rest| Some(rest.split_once("</Key>")?.0));
            let keys = Vec::from_iter(keys);
            objects.retain(|key, _| !keys.contains(&&key[..]));
            let deleted =
                String::from_iter(keys.iter().map(|key| format!("<Deleted><Key>{key}</Key></Deleted>")));
            xml(format!("<DeleteResult>{deleted}</DeleteResult>"))
        }
        _ => bare(501),
    }
}

/// All in one page.
fn list(objects: &Objects, query: &str) -> String {
    let prefix = query.split('&').find_map(|pair| pair.strip_prefix("prefix=")).unwrap_or_default();
    let prefix = decode(&prefix.replace('+', " "));
    let (mut files, mut folders) = (String::new(), BTreeSet::new());
    for (key, content) in objects.iter().filter(|(key, _)| key.starts_with(&prefix)) {
        if let Some((folder, _)) =
            key[prefix.len()..].split_once('/').filter(|_| query.contains("delimiter="))
        {
            folders.insert(format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"));
        } else {
            let (size, tag) = (content.len(), tag(content));
            files += &format!(
                "<Contents><Key>{key}</Key><Size>{size}</Size><ETag>{tag}</ETag>\
                 <LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            );
        }
    }
    format!("<ListBucketResult>{files}{}</ListBucketResult>", String::from_iter(folders))
}
