//! How many rows each of a job's last generations removed and added.

use actix_web::HttpRequest;
use actix_web::web::{Data, Json, Path};
use serde::Serialize;

use super::parameters::{Given, Parameters};
use super::stream::{self, WorkQueue};
use super::{AppState, Problem};
use crate::Result;
use crate::actors::JobContext;
use crate::cancel::KillSwitch;
use crate::catalog::{ChangeLog, for_each_net};

#[derive(Serialize)]
pub(super) struct Generations {
    generations: Vec<Counts>,
}

#[derive(Serialize)]
struct Counts {
    generation: u64,
    removed: u64,
    added: u64,
}

pub(super) async fn answer(
    app: Data<AppState>,
    name: Path<String>,
    given: Given,
    request: HttpRequest,
) -> Result<Json<Generations>, Problem> {
    let (context, last) = (app.find(&name)?, Parameters::new(given, &["last"])?.count("last")?.unwrap_or(1));
    let generations = stream::in_turn(WorkQueue::Search, &request, move || count(&context, last)).await?;
    Ok(Json(Generations { generations }))
}

fn count(context: &JobContext, last: usize) -> Result<Vec<Counts>> {
    // The log gets a generation before the output does, so it is read second.
    let (published, log) = (context.generation(), ChangeLog::open(&context.state_dir)?);
    let count = |(generation, run): (u64, Option<u64>)| {
        let (views, mut counts) =
            (run.map(|id| log.view(id)).transpose()?, Counts { generation, removed: 0, added: 0 });
        for_each_net(views.as_slice(), &[], |_, diff| {
            *(if diff < 0 { &mut counts.removed } else { &mut counts.added }) += diff.unsigned_abs();
            KillSwitch::check_current().map(|()| true)
        })?;
        Ok(counts)
    };
    log.latest(published, last.min(context.job.output.changes)).into_iter().map(count).collect()
}
