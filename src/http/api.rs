//! The routes under `/api/v1`.

use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Json, Path, Query, QueryConfig};
use serde::{Deserialize, Serialize};

use super::preview::{self, Preview};
use super::{AppState, JobReport, Problem, Report};
use crate::actors::{JobStatus, Outcome};
use crate::suggest::nearest;

#[derive(Serialize, Deserialize)]
pub(crate) struct Synced {
    pub outcome: Outcome,
}

pub(super) fn routes(config: &mut web::ServiceConfig) {
    let bad_query = |cause, _: &_| Problem::new(StatusCode::BAD_REQUEST, cause).into();
    config
        .app_data(QueryConfig::default().error_handler(bad_query))
        .service(web::resource("/status").get(status))
        .service(web::resource("/sync").post(sync))
        .service(web::resource("/jobs/{name}").get(job))
        .service(web::resource("/jobs/{name}/preview").get(preview));
}

async fn status(app: Data<AppState>) -> Json<Report> {
    Json(app.report())
}

async fn sync(app: Data<AppState>) -> Json<Synced> {
    Json(Synced { outcome: app.engine.sync().await })
}

async fn job(app: Data<AppState>, name: Path<String>) -> Result<Json<JobReport>, Problem> {
    Ok(Json(JobReport::from(&find(&app, &name)?)))
}

async fn preview(
    app: Data<AppState>,
    name: Path<String>,
    Query(wanted): Query<preview::Wanted>,
) -> Result<Json<Preview>, Problem> {
    let job = find(&app, &name)?;
    // A slow disk must not hold up the health routes.
    web::block(move || preview::read(&job, &wanted)).await?.map(Json)
}

fn find(app: &AppState, name: &str) -> Result<JobStatus, Problem> {
    let mut jobs = app.engine.status().jobs;
    if let Some(found) = jobs.iter().position(|job| job.name == name) {
        return Ok(jobs.swap_remove(found));
    }
    let advice = match nearest(name, jobs.iter().map(|job| job.name.as_str())) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "/api/v1/status lists them".to_owned(),
    };
    Err(Problem::new(StatusCode::NOT_FOUND, format!("there is no job `{name}`; {advice}")))
}
