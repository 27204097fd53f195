//! The status page's files, which are part of the binary. They hold no data, so they need no token.

use actix_web::{HttpResponse, web};

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 1] = [("/", "text/html; charset=utf-8", include_str!("page/index.html"))];

pub(super) fn routes(config: &mut web::ServiceConfig) {
    for (path, content_type, text) in FILES {
        let send = move || async move { HttpResponse::Ok().content_type(content_type).body(text) };
        config.service(web::resource(path).get(send).head(send));
    }
}
