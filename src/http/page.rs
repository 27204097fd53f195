//! The status page's files, which are part of the binary. They hold no data, so they need no token.

use actix_web::{HttpResponse, web};

macro_rules! files {
    ($($content_type:expr => $($name:literal)+;)+) => {
        &[$($((concat!("/page/", $name), $content_type, include_str!(concat!("page/", $name))),)+)+]
    };
}

/// Each with its path, type and text.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml" => "icon.svg";
    "text/css; charset=utf-8" => "layout.css" "panels.css" "query.css" "result.css" "work.css";
    "text/javascript; charset=utf-8" =>
        "activity.js" "address.js" "api.js" "app.js" "chain.js" "changes.js" "chart.js" "dom.js" "download.js"
        "editor.js" "filters.js" "format.js" "graph.js" "grid.js" "jobs.js" "keep.js" "login.js" "names.js" "pager.js"
        "panels.js" "plots.js" "progress.js" "rejects.js" "result.js" "roles.js" "selection.js" "sql.js" "state.js";
};
const INDEX: (&str, &str, &str) = ("/", "text/html; charset=utf-8", include_str!("page/index.html"));

pub(super) fn routes(config: &mut web::ServiceConfig) {
    for &(path, content_type, text) in FILES.iter().chain([&INDEX]) {
        let send = move || async move { HttpResponse::Ok().content_type(content_type).body(text) };
        config.service(web::resource(path).get(send).head(send));
    }
}
