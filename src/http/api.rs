//! The routes under `/api/v1`.

use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Json, Path, Query, QueryConfig};
use serde::{Deserialize, Serialize};

use super::preview::{self, Preview};
use super::{JobReport, Problem, Report, Site};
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

async fn status(site: Data<Site>) -> Json<Report> {
    Json(site.report())
}

async fn sync(site: Data<Site>) -> Json<Synced> {
    Json(Synced { outcome: site.engine.sync().await })
}

async fn job(site: Data<Site>, name: Path<String>) -> Result<Json<JobReport>, Problem> {
    Ok(Json(JobReport::from(&find(&site, &name)?)))
}

async fn preview(
    site: Data<Site>,
    name: Path<String>,
    Query(wanted): Query<preview::Wanted>,
) -> Result<Json<Preview>, Problem> {
    let job = find(&site, &name)?;
    // A slow disk must not hold up the health routes.
    web::block(move || preview::read(&job, &wanted)).await?.map(Json)
}

fn find(site: &Site, name: &str) -> Result<JobStatus, Problem> {
    let mut jobs = site.engine.status().jobs;
    if let Some(found) = jobs.iter().position(|job| job.name == name) {
        return Ok(jobs.swap_remove(found));
    }
    let advice = match nearest(name, jobs.iter().map(|job| job.name.as_str())) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "/api/v1/status lists them".to_owned(),
    };
    Err(Problem::new(StatusCode::NOT_FOUND, format!("there is no job `{name}`; {advice}")))
}
