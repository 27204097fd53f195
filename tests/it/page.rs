//! The status page, in headless Chromium.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sandbox::{CONFIG, Daemon, PATIENCE, Sandbox, eventually, installed};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server --remote-debugging-pipe";

/// One tab, driven by the DevTools protocol: JSON messages that end in NUL, on descriptors 3 and 4.
struct Browser {
    process: Child,
    pipe: BufReader<UnixStream>,
    session: Option<Value>,
    /// What the page has thrown, failed to load, or been forbidden to do.
    errors: Vec<Value>,
}

impl Browser {
    fn open(sandbox: &Sandbox, url: &str) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(PATIENCE)).unwrap();
        let process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&0 </dev/null"#, "chromium"])
            .args(FLAGS.split_whitespace())
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut browser = Self { process, pipe: BufReader::new(ours), session: None, errors: Vec::new() };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": tab, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.call("Page.navigate", json!({ "url": url }));
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.pipe.get_mut().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.pipe.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has ended");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == 1 {
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
            {
                self.errors.push(message);
            }
        }
    }

    fn evaluate(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": script }))["result"]["value"].take()
    }

    /// Waits until the element is visible and has the text.
    #[track_caller]
    fn shows(&mut self, selector: &str, text: &str) {
        let element = format!("document.querySelector({})", json!(selector));
        let script = format!("{element}?.checkVisibility() && {element}.innerText.includes({})", json!(text));
        eventually(|| self.evaluate(&script) == true);
    }

    fn click(&mut self, selector: &str) {
        self.evaluate(&format!("document.querySelector({}).click()", json!(selector)));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium ends, with all of its processes, when the pipe closes.
        _ = self.pipe.get_ref().shutdown(std::net::Shutdown::Both);
        _ = self.process.wait();
    }
}

#[test]
fn the_page_follows_the_jobs_and_shows_text_as_text() {
    if !installed("chromium") {
        return;
    }
    let sandbox = Sandbox::with_job(
        "separator = ';'\nfields = ['name', 'n int']\n[jobs.'第二']\ninput = 'other'\noutput = 'other-out'",
    );
    let daemon = sandbox.write("in/a", "apple;1\n").write("other/a", "quince\n").daemon();
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.shows("#preview", "apple\t1");
    browser.shows("#summary", "Every output is current");

    let (row, name) = ("<script>window.ran = true</script>", "<script><img src=x onerror=ran=true>.txt");
    sandbox.write(format!("in/{name}"), format!("pear;2\n{row};3\n<b>plum</b>;many\n"));
    browser.shows("#preview", "pear\t2");
    browser.shows("#preview", row);
    browser.shows("#rejects", &format!("{name}:3"));
    browser.shows("#rejects", "<b>plum</b>;many");
    browser.shows("#stages .reader .amount", "4");
    browser.shows("#parts", "3 rows");
    browser.shows("#counters", "REJECTED_RECORDS\t1");
    assert_eq!(
        browser.evaluate("!window.ran && !document.querySelector('main script, main img, td b')"),
        true
    );

    browser.call(
        "Emulation.setDeviceMetricsOverride",
        json!({ "width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false }),
    );
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= 360"), true);

    browser.click("#jobs a:nth-child(2)");
    browser.shows("#preview", "quince");
    sandbox.remove("other");
    browser.click("#sync");
    browser.shows("#summary", "1 of 2 jobs failed");
    browser.shows("#failure", "other");
    assert_eq!(browser.errors, [] as [Value; 0]);

    daemon.stop(Signal::TERM).succeeds();
    browser.shows("#summary", "No answer from the daemon");
}

#[test]
fn the_page_asks_for_the_token() {
    if !installed("chromium") {
        return;
    }
    let (sandbox, token) = (Sandbox::with_job(""), "0123456789abcdef");
    sandbox.write("in/a", "apple\n");
    let daemon = Daemon::start(sandbox.command(&["--config", CONFIG]).env("MRSTREAM_TOKEN", token));
    let mut browser = Browser::open(&sandbox, &daemon.url("/"));
    browser.shows("#login", "needs its token");
    for (typed, selector, text) in [("wrong", "#refusal", "not the token"), (token, "#preview", "apple")] {
        browser.evaluate(&format!("document.querySelector('#token').value = '{typed}'"));
        browser.click("#login button");
        browser.shows(selector, text);
    }
}
