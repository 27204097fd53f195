//! Drives headless Chromium as a user would.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{PATIENCE, Sandbox, eventually};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server --remote-debugging-pipe";

/// One tab, driven by the DevTools protocol: JSON messages that end in NUL, on descriptors 3 and 4.
pub struct Browser {
    process: Child,
    pipe: BufReader<UnixStream>,
    session: Option<Value>,
    /// What the page has thrown, failed to load, or been forbidden to do.
    pub errors: Vec<Value>,
    /// Every URL that it has asked for.
    pub requests: Vec<String>,
}

impl Browser {
    pub fn open(sandbox: &Sandbox, url: &str) -> Self {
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
        let (pipe, (errors, requests)) = (BufReader::new(ours), Default::default());
        let mut browser = Self { process, pipe, session: None, errors, requests };
        let downloads = json!({ "behavior": "allow", "downloadPath": sandbox.path("saved") });
        browser.call("Browser.setDownloadBehavior", downloads);
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({ "targetId": tab, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.call("Network.enable", json!({}));
        browser.resize(1280, 720);
        browser.call("Page.navigate", json!({ "url": url }));
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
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
                assert_eq!(message["error"], Value::Null, "{method}");
                return message["result"].take();
            }
            if message["method"] == "Network.requestWillBeSent" {
                self.requests.push(message["params"]["request"]["url"].as_str().unwrap().to_owned());
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
            {
                self.errors.push(message);
            }
        }
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": script, "returnByValue": true }))["result"]["value"].take()
    }

    /// Waits until the script gives `expected`.
    #[track_caller]
    pub fn gives(&mut self, script: &str, expected: impl Into<Value>) {
        self.awaits(script, expected.into(), Value::eq);
    }

    #[track_caller]
    fn awaits(&mut self, script: &str, expected: Value, fits: fn(&Value, &Value) -> bool) {
        let mut last = Value::Null;
        eventually(|| {
            let found = self.evaluate(script);
            if found != last {
                println!("{script} gives {found}");
            }
            last = found;
            fits(&last, &expected)
        });
    }

    /// Waits until the element is visible and has the text.
    #[track_caller]
    pub fn shows(&mut self, selector: &str, text: &str) {
        let script = format!("{0}?.checkVisibility() && {0}.innerText", element(selector));
        let has = |found: &Value, text: &Value| {
            found.as_str().is_some_and(|it| it.contains(text.as_str().unwrap()))
        };
        self.awaits(&script, text.into(), has);
    }

    /// Waits until these are the texts of all such elements, with single spaces.
    #[track_caller]
    pub fn lists(&mut self, selector: &str, texts: &[&str]) {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.gives(&format!(r"{all}.map((it) => it.innerText.trim().replace(/\s+/g, ' '))"), texts);
    }

    /// Waits until all of the element is on the screen, and nothing covers or clips its middle.
    #[track_caller]
    pub fn has_in_view(&mut self, selector: &str) {
        let test = "{ const box = it.getBoundingClientRect(); \
                    return box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight \
                    && it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) }";
        self.gives(&format!("((it) => {test})({})", element(selector)), true);
    }

    #[track_caller]
    pub fn has_focus_on(&mut self, selector: &str) {
        self.gives(&format!("document.activeElement.matches({})", json!(selector)), true);
    }

    pub fn focus(&mut self, selector: &str) {
        self.gives(&format!("{0}.focus(), document.activeElement === {0}", element(selector)), true);
    }

    pub fn click(&mut self, selector: &str) {
        self.gives(&format!("{}.click(), true", element(selector)), true);
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, ""),
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Replaces the text of the field that has the focus.
    pub fn write(&mut self, text: &str) {
        self.evaluate("document.activeElement.select()");
        self.call("Input.insertText", json!({ "text": text }));
    }

    pub fn submit(&mut self, field: &str, text: &str) {
        self.focus(field);
        self.write(text);
        self.press("Enter");
    }

    /// Picks the option with this text.
    pub fn choose(&mut self, select: &str, text: &str) {
        let option = format!("[...{}.options].find((it) => it.text === {})", element(select), json!(text));
        let changed = "new Event('change', { bubbles: true })";
        self.gives(&format!("{option}.selected = true, {}.dispatchEvent({changed})", element(select)), true);
    }

    /// Adds a filter on a column.
    pub fn filter(&mut self, column: &str, test: &str, value: &str) {
        self.choose("#column", column);
        self.choose("#test", test);
        self.submit("#sought", value);
    }

    /// Moves the mouse to the middle of the element.
    pub fn hover(&mut self, selector: &str) {
        self.has_in_view(selector);
        let middle = "((box) => [box.x + box.width / 2, box.y + box.height / 2])";
        let at = self.evaluate(&format!("{middle}({}.getBoundingClientRect())", element(selector)));
        self.call("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": at[0], "y": at[1] }));
    }

    /// `view` is what follows the `#`.
    pub fn go_to(&mut self, view: &str) {
        self.evaluate(&format!("location.hash = {}", json!(view)));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }
}

fn element(selector: &str) -> String {
    format!("document.querySelector({})", json!(selector))
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium ends, with all of its processes, when the pipe closes.
        _ = self.pipe.get_ref().shutdown(std::net::Shutdown::Both);
        _ = self.process.wait();
    }
}
