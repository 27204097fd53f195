//! The running totals of a job's own counters. Every file may have names of its own, so they are a table.

use std::collections::BTreeMap;

use crate::Result;
use crate::catalog::database::{Reader, TableName, Transaction};
use crate::value::Counters;

/// By name: the total, and how many versions have the counter.
const COUNTERS: TableName = TableName::new("counters");
const MOST_PENDING: usize = 4096;

/// The changes of one transaction.
#[derive(Default)]
pub(super) struct CounterChanges(BTreeMap<String, (i128, i64)>);

impl CounterChanges {
    pub fn add(&mut self, counters: &Counters, times: i64, transaction: &Transaction) -> Result<()> {
        for (name, amount) in counters.iter() {
            let (total, versions) = self.0.entry(name.to_owned()).or_default();
            *total += i128::from(amount) * i128::from(times);
            *versions += times;
        }
        if self.0.len() > MOST_PENDING { self.write(transaction) } else { Ok(()) }
    }

    pub fn write(&mut self, transaction: &Transaction) -> Result<()> {
        self.0.retain(|_, change| *change != (0, 0));
        if self.0.is_empty() {
            return Ok(());
        }
        let mut table = transaction.table(COUNTERS)?;
        for (name, (amount, more)) in std::mem::take(&mut self.0) {
            let (total, versions): (i128, i64) = table.get(name.as_bytes())?.unwrap_or_default();
            match versions + more {
                0 => table.remove(name.as_bytes())?,
                versions => table.put(name.as_bytes(), &(total + amount, versions))?,
            }
        }
        Ok(())
    }
}

pub(super) fn read(catalog: &Reader) -> Result<Counters> {
    let mut counters = Counters::default();
    for row in catalog.table(COUNTERS)?.starting::<(i128, i64)>(&[])?.take(Counters::MAX) {
        let (name, (total, _)) = row?;
        counters.add(&String::from_utf8_lossy(&name), total.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
    }
    Ok(counters)
}
