//! The routes under `/api/v1`.

use std::sync::Arc;

use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Json, Path};
use actix_web::{HttpRequest, HttpResponse};
use serde::{Deserialize, Serialize};

use super::details::Details;
use super::overview::Overview;
use super::parameters::Given;
use super::{AppState, Problem, Report, changes, download, preview, rows};
use crate::actors::{JobContext, Outcome};
use crate::suggest::nearest;

pub(super) type Answer = Result<HttpResponse, Problem>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Synced {
    pub outcome: Outcome,
}

pub(super) fn routes(config: &mut web::ServiceConfig) {
    config
        .service(web::resource("/status").get(status))
        .service(web::resource("/jobs").get(jobs))
        .service(web::resource("/sync").post(sync))
        .service(web::resource("/jobs/{name}").get(job))
        .service(web::resource("/jobs/{name}/preview").get(preview::answer))
        .service(web::resource("/jobs/{name}/changes").get(changes))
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
    Ok(Json(Details::of(&*find(&app, &name)?)))
}

async fn changes(app: Data<AppState>, name: Path<String>, given: Given, request: HttpRequest) -> Answer {
    app.waiters.admit(changes::Wanted::parse(given)?.answer(&request, || find(&app, &name))).await?
}

pub(super) fn find(app: &AppState, name: &str) -> Result<Arc<JobContext>, Problem> {
    let jobs = app.engine.jobs();
    if let Some(found) = jobs.iter().find(|it| it.job.name == name) {
        return Ok(found.clone());
    }
    let advice = match nearest(name, jobs.iter().map(|it| it.job.name.as_str())) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "/api/v1/status lists them".to_owned(),
    };
    Err(Problem::new(StatusCode::NOT_FOUND, format!("there is no job `{name}`; {advice}")))
}
