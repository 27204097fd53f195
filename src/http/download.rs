//! A job's whole output, as a file to save.

use actix_web::http::header::CONTENT_DISPOSITION;
use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::AppState;
use super::problem::Answer;
use super::stream::{self, WorkQueue};
use crate::publish::Download;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub(super) async fn answer(app: Data<AppState>, name: Path<String>, request: HttpRequest) -> Answer {
    let context = app.find(&name)?;
    let open = move || Download::open(&context.job, || context.publication(), stream::scratch(&context));
    let Download { generation, name, bytes } = stream::in_turn(WorkQueue::Whole, &request, open).await?;
    // `curl -OJ` knows only the first form, and browsers prefer the second.
    let name = utf8_percent_encode(&name, ESCAPED);
    let disposition = format!("attachment; filename=\"{name}\"; filename*=UTF-8''{name}");
    let mut response = HttpResponse::Ok();
    response.content_type("application/octet-stream").insert_header((CONTENT_DISPOSITION, disposition));
    Ok(response.insert_header((stream::GENERATION, generation)).streaming(stream::pieces(bytes)))
}
