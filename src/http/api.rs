//! The routes under `/api/v1`.

use actix_web::HttpRequest;
use actix_web::web::{self, Data, Json, Path};
use serde::{Deserialize, Serialize};

use super::details::Details;
use super::overview::Overview;
use super::parameters::Given;
use super::problem::Answer;
use super::{
    AppState, Problem, Report, changes, download, generations, preview, query, relations, reload, rows,
};
use crate::actors::Outcome;

#[derive(Serialize, Deserialize)]
pub(crate) struct Synced {
    pub outcome: Outcome,
}

pub(super) fn routes(config: &mut web::ServiceConfig) {
    config
        .service(web::resource("/status").get(status))
        .service(web::resource("/jobs").get(jobs))
        .service(web::resource("/query").post(query::answer))
        .service(web::resource("/relations").get(relations::answer))
        .service(web::resource("/sync").post(sync))
        .service(web::resource("/reload").post(reload::answer))
        .service(web::resource("/jobs/{name}").get(job))
        .service(web::resource("/jobs/{name}/preview").get(preview::answer))
        .service(web::resource("/jobs/{name}/changes").get(changes))
        .service(web::resource("/jobs/{name}/generations").get(generations::answer))
        .service(web::resource("/jobs/{name}/download").get(download::answer))
        .service(web::resource("/jobs/{name}/rows").get(rows::answer));
}

async fn status(app: Data<AppState>) -> Json<Report> {
    Json(app.report())
}

async fn sync(app: Data<AppState>) -> Result<Json<Synced>, Problem> {
    Ok(Json(Synced { outcome: app.waiters.admit(app.engine.sync()).await? }))
}

async fn jobs(app: Data<AppState>) -> Json<Overview> {
    Json(Overview::new(app.report(), &app.engine.jobs()))
}

async fn job(app: Data<AppState>, name: Path<String>) -> Result<Json<Details>, Problem> {
    Ok(Json(Details::of(&*app.find(&name)?)))
}

async fn changes(app: Data<AppState>, name: Path<String>, given: Given, request: HttpRequest) -> Answer {
    app.waiters.admit(changes::ChangesRequest::parse(given)?.answer(&request, || app.find(&name))).await?
}
