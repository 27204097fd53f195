//! The status page's files, which are part of the binary. They hold no data, so they need no token.

use actix_web::{HttpResponse, web};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

const FILES: [(&str, &str, &str); 11] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/page/layout.css", STYLE, include_str!("page/layout.css")),
    ("/page/panels.css", STYLE, include_str!("page/panels.css")),
    ("/page/activity.js", SCRIPT, include_str!("page/activity.js")),
    ("/page/app.js", SCRIPT, include_str!("page/app.js")),
    ("/page/chain.js", SCRIPT, include_str!("page/chain.js")),
    ("/page/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/page/format.js", SCRIPT, include_str!("page/format.js")),
    ("/page/panels.js", SCRIPT, include_str!("page/panels.js")),
    ("/page/plots.js", SCRIPT, include_str!("page/plots.js")),
];

pub(super) fn routes(config: &mut web::ServiceConfig) {
    for (path, content_type, text) in FILES {
        let send = move || async move { HttpResponse::Ok().content_type(content_type).body(text) };
        config.service(web::resource(path).get(send).head(send));
    }
}
