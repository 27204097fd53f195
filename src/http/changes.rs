//! The rows that a job's last generations removed and added, at once or as soon as there are any.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::problem::Problem;
use super::rows;
use crate::actors::JobContext;
use crate::publish::Changes;

const LONGEST_WAIT: f64 = 3600.0;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Each answer takes a few megabytes while it is being written.
static WRITERS: Semaphore = Semaphore::const_new(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    since: u64,
    /// Seconds.
    #[serde(default)]
    wait: f64,
}

impl Wanted {
    /// `find` is asked again and again, since a reload replaces the job.
    pub async fn answer(
        self,
        find: impl Fn() -> Result<Arc<JobContext>, Problem>,
    ) -> Result<HttpResponse, Problem> {
        let Self { since, wait } = self;
        if !(0.0..=LONGEST_WAIT).contains(&wait) {
            return Err(Problem::new(StatusCode::BAD_REQUEST, "`wait` must be from 0 to 3600 seconds"));
        }
        let give_up = Instant::now() + Duration::from_secs_f64(wait);
        while find()?.generation() == since && Instant::now() < give_up {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let (context, turn) = (find()?, WRITERS.acquire().await.expect("it stays open"));
        let spool = move || {
            let _turn = turn;
            Changes { job: &context.job, state_dir: &context.state_dir, since }
                .spool(|| context.publication())
        };
        let (file, generation) = web::block(spool).await?.map_err(rows::problem)?;
        Ok(rows::send_lines(file, generation, "application/x-ndjson"))
    }
}
