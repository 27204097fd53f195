//! The rows that a job's last generations removed and added, at once or as soon as there are any.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::HttpResponse;

use super::parameters::{Given, Parameters};
use super::problem::Problem;
use super::stream;
use crate::actors::JobContext;
use crate::publish::Changes;

const LONGEST_WAIT: f64 = 3600.0;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Wanted {
    since: u64,
    wait: Duration,
    limit: Option<u64>,
}

impl Wanted {
    pub fn parse(given: Given) -> Result<Self, Problem> {
        let parameters = Parameters::new(given, &["since", "wait", "limit"])?;
        let missing = || Problem::bad("`since` is missing; give the last generation that you have, or 0");
        let since = parameters.count("since")?.ok_or_else(missing)?;
        let Ok(wait @ 0.0..=LONGEST_WAIT) = parameters.one("wait")?.unwrap_or("0").parse() else {
            return Err(Problem::bad("`wait` must be from 0 to 3600 seconds"));
        };
        Ok(Self { since, wait: Duration::from_secs_f64(wait), limit: parameters.count("limit")? })
    }

    /// `find` is asked again and again, since a reload replaces the job.
    pub async fn answer(
        self,
        find: impl Fn() -> Result<Arc<JobContext>, Problem>,
    ) -> Result<HttpResponse, Problem> {
        let Self { since, wait, limit } = self;
        let give_up = Instant::now() + wait;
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
