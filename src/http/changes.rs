//! The rows that a job's last generations removed and added, at once or as soon as there are any.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use serde::Deserialize;

use super::problem::Problem;
use super::stream;
use crate::actors::JobContext;
use crate::publish::Changes;

const LONGEST_WAIT: f64 = 3600.0;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    since: u64,
    /// Seconds.
    #[serde(default)]
    wait: f64,
    limit: Option<u64>,
}

impl Wanted {
    /// `find` is asked again and again, since a reload replaces the job.
    pub async fn answer(
        self,
        find: impl Fn() -> Result<Arc<JobContext>, Problem>,
    ) -> Result<HttpResponse, Problem> {
        let Self { since, wait, limit } = self;
        if !(0.0..=LONGEST_WAIT).contains(&wait) {
            return Err(Problem::new(StatusCode::BAD_REQUEST, "`wait` must be from 0 to 3600 seconds"));
        }
        let give_up = Instant::now() + Duration::from_secs_f64(wait);
        while find()?.generation() == since && Instant::now() < give_up {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let context = find()?;
        let spool = move || {
            Changes { job: &context.job, state_dir: &context.state_dir, since, limit }
                .spool(|| context.publication())
        };
        let (file, generation) = stream::in_turn(spool).await?;
        Ok(stream::send(HttpResponse::Ok().content_type("application/x-ndjson"), generation, file))
    }
}
