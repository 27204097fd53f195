//! The rows that a job's last generations removed and added, at once or as soon as there are any.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::body::BoxBody;
use actix_web::{HttpRequest, HttpResponse};

use super::parameters::{Given, Parameters};
use super::problem::{Answer, Problem};
use super::spooled::BodySink;
use super::stream::{self, WorkQueue};
use crate::actors::JobContext;
use crate::cancel::is_cancelled;
use crate::catalog::{Cursor, Start};
use crate::publish::Changes;

const LONGEST_WAIT: f64 = 3600.0;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long a follower that starts anew waits for a damaged log to do so too. A cursor of the old one would be refused.
const MENDING: Duration = Duration::from_secs(5);

pub(super) struct ChangesRequest {
    start: Start,
    wait: Duration,
    limit: Option<u64>,
}

impl ChangesRequest {
    pub fn parse(given: Given) -> Result<Self, Problem> {
        let parameters = Parameters::new(given, &["since", "last", "wait", "limit"])?;
        let start = match (parameters.one("since")?, parameters.count("last")?) {
            (Some(since), None) => {
                Start::Since(since.parse().map_err(|rule| Problem::bad(format!("`since` {rule}")))?)
            }
            (None, Some(count)) => Start::Last(count),
            (None, None) => {
                return Err(Problem::bad("`since` is missing; give your last cursor or 0, or use `last`"));
            }
            _ => return Err(Problem::bad("`since` cannot go with `last`; leave out one")),
        };
        let Ok(wait @ 0.0..=LONGEST_WAIT) = parameters.one("wait")?.unwrap_or("0").parse() else {
            return Err(Problem::bad("`wait` must be from 0 to 3600 seconds"));
        };
        Ok(Self { start, wait: Duration::from_secs_f64(wait), limit: parameters.count("limit")? })
    }

    /// `find` is asked again and again, since a reload replaces the job.
    pub async fn answer(
        mut self,
        request: &HttpRequest,
        find: impl Fn() -> Result<Arc<JobContext>, Problem>,
    ) -> Answer {
        let give_up = Instant::now() + self.wait;
        loop {
            let context = find()?;
            let seen = context.generation();
            let (end, lines) = self.read(request, context).await?;
            let has_news = match &self.start {
                Start::Since(since) => *since != end,
                Start::Last(count) => *count > 0 && !end.is_start(),
            };
            if has_news || Instant::now() >= give_up {
                return Ok(HttpResponse::Ok()
                    .content_type("application/x-ndjson")
                    .insert_header((stream::GENERATION, end.generation))
                    .insert_header(("Mrstream-Cursor", end.to_string()))
                    .body(lines));
            }
            while find()?.generation() == seen && Instant::now() < give_up {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            self.start = Start::Since(end);
        }
    }

    async fn read(&self, request: &HttpRequest, job: Arc<JobContext>) -> Result<(Cursor, BoxBody), Problem> {
        let (start, limit) = (self.start.clone(), self.limit);
        let (line, patience) =
            if start.is_whole() { (WorkQueue::Whole, MENDING) } else { (WorkQueue::Feed, Duration::ZERO) };
        let write = move |context: &JobContext, sink: BodySink| {
            let report_damage = &|| {
                let give_up = Instant::now() + patience;
                context.doubt_log();
                while context.is_log_doubted() && Instant::now() < give_up && !is_cancelled() {
                    std::thread::sleep(POLL_INTERVAL);
                }
            };
            let (job, state_dir, publication) =
                (&*context.job, &*context.state_dir, &|| context.publication());
            Changes { job, state_dir, limit, publication, report_damage }.write(&start, sink)
        };
        stream::make(line, request, job, write).await
    }
}
